"""`suggest`: proposes lines for normalization.txt and disallow.txt, each with its evidence.

Lines for normalization.txt come from what was learned of each parameter. Disallow lines are for URL
spaces that are faceted or endless, and for images without an extension.

A detector is a query for suspect URLs, each with the patterns that would cover it, best first.
A pattern is proposed if it covers enough suspects, and nearly nothing else that is listed.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from emit.core.columns import KIND
from emit.core.sql import PATH, one_of
from emit.core.workspace import Relation, Workspace, side_workspace
from emit.inspect.learned import Learned
from emit.inspect.rules import rules_in_force
from emit.report.summary import counted
from emit.store.inspections import read_inspections
from emit.store.opening import read_catalog
from emit.tools.redirects import Move, Server, moved_pages, redirects
from logpipe.datadir import DataDir
from logpipe.errors import Failure, printable
from logpipe.reasons import Reason
from logpipe.rules.content import Kind
from logpipe.rules.robots import parse_disallow
from logpipe.rules.site import SiteRules
from logpipe.settings.schema import Settings, Site

_EXAMPLES, _SHOWN_MOVES = 3, 20
_EXAMPLE_CHARS = 90
# Listed, or waiting for inspection.
_IS_LISTED = f"(reason IS NULL OR reason = '{Reason.UNCONFIRMED}')"
_IS_FILE = one_of("reason", (Reason.ASSET, Reason.NOT_A_PAGE))
_MAX_TRIED_PATTERNS = 30
# Suspects are looked for among this many URLs; what a line covers is counted among all.
_MAX_EXAMINED = 200_000


class Suggestion(NamedTuple):
    line: str | None  # None for a finding that needs no line
    evidence: Sequence[str]
    examples: Sequence[str] = ()


def advise(
    settings: Settings, data: DataDir, site: Site, server: Server | None = None
) -> Iterator[str]:
    """With a `server`, yield only the redirects for it."""
    catalog = read_catalog(data.catalog(site.key))
    if not catalog.has_rows:
        raise Failure(
            f"{data.root} has no generation of {site.url}, which suggestions come from. "
            "With the same settings, run: traffic-sitemap emit, or traffic-sitemap build LOG"
        )
    rules = rules_in_force(site, catalog).rules
    with side_workspace(settings) as work:
        urls = work.table("urls", f"FROM {catalog.latest_rows(work)}")
        inspected = work.table("inspected", f"FROM {read_inspections(work, catalog)}")
        moves = moved_pages(work, urls, inspected)
        if server:
            yield from redirects(server, str(site.url), moves)
            return
        spaces = _suggest_spaces(work, rules, urls, inspected)
    parameters = _suggest_parameters(catalog.get(Learned), rules)
    yield from _section(f"{site.normalization_file or 'normalization.txt'}", site, parameters)
    yield from _section(f"{site.disallow_file or 'disallow.txt'}", site, spaces)
    yield from _moves(site, moves)


def _moves(site: Site, moves: Sequence[Move]) -> Iterator[str]:
    if moves:
        yield f"# Moved pages of {site.url}: {len(moves):,}."
        yield "# Visitors still ask for the old URLs. For redirects to paste into the web server,"
        yield "# run: traffic-sitemap suggest --redirects apache  (or nginx, or iis)"
        yield from (f"#   {one.old} is now at {one.new}" for one in moves[:_SHOWN_MOVES])


def _section(file: str, site: Site, suggestions: Sequence[Suggestion]) -> Iterator[str]:
    has_lines = any(suggestion.line for suggestion in suggestions)
    yield f"# === {file}, for {site.url}{'' if has_lines else ': nothing to add'} ==="
    yield ""
    for suggestion in suggestions:
        yield from (f"# {sentence}" for sentence in suggestion.evidence)
        yield from (f"#   {printable(url, _EXAMPLE_CHARS)}" for url in suggestion.examples)
        if suggestion.line:
            yield suggestion.line
        yield ""


def _suggest_parameters(learned: Learned, rules: SiteRules) -> list[Suggestion]:
    verdicts = [one for one in learned.parameters if not rules.query.has_owners_rule(one.scope)]
    guessed = {one.scope for one in verdicts if one.is_guess}
    suggestions, notes = [], []
    for one in verdicts:
        # A line in the file turns off the learned rules for its paths, so propose those too.
        if one.selects and any(one.scope.startswith(scope) for scope in guessed):
            claim = f"GUESS: {one.name} may select" if one.is_guess else f"{one.name} selects"
            evidence = [f"{claim} content: {one.because}. {counted(one.values, 'value')} seen."]
            if one.scope == "/":
                evidence.append("Seen on the home page, but the line applies to the whole site.")
            suggestions.append(Suggestion(one.line, evidence, one.examples[:_EXAMPLES]))
        elif one.selects:
            notes.append(f"{one.name} in {one.scope} is kept with no line: {one.because}.")
        else:
            notes.append(f"No line for {one.name} in {one.scope}: {one.because}.")
    return [*suggestions, Suggestion(None, notes)] if notes else suggestions


class _Detector(NamedTuple):
    finding: str
    query: str  # for url and patterns, from `urls`, `examined` and `inspected`
    min_suspects: int = 20
    max_other_share: float = 0.2  # of the listed URLs that a pattern covers


def _folder(sql: str) -> str:
    """Return SQL that replaces a path's numbered folders by wildcards."""
    return f"regexp_replace({sql}, '/[0-9]+/', '/*/', 'g')"


