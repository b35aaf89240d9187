"""`doctor`: checks an installation, and gives each fault its remedy."""
