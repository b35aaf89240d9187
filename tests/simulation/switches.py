from contextlib import nullcontext

SWITCHES = {}


def without(principle):
    return nullcontext()