# Titles hold commas too, as in Town,_State. In a folder of filters, most lists have items that
# return in other lists, and some lists are longer than a pair.
_LISTS = f"""WITH lists AS (
        SELECT url, {_folder("regexp_extract(plain, '^([^,|]*/)', 1)")} AS folder,
            regexp_extract(plain, '[^/]*[,|][^/]*') AS list, regexp_extract(plain, '[,|]') AS mark
        FROM (SELECT url, replace(replace(path, '%2C', ','), '%7C', '|') AS plain FROM examined)
        WHERE regexp_matches(plain, '[,|]')
    ), items AS (
        SELECT DISTINCT hash(list) AS id, hash(item) AS item
        FROM (SELECT list, unnest(regexp_split_to_array(list, '[,|]')[:8]) AS item FROM lists)
    ), recombined AS (
        SELECT id FROM items SEMI JOIN (SELECT item FROM items GROUP BY item HAVING count(*) > 1)
            USING (item)
        GROUP BY id HAVING count(*) > 1
    )
    SELECT url, [folder, folder || '*' || mark, '/*' || mark] AS patterns
    FROM lists
    QUALIFY avg((hash(list) IN (FROM recombined))::INT) OVER (PARTITION BY folder) > 0.5
        AND avg(regexp_matches(list, '[,|].*[,|]')::INT) OVER (PARTITION BY folder) > 0.1"""

# In a hierarchy a name has one depth. A facet's depends on which others were chosen.
_STACKED = """WITH segments AS (
        SELECT url, section, unnest(names) AS name, generate_subscripts(names, 1) AS depth
        FROM (SELECT url, split_part(path, '/', 2) AS section,
            string_split(path, '/')[3:10] AS names FROM examined)
    ), moving AS (
        SELECT section, name FROM segments WHERE regexp_matches(name, '[a-zA-Z]')
        GROUP BY ALL HAVING count(DISTINCT depth) >= 3
    )
    SELECT url, ['/' || section || repeat('/*', n) || '/' FOR n IN [1, 2, 3]] AS patterns
    FROM segments SEMI JOIN moving USING (section, name)
    GROUP BY url, section HAVING count(DISTINCT name) >= 2"""

_QUERIES = """SELECT url, [path || '?*&*&'] AS patterns FROM examined
    WHERE regexp_matches(url, '[?].*&.*&')
    QUALIFY count(DISTINCT regexp_replace(url, '=[^&]*', '', 'g')) OVER (PARTITION BY path) >= 4"""

