"""From traffic to a reason for each URL: tables in, tables out."""

from dataclasses import replace

from emit.core.facts import SiteFacts
from emit.decide import missing
from emit.decide.proof import require_proofs
from emit.decide.routing import credit_variants_to_page, find_variants, route
from emit.decide.rulings import apply_rules
from emit.traffic.merge import merge_traffic
from logpipe.reasons import Reason
from logpipe.rules.site import SiteRules
from logpipe.settings.values import address
from tests.support.logs import DAY, NOON
from tests.support.tables import by_url, inspected, not_found, traffic, visited


def resolved(work, site, visits, records=None):
    rules, rows = SiteRules(site), traffic(work, visits)
    ruled = apply_rules(work, rules, rows)
    return route(work, rules, rows, ruled, inspected(work, records), now=NOON).resolved


def test_merging_sums_visits_and_keeps_the_latest_times(work):
    parts = [traffic(work, {"/a": visited(2, at=5)}), traffic(work, {"/a": visited(3, at=9)})]
    merged = merge_traffic(work, parts, ignore_case=False)
    assert by_url(work, merged, "visits, ok_at") == {"/a": (5, 9)}


def test_on_iis_spellings_merge_into_the_commonest_but_lookalikes_do_not(work):
    kelvin = "/%E2%84%AA"
    visits = {"/caf%C3%A9": visited(2), "/CAF%C3%89": visited(), "/k": visited(), kelvin: visited()}
    merged = merge_traffic(work, [traffic(work, visits)], ignore_case=True)
    assert by_url(work, merged, "visits") == {"/caf%C3%A9": 3, "/k": 1, kelvin: 1}


def test_rules_speak_only_of_excluded_urls_and_variants(work, site):
    rows = traffic(work, dict.fromkeys(["/a", "/a?x=1", "/cart"], visited()))
    assert by_url(work, apply_rules(work, SiteRules(site), rows), "page, rule") == {
        "/a?x=1": ("/a", None),
        "/cart": (None, Reason.CART),
    }


def test_only_a_variant_that_answers_is_credited_to_its_page(work, site):
    rows = traffic(work, {"/a?x=1": visited(2), "/a?x=2": visited(5) | not_found(at=NOON + 1)})
    ruled = apply_rules(work, SiteRules(site), rows)
    variants = find_variants(work, rows, ruled, inspected(work), since=1)
    assert by_url(work, variants, "variant_reason") == {"/a?x=1": None, "/a?x=2": Reason.GONE}
    assert by_url(work, credit_variants_to_page(work, variants), "variant_visits") == {"/a": 2}


def test_a_chain_of_canonicals_gives_its_visits_to_the_last_page(work, site):
    records = {"/a": {"canonical": "/b"}, "/b": {"canonical": "/c"}}
    rows = resolved(work, site, {"/a": visited(2), "/b": visited(3)}, records)
    assert by_url(work, rows, "reason, page") == {
        "/a": (Reason.DUPLICATE, "/c"),
        "/b": (Reason.DUPLICATE, "/c"),
        "/c": (None, None),
    }
    assert by_url(work, rows, "page_visits")["/c"] == 5


def test_with_an_origin_a_page_needs_a_recent_visit_and_a_fetch(work, site):
    site = replace(site, origin=address("http://127.0.0.1"))
    visits = {"/new": visited(), "/seen": visited(), "/old": visited(at=NOON - 400 * DAY)}
    rows = resolved(work, site, visits, {url: {"by_origin": True} for url in ["/seen", "/old"]})
    assert by_url(work, rows, "reason") == {
        "/new": Reason.UNCONFIRMED,
        "/seen": None,
        "/old": Reason.EXPIRED,
    }


def test_the_404_sitemap_goes_by_the_facts_and_not_by_the_rows_beside_a_url(
    work, site, monkeypatch
):
    monkeypatch.setattr(missing, "_MAX_NEVER_SERVED", 2)
    twice = {"failures": 2}
    visits = {
        "/shop.php": visited(),
        "/was-a-page.asp": visited(at=NOON - 9) | not_found(at=NOON - 8),
        "/probe.asp": not_found() | twice,
        "/nmaplowercheck1234": not_found(),
        "/old.php": not_found() | twice,
        "/older": not_found(at=NOON - 1) | twice,
        "/oldest": not_found(at=NOON - 2) | twice,
    }
    rows = require_proofs(work, SiteRules(site), resolved(work, site, visits), None)
    gone = missing.find_gone(work, site, rows, NOON)
    facts = missing.measure_404s(work, rows, gone, SiteFacts())
    chosen = {"/was-a-page.asp", "/old.php", "/older"}
    assert by_url(work, missing.choose_404s(work, gone, facts), "1").keys() == chosen
    for url in visits:
        alone = work.view("alone", f"FROM {gone} WHERE url = '{url}'")
        assert work.count(missing.choose_404s(work, alone, facts)) == (url in chosen)
