"""Random parts for URLs, the same on every run."""

import random
import string
import uuid

UUID = "3f2b8c1e-9d4a-4b7e-8c55-0a1b2c3d4e5f"
BASE62 = string.ascii_letters + string.digits


def uuids(pattern, count) -> list[str]:
    chance = random.Random(pattern)
    return [pattern.format(uuid.UUID(int=chance.getrandbits(128), version=4)) for _ in range(count)]


def tokens(pattern, count, length=22, alphabet=BASE62) -> list[str]:
    chance = random.Random(pattern)
    return [pattern.format("".join(chance.choices(alphabet, k=length))) for _ in range(count)]
