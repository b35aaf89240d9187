"""The link graph in the report, for sites that keep their links."""
