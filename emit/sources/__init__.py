"""Reads URLs from sources other than traffic: folders, lists, sitemaps and Solr."""
