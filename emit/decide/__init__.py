"""Traffic to a decision on every URL."""
