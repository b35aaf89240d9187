"""Links in the docs resolve, the code names only pages that exist, and the README reaches all."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.support.needs import CHECKOUT

README = CHECKOUT / "README.md"
PAGES = sorted((CHECKOUT / "docs").rglob("*.md"))


def prose(page: Path) -> str:
    """The page without its code blocks, where `#` starts no heading."""
    return re.sub(r"^```.*?^```", "", page.read_text("utf-8"), flags=re.DOTALL | re.MULTILINE)


def anchors(page: Path) -> set[str]:
    """The anchors that GitHub makes from the page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def relative_links(page: Path, text: str) -> list[tuple[Path, str]]:
    """The file and the anchor of each relative link in `text`, which is from `page`."""
    links = map(urlsplit, re.findall(r"\]\(([^)\s]+)", text))
    return [
        ((page.parent / unquote(link.path)).resolve() if link.path else page, link.fragment)
        for link in links
        if not (link.scheme or link.netloc)
    ]


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda p: p.relative_to(CHECKOUT).as_posix())
def test_every_relative_link_resolves(page):
    broken = [
        f"{target}#{anchor}" if anchor else str(target)
        for target, anchor in relative_links(page, prose(page))
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


@pytest.mark.parametrize("folder", ["conf", "install", "emit", "logpipe"])
def test_every_page_that_the_code_names_exists(folder):
    missing = [
        f"{file.relative_to(CHECKOUT)}: {name}"
        for file in (CHECKOUT / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
        for name in re.findall(r"\bdocs/[\w/-]+\.md\b", file.read_text("utf-8", "replace"))
        if not (CHECKOUT / name).is_file()
    ]
    assert missing == []


def test_the_readmes_table_reaches_every_page():
    section = prose(README).partition("\n## Docs\n")[2].partition("\n## ")[0]
    table = "\n".join(line for line in section.splitlines() if line.startswith("|"))
    assert {target for target, _ in relative_links(README, table)} == set(PAGES)
