"""Fetches and reads pages, to learn their canonical, noindex and lastmod."""
