"""Real outages of MediaWiki change nothing that is published, and nothing is announced."""

import pytest

from tests.support.engines import Engines
from tests.truth.apps.mediawiki import MediaWikiByQuery
from tests.truth.product import Product
from tests.truth.servers import Feed
from tests.truth.trial import Trial


@pytest.fixture(scope="module")
def wiki():
    with MediaWikiByQuery() as wiki:
        wiki.start()
        yield wiki


def shows_an_article(wiki) -> bool:
    target, article = next(iter(wiki.articles.items()))
    return article.paragraphs[0] in wiki.visit(target).text


def test_the_second_layout_has_every_title_in_the_query(wiki):
    pages = wiki.pages()
    assert len(pages) >= 60
    assert all(page.startswith("/index.php?title=") for page in pages)
    assert shows_an_article(wiki)


def test_pages_fail_while_the_database_is_stopped(wiki):
    wiki.stop_database()
    try:
        assert wiki.visit(wiki.home).status_code == 500
    finally:
        wiki.start_database()
    assert shows_an_article(wiki)


def test_maintenance_replaces_the_pages_but_not_the_sitemaps(wiki):
    (wiki.wwwroot / "trafficbasedsspsitemap.xml").write_text("<sitemapindex/>")
    wiki.begin_maintenance()
    try:
        page = wiki.visit(wiki.home)
        assert page.status_code == 200 and "Back soon" in page.text
        assert wiki.visit("/trafficbasedsspsitemap.xml").text == "<sitemapindex/>"
    finally:
        wiki.end_maintenance()
    assert shows_an_article(wiki)


def test_outages_change_no_url_or_lastmod_and_announce_nothing(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with MediaWikiByQuery() as wiki, Engines(wiki.wwwroot) as engines:
        settings = {"PingSearchEngines": 1, "IndexNowEndpoint": f"{engines.url}/indexnow"}
        with Product(wiki, Feed.PIPE, InspectionsPerSecond=0, **settings) as product:
            trial = Trial(product, wiki.pages()[:15])
            trial.open_site(visits=1)
            published = product.lastmods()
            outages = (wiki.stop_database, wiki.begin_maintenance)
            for begin, end in zip(
                outages, (wiki.start_database, wiki.end_maintenance), strict=True
            ):
                for change in (begin, end):
                    change()
                    for target in trial.pages:
                        wiki.visit(target)
                    product.wait_for_ring()
                    said = product.run("emit")
                    assert ("stay in" in said or "left as it was" in said) == (change is begin), (
                        said
                    )
                    assert (product.lastmods(), product.lastmods("delta")) == (published, {})
        assert len(published) >= 15
        assert not engines.requests
