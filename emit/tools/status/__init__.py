"""`status`: the figures and alerts of an installation, as text, JSON or metrics."""
