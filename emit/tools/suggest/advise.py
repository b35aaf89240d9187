"""`suggest`: lines for a site's rule files, each below a comment with its evidence."""

from collections.abc import Iterator, Sequence

from emit.core.workspace import side_workspace
from emit.inspect.learned import Learned
from emit.inspect.rules import rules_in_force
from emit.store.inspections import read_inspections
from emit.store.opening import read_catalog
from emit.tools.suggest.parameters import suggest_parameters
from emit.tools.suggest.spaces import suggest_spaces
from emit.tools.suggest.suggestion import Suggestion
from logpipe.datadir import DataDir
from logpipe.errors import Failure, printable
from logpipe.settings.schema import Settings, Site

_EXAMPLE_CHARS = 90


def advise(settings: Settings, data: DataDir, site: Site) -> Iterator[str]:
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
        spaces = suggest_spaces(work, rules, urls, inspected)
    parameters = suggest_parameters(catalog.get(Learned), rules)
    yield from _section(f"{site.normalization_file or 'normalization.txt'}", site, parameters)
    yield from _section(f"{site.disallow_file or 'disallow.txt'}", site, spaces)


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
