"""Logs of real sites, which are kept beside the checkout."""

import re

from tests.support import sitemaps
from tests.support.needs import shared
from tests.support.project import Project, reasons

ASSET = re.compile(r"\.(css|js|png|jpe?g|gif|ico|svg|ttf|woff2?|txt|xml|gz|zip)$", re.IGNORECASE)


def build(folder, name, **settings):
    project = Project(folder)
    return project, project.run("build", shared(f"data/logs/{name}"), "--now", "latest", **settings)


def test_the_wordpress_log_gives_exactly_its_public_pages(tmp_path):
    project, done = build(tmp_path, "wordpress-combined.log")
    pages = shared("data/logs/wordpress-combined.pages.txt").read_text().split()
    assert project.paths() == sorted(pages)
    assert "not a log line" not in reasons(done)
    assert [url for url in project.paths("404") if re.search(r"\.php|/\.|wp-|\?", url)] == []
    sitemaps.assert_schema_valid(project.www)


def test_the_blog_log_gives_its_articles_and_none_of_its_assets(tmp_path):
    project, done = build(tmp_path, "blog-combined.log")
    listed = project.paths()
    assert {"/", "/blog/geekery/xvfb-firefox.html", "/misc/viquickref.pdf"} <= set(listed)
    assert 650 < len(listed) < 800
    assert [url for url in listed if ASSET.search(url) or "?" in url] == []
    assert reasons(done)["not a log line"] == 1
    sitemaps.assert_schema_valid(project.www)


def test_the_shop_log_gives_persian_products_and_no_images(tmp_path):
    project, done = build(tmp_path, "shop-nginx.log")
    listed = project.paths()
    assert any(re.match(r"/product/\d+/%D[89]", url) for url in listed)
    assert [url for url in listed if re.match("/(image|static|basket)/|.*%25D[89]", url)] == []
    assert "not a log line" not in reasons(done)
    sitemaps.assert_schema_valid(project.www)


def test_the_vhost_log_of_redirects_publishes_nothing(tmp_path):
    site = {"SiteUrl": "http://www.varonathe.org", "Origin": "none"}
    _, done = build(tmp_path, "vhost-combined.log", exit_code=1, **site)
    assert "redirect" in done.stderr
    assert reasons(done)["not a log line"] == 1
