"""Writes the redirects for moved pages, in the syntax of Apache, nginx or IIS.

All three match one pattern against the URL as it was sent. So an application's own rewrite rules
cannot make a redirect loop, or catch another page.
"""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple
from urllib.parse import quote

from emit.core.sql import PATH
from emit.core.workspace import Relation, Workspace
from emit.publish.formats.xml import escaped
from emit.report.moves import find_moves
from logpipe.rules.content import SCRIPT_EXTENSIONS, extension

# The server tries each rule on every request.
MAX_REDIRECTS = 1000
_MAX_PATTERN_CHARS = 3000  # nginx refuses a longer word than 4,096 bytes.
_PIECE = re.compile("%[0-9A-Fa-f]{2}|[^A-Za-z0-9_/=-]")


class Server(StrEnum):
    APACHE = "apache"
    NGINX = "nginx"
    IIS = "iis"


class Move(NamedTuple):
    old: str
    new: str
    requests: int  # that have failed lately
    is_script: bool  # with a query, its path may be another page


def moved_pages(work: Workspace, urls: Relation, inspected: Relation) -> list[Move]:
    """Return the moves, the most requested first."""
    with_query = f"SELECT {PATH} FROM {urls} WHERE contains(url, '?')"
    rows = work.rows(f"""SELECT url, moved_to, failures, url IN ({with_query})
        FROM {find_moves(work, urls, inspected)} JOIN {urls} USING (url) ORDER BY 3 DESC, 1""")
    return [
        Move(old, new, requests, has_queries or extension(old) in SCRIPT_EXTENSIONS)
        for old, new, requests, has_queries in rows
    ]


def redirects(server: Server, root: str, moves: Sequence[Move]) -> Iterator[str]:
    """Yield the lines to paste. `root` is the site's scheme and host."""
    # In a server's configuration, any other character could mean something.
    rules = [(pattern(one), quote(root + one.new, safe="/?&=%:@,+()!*;[]")) for one in moves]
    rules = [rule for rule in rules if len(rule[0]) <= _MAX_PATTERN_CHARS][:MAX_REDIRECTS]
    comment = "<!-- {} -->" if server is Server.IIS else "# {}"
    site = root.replace("--", "- -") if server is Server.IIS else root
    if not moves:
        yield comment.format(f"No moved page of {site} needs a redirect.")
        return
    where, write = _SYNTAXES[server]
    yield comment.format(f"Redirects for the moved pages of {site}.")
    yield comment.format(where)
    if len(rules) < len(moves):
        yield comment.format(f"These are the {len(rules):,} most requested of {len(moves):,}.")
    yield from write(rules)


def pattern(move: Move) -> str:
    """Return a regular expression for the old URL as clients may spell it."""
    path, _, query = move.old.partition("?")
    pairs = [_literally(pair) for pair in query.split("&")]
    if not query:
        return _literally(path) + ("" if move.is_script else r"(\?\S*)?")
    if len(pairs) == 1:
        return rf"{_literally(path)}\?{pairs[0]}"
    # Just these parameters, in any order.
    each = "".join(rf"(?=(\S*&)?{pair}(?![^&\s]))" for pair in pairs)
    return rf"{_literally(path)}\?{each}" + "&".join([r"[^&\s]*"] * len(pairs))


def _literally(text: str) -> str:
    def spellings(found: re.Match[str]) -> str:
        piece = found[0]
        if piece == ".":
            return r"\."
        escape = piece if len(piece) == 3 else f"%{ord(piece):02X}"
        either_case = re.sub("[A-F]", lambda one: f"[{one[0]}{one[0].lower()}]", escape.upper())
        return either_case if len(piece) == 3 else rf"(\x{ord(piece):02X}|{either_case})"

    return _PIECE.sub(spellings, text)


_Rules = Sequence[tuple[str, str]]  # each old URL's pattern, and the new URL


def _for_apache(rules: _Rules) -> Iterator[str]:
    yield "RewriteEngine On"
    for old, new in rules:
        target = new.replace("%", r"\%")
        yield rf'RewriteCond %{{THE_REQUEST}} "^\S+ {old} "'
        yield f'RewriteRule ^ "{target}" [R=301,L,NE,QSD]'


def _for_nginx(rules: _Rules) -> Iterator[str]:
    for old, new in rules:
        yield f'if ($request_uri ~ "^{old}$") {{ return 301 "{new}"; }}'


def _for_iis(rules: _Rules) -> Iterator[str]:
    for old, new in rules:
        # IIS refuses two rules of one name, also those of an earlier run.
        yield f'<rule name="Moved: {escaped(old)}" stopProcessing="true">'
        yield '  <match url=".*" />'
        yield "  <conditions>"
        yield f'    <add input="{{UNENCODED_URL}}" pattern="^{escaped(old)}$" />'
        yield "  </conditions>"
        yield f'  <action type="Redirect" url="{escaped(new)}" appendQueryString="false" />'
        yield "</rule>"


_SYNTAXES = {
    Server.APACHE: (
        "Paste them into its <VirtualHost>, or at the top of .htaccess. They need mod_rewrite.",
        _for_apache,
    ),
    Server.NGINX: ("Paste them into its server block, and reload nginx.", _for_nginx),
    Server.IIS: (
        "Paste them at the top of rewrite/rules in web.config. They need the URL Rewrite module.",
        _for_iis,
    ),
}
