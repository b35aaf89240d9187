"""The work that the emitter is asked to do, put together from the layers below."""