_LOOPS = """SELECT url, ['/*' || name || '/*' || name || '/*' || name] AS patterns
    FROM (SELECT url, unnest(string_split(path, '/')) AS name FROM examined)
    WHERE regexp_matches(name, '[a-zA-Z].') GROUP BY url, name HAVING count(*) >= 3"""

# An archive ends today, and a programme of events within a year or two.
_DATE = "'^(.*?[/=])((?:19|2[0-9])[0-9]{2})[-/](?:0?[1-9]|1[0-2])(?:[-/&?]|$)'"
_CALENDARS = f"""SELECT url, [before] AS patterns FROM (
        SELECT url, regexp_extract(url, {_DATE}, 1) AS before,
            regexp_extract(url, {_DATE}, 2)::INT AS year
        FROM examined WHERE regexp_matches(url, {_DATE}))
    QUALIFY 10 <= count_if(year > (SELECT 1972 + max(ok_at) // 31556952 FROM urls))
        OVER (PARTITION BY before)"""

_HAS_NO_EXTENSION = rf"NOT regexp_matches({PATH}, '(\.[A-Za-z0-9]{{1,5}}|/)$')"
_IMAGE_FOLDER = "regexp_extract(url, '^(/[^/?]+/(?:[^/?0-9]+/)*)', 1)"
_FILES = f"""SELECT url, [{_IMAGE_FOLDER}] AS patterns FROM urls
    WHERE ok_at IS NOT NULL AND {_IS_FILE}
        AND {_HAS_NO_EXTENSION} LIMIT {_MAX_EXAMINED}"""

# Only where neither the log nor an inspection has told the type.
_UNTYPED = f"""FROM urls ANTI JOIN (FROM inspected WHERE signature IS NOT NULL) USING (url)
    WHERE {KIND} <> '{Kind.PAGE}' AND {_HAS_NO_EXTENSION}"""
_SIZE = "[0-9]{2,4}x[0-9]{2,4}"
_IMAGES = f"""SELECT DISTINCT coalesce(page, url) AS url,
        [{_IMAGE_FOLDER}, {_IMAGE_FOLDER} || '*' || nullif(regexp_extract({PATH}, '/{_SIZE}'), '')]
            AS patterns
    {_UNTYPED} AND ({_IS_LISTED} OR reason = '{Reason.DUPLICATE}')
        AND regexp_matches(url, '(?i)([/=]{_SIZE}|=[^&]*[.](jpe?g|png|gif|webp|avif))([/?&]|$)')
    LIMIT {_MAX_EXAMINED}"""

_DETECTORS = (
    _Detector("Faceted: lists of the same items in many combinations", _LISTS),
    _Detector("Endless: a folder repeats, as broken relative links make it", _LOOPS, 5),
    _Detector("Faceted: the same folders stacked in many ways", _STACKED),
    _Detector("Faceted: three or more parameters in many combinations", _QUERIES),
    _Detector("Endless: a calendar that goes on years into the future", _CALENDARS),
    _Detector("Images or other files without an extension", _FILES, 10, 0),
    _Detector("GUESS: images without an extension, by the sizes or names in them", _IMAGES, 10),
)


class _Search(NamedTuple):
    """One detector's search, and what it works on."""

    work: Workspace
    rules: SiteRules
    detector: _Detector
    urls: Relation
    examined: Relation
    suspects: Relation
    taken: Relation  # the URLs that earlier lines cover


def _suggest_spaces(
    work: Workspace, rules: SiteRules, urls: Relation, inspected: Relation
) -> list[Suggestion]:
    examined = work.table(
        "examined",
        f"""SELECT url, {PATH} AS path FROM {urls} WHERE {_IS_LISTED} AND hash(url) %
            (SELECT 1 + count(*) // {_MAX_EXAMINED} FROM {urls} WHERE {_IS_LISTED}) = 0""",
    )
    inputs = f"""WITH urls AS NOT MATERIALIZED (FROM {urls}), inspected AS (FROM {inspected}),
        examined AS NOT MATERIALIZED (FROM {examined})"""
    taken = work.load("taken", "url VARCHAR")
    suggestions = []
    for detector in _DETECTORS:
        suspects = work.table("suspects", f"{inputs} FROM ({detector.query})")
        search = _Search(work, rules, detector, urls, examined, suspects, taken)
        for pattern in _patterns(work, detector, suspects):
            with work.temporary():
                covered = _cover(search, urls, pattern) if _is_precise(search, pattern) else None
                if covered and (found := _suggestion_for(search, pattern, covered)):
                    work.run(f"INSERT INTO {taken} FROM {covered}")
                    # What the file blocks already is not proposed again.
                    if not all(map(rules.disallow.blocks, found.examples)):
                        suggestions.append(found)
    return suggestions


