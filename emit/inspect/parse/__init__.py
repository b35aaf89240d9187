"""Reads one HTML page or document. Pure."""
