"""Several machines that meet in one store. docs/farm.md specifies it."""
