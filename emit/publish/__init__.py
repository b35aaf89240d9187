"""Writes the sitemaps into wwwroot, uploads them, and notifies search engines."""
