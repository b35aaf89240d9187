"""A URL's top folder, such as /blog/. It is empty for a URL that is in none."""

import re


def _pattern(base_path: str) -> str:
    return "^/" + "[^/?]+/" * base_path.count("/")


def folder_of(url: str, base_path: str) -> str:
    found = re.match(_pattern(base_path), url)
    return found[0] if found else ""


def folder_sql(base_path: str) -> str:
    """Return SQL for `folder_of`."""
    return f"regexp_extract(url, '{_pattern(base_path)}')"
