"""Turns listed URLs into the bytes of sitemap files. No I/O."""
