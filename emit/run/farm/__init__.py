"""Merges several machines' visits through a shared store. See docs/internals/farm-format.md."""
