"""The stages that work on the catalog's rows: tables in, tables out."""

from emit.core.columns import URLS
from emit.core.facts import SiteFacts
from emit.decide.changes import Change, compare
from emit.decide.graph import measure_depths
from emit.decide.priority import rank
from emit.decide.scope import related_to
from logpipe.reasons import Reason
from logpipe.rules.patterns import PriorityRule
from logpipe.rules.site import SiteRules
from tests.support.tables import by_url, inspected, table


def test_one_comparison_names_every_kind_of_change(work):
    gone = {"reason": Reason.GONE, "in_404": True}
    before = {url: {} for url in ("/same", "/edited", "/dated", "/ranked", "/gone", "/forgotten")}
    after = {
        "/same": {},
        "/edited": {"changed_at": 5},
        "/dated": {"lastmod": 5},
        "/ranked": {"priority": 80},
        "/gone": gone,
        "/never": gone,
        "/new": {},
        "/hidden": {"reason": Reason.ROBOTS},
    }
    changes = compare(work, table(work, URLS, before), table(work, URLS, after))
    assert by_url(work, changes.rows, "change, is_news, moves_404") == {
        "/edited": (Change.EDITED, True, False),
        "/dated": (Change.EDITED, False, False),
        "/ranked": (Change.REPRIORITISED, False, False),
        "/gone": (Change.WITHDRAWN, False, True),
        "/forgotten": (Change.WITHDRAWN, False, False),
        "/never": (None, False, True),
        "/new": (Change.ADDED, False, False),
    }
    assert changes.counts[Change.WITHDRAWN] == 2


def test_on_iis_a_priority_rule_fits_every_spelling_that_the_merge_takes_as_one(work, site):
    given = [PriorityRule("/CAF%C3%89", 90, None, "1"), PriorityRule("/%C3%89T*", 70, None, "2")]
    rules = SiteRules(site, ignore_case=True, priorities=tuple(given))
    urls = {url: {"page_visits": 1} for url in ["/caf%C3%A9", "/%C3%A9t%C3%A9/x", "/other"]}
    rows = work.view("rows", f"SELECT url, reason, page_visits FROM {table(work, URLS, urls)}")
    ranked = rank(work, rules, rows, SiteFacts(pages=3, hits=3))
    assert by_url(work, ranked, "priority") == dict(zip(urls, [90, 70, 50], strict=True))


def test_a_scope_takes_in_variants_index_files_canonicals_and_their_duplicates(work):
    near = {"/a/": {"page": "/b"}, "/a/?x=1": {}, "/a/index.html": {}, "/b": {}}
    near["/c"] = {"page": "/b"}
    current = table(work, URLS, near | {"/a/far": {}, "/d": {"page": "/e"}})
    urls = work.load("urls", "url VARCHAR", ["/a/\n"])
    scope = related_to(work, urls, current, inspected(work), ignore_case=False)
    assert by_url(work, scope.previous, "1").keys() == near.keys()


def test_depth_is_the_fewest_clicks_and_a_redirect_costs_none(work):
    urls = {"/": {}, "/a": {}, "/b": {}, "/island": {}, "/moved": {"reason": Reason.REDIRECT}}
    records = {
        "/": {"links": "/a"},
        "/a": {"links": "/ /moved"},
        "/moved": {"finding": Reason.REDIRECT, "location": "/b"},
    }
    depths = measure_depths(
        work, table(work, URLS, urls), inspected(work, records), ignore_case=False
    )
    assert by_url(work, depths, "depth") == {"/": 0, "/a": 1, "/b": 2}


def test_a_workspace_frees_what_was_temporary(work):
    kept = work.on_disk("kept", ["SELECT 1 AS one"])
    with work.temporary():
        work.table("passing", "SELECT 1")
        work.on_disk("passing", ["SELECT 1"])
    assert work.value("SELECT count(*) FROM duckdb_tables()") == 0
    assert (len(list(work.folder.glob("*.parquet"))), work.count(kept)) == (1, 1)


def test_posts_that_are_also_reached_by_a_parameter_do_not_share_a_scope(work):
    rows = {"/": {}} | {f"/a{n}/": {} for n in range(3)}
    current = table(work, URLS, rows | {f"/?p={n}": {"page": f"/a{n}/"} for n in range(3)})
    for news, also in (("/a1/", ["/?p=1"]), ("/?p=1", ["/a1/", "/"])):
        urls = work.load("urls", "url VARCHAR", [f"{news}\n"])
        scope = related_to(work, urls, current, inspected(work), ignore_case=False)
        assert by_url(work, scope.previous, "1").keys() == {news, *also}
