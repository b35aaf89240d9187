"""What leaves the emitter: sitemaps, their copies, notifications and the report."""
