"""Writes each site's report from its stored decisions: an HTML page, with CSV files."""
