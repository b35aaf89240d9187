"""Sitemap files into wwwroot."""
