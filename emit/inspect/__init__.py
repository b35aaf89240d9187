"""Reading the pages themselves: canonical, noindex and lastmod."""
