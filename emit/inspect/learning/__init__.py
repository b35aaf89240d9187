"""Learns rules for a site's URLs during a generation, so that its owner need not write them."""
