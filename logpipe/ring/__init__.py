"""The ring on disk. docs/internals/ring-format.md specifies it."""
