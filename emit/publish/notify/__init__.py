"""Telling search engines what has changed."""
