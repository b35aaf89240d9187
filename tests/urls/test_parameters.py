"""A parameter that selects a page becomes significant by itself, and no other does."""

import pytest

from tests.support import in_process
from tests.support.articles import article, framed, links, parts
from tests.support.logs import DAY, NOON, SITE, line
from tests.support.model_site import prose
from tests.support.origin import reply
from tests.support.project import Project

NAMES = ["Amber", "Birch", "Cedar", "Dune", "Elm"]
ITEMS = [f"/item/{n}" for n in range(30)]


def shop(request):
    """Its parameters have names that no list knows, and its canonical repeats what was asked."""
    path, asked = parts(request)
    head = f'<link rel="canonical" href="{SITE}{request.target}">'
    if path == "/artikel":
        return article(asked["nr"], head=head) if asked.get("nr") in NAMES else reply(404)
    if path != "/liste":
        return reply(404)
    items = ITEMS[:: -1 if asked.get("folge") == "ab" else 1]
    items = items[NAMES.index(asked["farbe"]) :: 5] if asked.get("farbe") in NAMES else items
    if text := asked.get("suche"):
        return framed(f"Results for {text}", links(*ITEMS[len(text) :: 7]), head)
    start = 12 * int(asked["seite"]) if asked.get("seite", "").isdecimal() else 0
    return framed("All items", links(*items[start : start + 12]), head)


def test_only_what_selects_content_is_kept_and_explain_and_suggest_say_why(serve):
    pages = [f"/artikel?nr={name}" for name in NAMES] + ["/liste?seite=1", "/liste?seite=2"]
    others = [f"/liste?{name}={value}" for name in ("farbe", "suche") for value in NAMES]
    others += ["/liste?folge=ab", "/liste?folge=auf", "/artikel?nr=Elm&von=mail"]
    site = serve({"/": article("home", links("/liste?seite=1"))}, shop)
    site.generate(["/", "/liste", *pages, *others])
    assert site.paths() == sorted(["/", "/liste", *pages])

    def say(*words):
        return " ".join(in_process.run(site.config, *words).stdout.split())

    assert "kept by: learned (/artikel nr)" in say("explain", pages[0])
    assert "suche (learned: it shows whatever a visitor types)" in say("explain", others[5])
    assert all(one[:1] in "#" for one in in_process.run(site.config, "suggest").stdout.splitlines())
    site.generate(now=NOON + DAY)
    assert not any("no-such-page" in r.target for r in site.origin.requests if "liste" in r.target)


def test_the_owners_line_wins(serve):
    site = serve({"/": article("home", links("/liste?seite=1"))}, shop)
    (site.folder / "normalization.txt").write_text("/liste folge\n")
    site.generate(["/", "/liste", "/liste?seite=1", "/liste?seite=2", "/liste?folge=ab"])
    assert site.paths() == ["/", "/liste", "/liste?folge=ab"]


@pytest.mark.parametrize("when_empty", [reply(404), framed("Nothing", "")])
def test_a_search_with_no_form_and_a_wikis_parameter_publishes_no_visitors_text(serve, when_empty):
    def search(request):
        text = parts(request)[1].get("title", "")
        found = "".join(f"<p>{prose(name, 60)}</p>" for name in NAMES if name in text)
        return framed(f"Results for {text}", found) if found else when_empty

    site = serve({"/": article("home")}, search)
    site.generate(["/", *(f"/find?title={text}" for text in (*NAMES, "Elm+cheap+pills"))])
    assert [url for url in site.paths() if "?" in url] == []


@pytest.mark.parametrize("key", ["title", "lemma"])
def test_a_wiki_that_answers_any_title_has_only_its_articles_listed(serve, key):
    def wiki(request):
        path, asked = parts(request)
        title = asked.get(key, NAMES[0])
        missing = framed(title, f"<p>There is no article called {title} yet.</p>")
        return reply(404) if path != "/w" else article(title) if title in NAMES else missing

    site = serve({}, wiki)
    site.generate([f"/w?{key}={title}" for title in (*NAMES, "Cheap_pills")])
    assert site.paths() == [f"/w?{key}={name}" for name in NAMES]


def test_from_the_log_alone_a_known_script_has_its_pages_but_not_its_tools(tmp_path):
    pages = sorted(f"/doku.php?id={name}" for name in NAMES)
    pages += [f"/index.php?title={name}" for name in NAMES]
    tools = ["/index.php/Special:Contributions/192.0.2.1", "/index.php?title=Spezial%3ASuche"]
    project = Project(tmp_path)
    project.build(map(line, [*pages, *tools, f"{pages[0]}&do=backlink"]))
    assert project.paths() == pages


def test_from_the_log_alone_an_unknown_script_gets_a_warning_with_its_line(tmp_path):
    project = Project(tmp_path)
    visits = [*(f"/index.php?n=Main.{name}" for name in NAMES * 4), *["/index.php"] * 3]
    assert "add to normalization.txt: /index.php n" in project.build(map(line, visits)).stderr
    assert "/index.php n" in in_process.run(project.config, "doctor").stdout
    (tmp_path / "normalization.txt").write_text("/index.php n\n")
    assert not project.emit().stderr
    assert len(project.paths()) == 6


@pytest.mark.parametrize(
    ("folders", "listed"),
    [("view oops aendern", "view"), ("en de fr", "en de fr"), ("men women", "men women")],
)
def test_actions_on_the_same_names_are_left_out_but_translations_are_not(tmp_path, folders, listed):
    project = Project(tmp_path)
    project.build(line(f"/bin/{folder}/{name}") for folder in folders.split() for name in NAMES)
    assert project.paths() == sorted(f"/bin/{f}/{name}" for f in listed.split() for name in NAMES)
