"""The shapes that sites give their URLs. Each yields different paths without end, from a seed."""

import itertools
import string
import uuid
from collections.abc import Iterator
from urllib.parse import quote

SECTIONS = ("blog", "news", "docs/guides", "products", "recipes", "travel/europe", "reviews")
WORDS = """
    autumn baking balcony beginners best bicycle bread budget building camera caf%C3%A9 choosing
    city classic coast coffee compared complete cooking cotton country design easy electric family
    festival field finding first forest fresh garden getting green guide harbour history home
    indoor island journey kitchen lake leather light local making market modern morning mountain
    museum music night notes ocean outdoor painting perfect planning quick railway repair river
    road season simple small spring started stone street summer table travel valley village
    walking weekend wild winter wooden workshop
""".split()  # noqa: SIM905
FOREIGN_WORDS = "文档 安装 指南 東京 旅行 статья погода город μουσική طعام 여행".split()  # noqa: SIM905


def slugs(rng) -> Iterator[str]:
    for number in itertools.count(1):
        yield f"{'-'.join(rng.sample(WORDS, rng.randint(2, 6)))}-{number}"


def plain(rng) -> Iterator[str]:
    yield "/"
    for slug in slugs(rng):
        yield f"/{rng.choice(SECTIONS)}/{slug}/"


def ids(_rng) -> Iterator[str]:
    for n in itertools.count(1):
        yield f"/docs/section-{n % 50}/article-{n * 0x9E3779B1 % 2**32:08x}-on-topic-{n % 97}.html"


def uuids(rng) -> Iterator[str]:
    while True:
        yield f"/{rng.choice(SECTIONS)}/{uuid.UUID(int=rng.getrandbits(128), version=4)}"


def mixed_case(rng) -> Iterator[str]:
    """As wikis and video sites have them."""
    for number in itertools.count(1):
        words = [word.capitalize() for word in rng.sample(WORDS, 3) if "%" not in word]
        code = "".join(rng.choices(string.ascii_letters + string.digits, k=11))
        yield f"/wiki/{'_'.join(words)}_({number}),_Kent" if number % 2 else f"/clip/{code}"


def non_latin(rng) -> Iterator[str]:
    for number in itertools.count(1):
        folder, *words = rng.sample(FOREIGN_WORDS, 4)
        yield quote(f"/{folder}/{'-'.join(words)}-{number}/")


def queries(rng) -> Iterator[str]:
    """NORMALIZATION keeps these parameters."""
    for number in itertools.count(1):
        yield f"/{rng.choice(('story', 'item'))}.php?id={number}&lang={rng.choice(('en', 'de'))}"


NORMALIZATION = "id lang\n"
# A random id is listed only with proof that it is public. These lines are the owner's word.
ALLOW_LINES = {
    "uuids": "".join(f"Allow: /{section}/\n" for section in SECTIONS),
    "mixed_case": "Allow: /clip/\n",
}
SHAPES = {one.__name__: one for one in (plain, ids, uuids, mixed_case, non_latin, queries)}
