"""Several machines that exchange data through one store. docs/farm.md specifies it."""
