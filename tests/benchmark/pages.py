"""A static site of 20 KB pages, shaped like a blog's, and a log that visits each page once."""

import os
import random
from itertools import islice, product
from string import ascii_lowercase

from tests.benchmark.logs import Log
from tests.benchmark.traffic import SITE
from tests.support.logs import DAY, line, write_log

PAGE_BYTES = 20_000
_PAGES_PER_FOLDER = 500
_WORDS = """the of and to in that for with as on by from this which more about when their other
garden kitchen winter journey library evening market river window history pattern machine
measure ordinary remember different carefully together although mountain question""".split()  # noqa: SIM905

_TEMPLATE = """<!doctype html>
<html lang="en"><head>
<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<meta name="description" content="{title}"><meta property="og:title" content="{title}">
<link rel="canonical" href="{address}"><link rel="icon" href="/favicon.ico">
<link rel="stylesheet" href="/site.css?v=3"><script src="/site.js" defer></script>
<style>{style}</style>
</head><body class="post has-sidebar">
<header class="site-header"><nav><ul class="menu">{menu}</ul></nav></header>
<div class="wrapper"><main><article class="post">
<h1>{title}</h1><div class="byline">Posted on <time>March 4, 2024</time></div>
{sections}
</article></main>
<aside class="sidebar"><ul>{sidebar}</ul></aside></div>
<footer><p>Copyright 2024</p></footer>
</body></html>
"""


def write_site(folder, *, pages, seed, ends_at, slots=0) -> Log:
    """The log goes beside `folder`. The files are a week old, so each has a lastmod.

    `slots` of a page's blocks each get a class and a text that no other block has.
    """
    chance = random.Random(seed)
    sections = [_section(chance) for _ in range(200)]
    chrome = {
        "style": "".join(f".c{n}{{margin:{n}px;color:#{n:03}}}" for n in range(60)),
        "menu": _links(chance, 20),
        "sidebar": _links(chance, 20),
    }
    targets = [f"/part-{n // _PAGES_PER_FOLDER}/article-{n}.html" for n in range(pages)]
    for target in targets:
        fields = {"title": _words(chance, 6), "address": SITE + target, **chrome}
        room = PAGE_BYTES - len(_TEMPLATE.format(sections="", **fields))
        body = _slots(chance, slots) + chance.choice(sections) if slots else ""
        while len(body) < room:
            body += chance.choice(sections)
        file = folder / target[1:]
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_TEMPLATE.format(sections=body, **fields), encoding="utf-8")
        os.utime(file, (ends_at - 7 * DAY,) * 2)
    log = write_log(folder.with_suffix(".log"), (line(target, at=ends_at) for target in targets))
    return Log(log, pages, pages)


def write_own_sitemap(folder) -> None:
    """No page links to the numbered articles, so this is their proof that they are public."""
    paths = sorted(file.relative_to(folder).as_posix() for file in folder.rglob("*.html"))
    urls = "".join(f"<url><loc>{SITE}/{path}</loc></url>" for path in paths)
    namespace = "http://www.sitemaps.org/schemas/sitemap/0.9"
    (folder / "sitemap.xml").write_text(f'<urlset xmlns="{namespace}">{urls}</urlset>')


def _words(chance, count) -> str:
    return " ".join(chance.choices(_WORDS, k=count))


def _links(chance, count) -> str:
    names = chance.choices(_WORDS, k=count)
    return "".join(f'<li class="item"><a href="/{name}/">{name}</a></li>' for name in names)


def _slots(chance, count) -> str:
    """The classes are letters, since the model ignores their digits."""
    names = ("".join(letters) for letters in islice(product(ascii_lowercase, repeat=3), count))
    return "".join(f'<div class="{name}">{_words(chance, 6)}</div>\n' for name in names)


def _section(chance) -> str:
    return (
        f'<div class="block"><h2>{_words(chance, 4)}</h2>\n'
        f'<p>{_words(chance, 40)} <a href="/{_words(chance, 1)}/">{_words(chance, 3)}</a> '
        f"{_words(chance, 20)} {chance.randrange(2000)} {_words(chance, 10)}.</p>\n"
        f"<p>{_words(chance, 30)} <em>café</em> {_words(chance, 30)}.</p>\n"
        f'<img src="/photos/{chance.randrange(1000)}.jpg" alt="{_words(chance, 3)}"></div>\n'
    )
