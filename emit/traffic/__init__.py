"""The ring to one row of traffic per URL."""
