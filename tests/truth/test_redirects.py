"""The redirects that `suggest` prints for a real wiki's renamed pages work in Apache and nginx."""

import httpx
import pytest

from tests.support.project import Project
from tests.truth.apps import base
from tests.truth.apps.dokuwiki import DokuWiki, target_of
from tests.truth.servers import NginxServer


@pytest.fixture(scope="module")
def renamed(tmp_path_factory):
    """Yield the wiki, its project, and each old URL's new one. One page is deleted outright."""
    with DokuWiki() as wiki:
        base.add_php_line(wiki.wwwroot / "conf/local.php", "$conf['send404'] = 1;")
        wiki.start()
        folder = tmp_path_factory.mktemp("wiki")
        (folder / "normalization.txt").write_text(wiki.rules)
        site = Project(folder, SiteUrl=wiki.url, InspectionsPerSecond=0)

        def visit_and_build(*targets):
            for target in targets:
                wiki.visit(target)
            site.run("build", wiki.server.combined_log)

        def file_of(target):
            name = target.partition("=")[2].replace(":", "/")
            return wiki.server.root / f"dokuwiki/pages/{name}.txt"

        same, retitled, deleted, *others = list(wiki.articles)[:10]
        visit_and_build(wiki.home, same, retitled, deleted, *others)
        moves = {same: target_of("elsewhere"), retitled: target_of("new-name")}
        for old, new in moves.items():
            file_of(old).rename(file_of(new))
        text = file_of(moves[retitled]).read_text()
        file_of(moves[retitled]).write_text(text.replace(wiki.articles[retitled].title, "New", 1))
        file_of(deleted).unlink()
        visit_and_build(*moves, deleted, *moves.values())
        yield wiki, site, moves, deleted


def check(url, renamed):
    wiki, _, moves, deleted = renamed
    with httpx.Client(base_url=url, trust_env=False) as client:
        for old, new in moves.items():
            for spelled in (old, old.replace(":", "%3a")):
                answer = client.get(spelled)
                assert (answer.status_code, answer.headers["location"]) == (301, wiki.url + new)
            assert wiki.articles[old].paragraphs[0] in wiki.visit(new).text
        assert client.get(deleted).status_code == 404
        assert client.get(wiki.home).status_code == 200


def test_each_redirect_leads_to_the_right_page_in_nginx_and_in_apache(renamed):
    wiki, site, _, _ = renamed
    with NginxServer() as nginx:
        nginx.directives.append(site.run("suggest", "--redirects", "nginx").stdout)
        nginx.proxy_to(wiki.server.port)
        nginx.start()
        check(nginx.url(), renamed)
    lines = site.run("suggest", "--redirects", "apache").stdout
    wiki.server.directives += ["RewriteOptions InheritDownBefore", lines]
    wiki.server.reload()
    check(wiki.url, renamed)
