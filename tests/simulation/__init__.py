"""Runs the real emitter through a model site's bad days. See docs/internals/simulation.md."""