def _patterns(work: Workspace, detector: _Detector, suspects: Relation) -> Iterator[str]:
    ranked = work.rows(f"""SELECT pattern FROM (
            SELECT unnest(patterns) AS pattern, generate_subscripts(patterns, 1) AS rank
            FROM {suspects})
        WHERE trim(pattern, '/*') <> '' GROUP BY pattern HAVING count(*) >= {detector.min_suspects}
        ORDER BY min(rank), count(*) DESC, pattern LIMIT {_MAX_TRIED_PATTERNS}""")
    # Other characters could mean something in disallow.txt.
    return (p for (p,) in ranked if re.fullmatch(r"/[\w/%.,|~*?&=+-]*\$?", p, re.ASCII))


def _cover(search: _Search, source: Relation, pattern: str) -> Relation:
    """Return the URLs of `source` that the line would block, and no earlier line does."""
    work, rules = search.work, search.rules

    def rules_of(text: str) -> SiteRules:
        disallow = parse_disallow(text, Path("disallow.txt"))
        return SiteRules(rules.site, disallow=disallow, ignore_case=rules.ignore_case)

    line = f"Disallow: {pattern}"
    # An Allow line in the file may overrule it.
    alone, pasted = rules_of(line).disallow, rules_of(f"{rules.disallow.text}\n{line}").disallow
    # Only to spare time: a URL that lacks one of the pattern's words cannot match.
    words = re.findall("[a-z0-9]+", re.sub("%..", " ", pattern.lower()))
    likely = " AND ".join(["true", *(f"contains(lower(url), '{word}')" for word in words)])
    rows = work.stream(
        f"SELECT DISTINCT url FROM {source} ANTI JOIN {search.taken} USING (url) WHERE {likely}"
    )
    blocked = (f"{url}\n" for (url,) in rows if alone.blocks(url) and pasted.blocks(url))
    return work.load("covered", "url VARCHAR", blocked)


def _is_precise(search: _Search, pattern: str) -> bool:
    work, detector = search.work, search.detector
    if work.count(_cover(search, search.suspects, pattern)) < detector.min_suspects:
        return False
    covered = _cover(search, search.examined, pattern)
    others = work.count(covered, f"url NOT IN (SELECT url FROM {search.suspects})")
    return others <= detector.max_other_share * work.count(covered)


def _suggestion_for(search: _Search, pattern: str, covered: Relation) -> Suggestion | None:
    work, detector = search.work, search.detector
    listed, visits, crawls, files = work.rows(f"""SELECT count(*) FILTER ({_IS_LISTED}),
            coalesce(sum(visits), 0), coalesce(sum(crawls), 0),
            count(*) FILTER ({_IS_FILE})
        FROM {search.urls} SEMI JOIN {covered} USING (url)""")[0]
    if listed and not detector.max_other_share:
        return None
    evidence = [
        f"{detector.finding}.",
        f"Removes {counted(listed, 'listed URL')}. "
        f"Requests here: {visits:,} by people, {crawls:,} by crawlers.",
    ]
    if files:
        evidence.append(f"The built-in rules leave out {counted(files, 'URL')} here already.")
    examples = work.rows(f"""SELECT url FROM {search.suspects} SEMI JOIN {covered} USING (url)
        ORDER BY length(url) > 90, hash(url) LIMIT {_EXAMPLES}""")
    return Suggestion(f"Disallow: {pattern}", evidence, [url for (url,) in examples])
