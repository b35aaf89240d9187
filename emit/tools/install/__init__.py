"""Installing beside Apache, and undoing that."""
