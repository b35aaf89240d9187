"""The emitter as a long-running service."""
