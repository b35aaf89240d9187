"""`explain`: says why a URL is listed or not. It takes no lock and writes nothing."""
