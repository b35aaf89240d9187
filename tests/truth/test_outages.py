"""The outages that a trial can stage are real, and leave the site as it was."""

import pytest

from tests.truth.apps.mediawiki import MediaWikiByQuery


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
