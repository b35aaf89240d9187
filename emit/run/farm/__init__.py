"""Several machines that meet in one store. docs/internals/farm-format.md specifies it."""
