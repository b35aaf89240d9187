"""The Sections setting: folders as people type them, to paths as URLs are stored."""

import re
from collections.abc import Iterable

from logpipe.errors import printable
from logpipe.settings import values
from logpipe.settings.schema import Site


def section_paths(typed: Iterable[str], site: Site) -> tuple[str, ...]:
    """Each from the host's root, with both slashes. A ValueError holds the rest of a sentence."""
    paths = set()
    for word in typed:
        try:
            paths.add(_path(word, site))
        except ValueError as error:
            shown = printable(values.without_password(word), 200)
            raise ValueError(f"has '{shown}', {error}") from None
    return tuple(sorted(paths))


def _path(word: str, site: Site) -> str:
    word = re.sub(r"/\*$", "/", word)
    if re.search(r'[*?#;"\\]', word):
        raise ValueError("not a folder. Write folders with spaces between, like /blog/ /shop/")
    hosts = {site.url.host, *dict(site.aliases)}
    if word.lstrip("/").partition("/")[0].lower() in (*hosts, site.key):
        word = f"{site.url.scheme}://{word.lstrip('/')}"
    is_url = "://" in word
    address = values.site_address(word if is_url else f"{site.url}/{word}")
    path = values.path_of(address)
    within = site.path_within(path, ignore_case=True)
    if is_url and (address.host not in hosts or within is None):
        raise ValueError(f"which is outside {site.base_url}/. Write a folder of this site")
    if (within or path) == "/":
        raise ValueError("which is the whole site. Write its folders, like /blog/ /shop/")
    return site.base_path + (within or path)[1:]
