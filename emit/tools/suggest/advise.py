"""`suggest`: lines for a site's rule files, each below a comment with its evidence."""

from collections.abc import Iterator, Sequence

from emit.core.catalog import Catalog
from emit.core.progress import Progress
from emit.core.workspace import Workspace, side_workspace
from emit.pages.robots import read_robots
from emit.pages.store import show_inspected
from emit.tools.suggest.looks import looking
from emit.tools.suggest.parameters import suggest_parameters
from emit.tools.suggest.spaces import suggest_spaces
from emit.tools.suggest.suggestion import Suggestion
from logpipe.datadir import DataDir
from logpipe.errors import Failure, printable
from logpipe.rules.site import load_rules
from logpipe.settings.schema import Settings, Site

_EXAMPLE_CHARS = 90


def advise(settings: Settings, data: DataDir, site: Site, progress: Progress) -> Iterator[str]:
    catalog = Catalog(data.catalog(site.key))
    if not (catalog.urls.exists() or catalog.refused.exists()):
        raise Failure(
            f"{data.root} has no generation of {site.url}, which suggestions come from. "
            "With the same settings, run: traffic-sitemap emit, or traffic-sitemap build LOG"
        )
    robots = read_robots(site, catalog.robots)
    rules = load_rules(site, robots.texts, ignore_case=catalog.state.ignore_case)
    with (
        side_workspace(settings) as work,
        looking(settings, rules, catalog.state, robots, progress) as looks,
    ):
        _copy_catalog(work, catalog)
        spaces = suggest_spaces(work, rules)
        parameters = suggest_parameters(work, rules, looks)
    yield from _section(f"{site.normalization_file or 'normalization.txt'}", site, parameters)
    yield from _section(f"{site.disallow_file or 'disallow.txt'}", site, spaces)


def _copy_catalog(work: Workspace, catalog: Catalog) -> None:
    """Make `urls` and `inspected` from copies, since the emitter may replace the files."""
    catalog.show_latest(work, "latest")
    work.table("urls", "FROM latest")
    show_inspected(work, catalog)
    work.table("inspected_copy", "FROM inspected")
    work.view("inspected", "FROM inspected_copy")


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
