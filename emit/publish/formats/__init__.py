"""Listed URLs to the bytes of sitemap files. No I/O."""
