"""Installs and uninstalls the programs beside Apache."""
