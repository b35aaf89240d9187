"""`audit`: judges any tool's sitemap against the traffic and the origin."""
