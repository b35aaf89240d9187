"""Tells search engines what has changed."""
