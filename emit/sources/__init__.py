"""URLs from elsewhere than traffic."""
