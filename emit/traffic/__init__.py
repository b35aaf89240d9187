"""Reads and maintains the ring, and merges its visits into one row for each URL."""
