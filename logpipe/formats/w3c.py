"""W3C extended logs, whose columns a #Fields line names: IIS and CloudFront."""

import re
from collections.abc import Callable
from functools import lru_cache

from logpipe.formats import sizes, times
from logpipe.formats.batch import Role, Source, reencode_path
from logpipe.formats.directives import ADDRESS_HEADERS, RESPONSE_HEADERS
from logpipe.formats.pattern import PatternFormat

IIS_SOFTWARE = "#Software: Microsoft"
_MAX_COLUMNS = 200
_IIS_ONLY = frozenset({"ssitename", "scsubstatus", "scwin32status"})
_SHAPES = {"date": "[-0-9]{10}", "time": "[:.0-9]{5,}+", "scstatus": "[0-9]{1,3}+"}


def bare_name(name: str) -> str:
    """Files say cs(User-Agent) where events say csUser-Agent."""
    return re.sub("[^a-z0-9]", "", name.lower())


# Of two columns with one role, the earlier here is used: CloudFront's cs(Host) is its own name.
_ROLES = {
    "csmethod": Role.METHOD,
    "csuristem": Role.PATH,
    "csuriquery": Role.QUERY,
    "csuri": Role.TARGET,
    "scstatus": Role.STATUS,
    "scbytes": Role.SIZE,
    "xhostheader": Role.HOST,
    "cshost": Role.HOST,
    "sport": Role.PORT,
    "ssitename": Role.IIS_SITE,
    "csusername": Role.USER,
    "csauthorization": Role.AUTHORIZATION,
    "authorization": Role.AUTHORIZATION,
    "csuseragent": Role.AGENT,
    "cip": Role.ADDRESS,
    **{p + bare_name(h): Role.ADDRESS for h in ADDRESS_HEADERS for p in ("cs", "")},
    **{p + bare_name(h): role for h, role in RESPONSE_HEADERS.items() for p in ("sc", "")},
}


def role_of(name: str) -> Role | None:
    return _ROLES.get(bare_name(name))


def _literal_backslashes(text: str) -> str:
    return text.replace("\\", "%5C")


def _iis_path(stem: str) -> str:
    """IIS decodes it once and writes + for a space. By default it refuses a real plus."""
    return _literal_backslashes(reencode_path(stem)).replace("+", "%20")


def cloudfront_url(text: str) -> str:
    """CloudFront escapes the percent signs of a URL once more."""
    return re.sub("%25(?=[0-9A-Fa-f]{2})", "%", text) if "%25" in text else text


def _with_spaces(header: str) -> str:
    return header.replace("+", " ").replace("%20", " ")


def next_header(header: str, comment: str) -> str:
    """What is in force after a # line: whether IIS wrote the log, and its columns."""
    name, _, value = comment[1:].partition(":")
    software = IIS_SOFTWARE + "\n" if header.startswith(IIS_SOFTWARE) else ""
    match name.strip().lower():
        case "software":
            return IIS_SOFTWARE + "\n" if "microsoft" in value.lower() else ""
        case "fields":
            return f"{software}#Fields: {' '.join(value.split())}"
    return header


@lru_cache(maxsize=8)
def compile_header(header: str) -> PatternFormat | None:
    """None if the columns lack a date, a time, the URL or the status."""
    names = [bare_name(name) for name in header.partition("#Fields:")[2].split()]
    has_url = "csuristem" in names or "csuri" in names
    if not (has_url and _SHAPES.keys() <= set(names) and len(names) <= _MAX_COLUMNS):
        return None
    best = {role: name for name, role in reversed(_ROLES.items()) if name in names}
    unused = {"date": Role.TIME, "time": Role.TIME} | {name: role for role, name in best.items()}
    columns, roles = [], []
    for name in names:
        shape = _SHAPES.get(name, r"[^ \t\r\n]++")
        if role := unused.pop(name, None):
            roles.append(role)
        if role is Role.SIZE:
            columns.append(sizes.expression(junk=shape))
        else:
            columns.append(f"({shape})" if role else shape)

    is_iis = header.startswith(IIS_SOFTWARE) or not _IIS_ONLY.isdisjoint(names)
    is_cloudfront = any(name.startswith(("xedge", "xhostheader")) for name in names)
    query = cloudfront_url if is_cloudfront else _literal_backslashes
    respell: dict[Role, Callable[[str], str]] = {
        Role.PATH: _iis_path if is_iis else query,
        Role.QUERY: query,
        Role.ROBOTS: _with_spaces,
    }
    order = 1 if names.index("date") < names.index("time") else -1
    return PatternFormat(
        r"[ \t]++".join(columns) + r"[ \t]*+",
        roles,
        lambda text: times.iso(" ".join(text.split()[::order])),
        respell=respell,
        from_iis=is_iis,
        source=Source("W3C", warns_of_host=not is_iis),  # IIS keeps a log for each site.
    )
