"""The diagnostic commands, and the installer."""
