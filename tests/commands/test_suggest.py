"""What `suggest` proposes, and that its lines do what it says once they are pasted."""

import re
from itertools import combinations, count, permutations, product
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support import in_process, needs
from tests.support.logs import line
from tests.support.origin import Origin, page, reply
from tests.support.project import Project

COLOURS = ("red", "blue", "green", "small", "large", "wool", "silk")


def run(project, *arguments, exit_code=0):
    done = in_process.run(project.config, *arguments)
    assert done.exit_code == exit_code, done.output
    return done


def build(project, targets):
    run(project, "build", project.log(map(line, targets)), "--now", "latest")


def suggest(project) -> tuple[str, str]:
    """The texts for normalization.txt and disallow.txt."""
    _, normalization, disallow = re.split(r"(?m)^# ===.*$", run(project, "suggest").stdout)
    return normalization, disallow


def rules(text) -> list[str]:
    return [one for one in text.splitlines() if one and not one.startswith("#")]


def paste(project, normalization, disallow):
    """The pasted lines must remove as many URLs as they claim, and not be proposed again."""
    before = len(project.paths())
    (project.folder / "disallow.txt").write_text(disallow)
    run(project, "emit", "--now", "latest", "--force")
    claimed = sum(map(int, re.findall(r"Removes (\d+) listed", disallow)))
    assert before - len(project.paths()) == claimed
    (project.folder / "normalization.txt").write_text(normalization)
    run(project, "emit", "--now", "latest", "--force")
    assert [rules(text) for text in suggest(project)] == [[], []]


def test_the_shops_images_and_filters_are_found(tmp_path):
    project = Project(tmp_path)
    run(project, "build", needs.shared("data/logs/shop-nginx.log"), "--now", "latest")
    normalization, disallow = suggest(project)
    assert {"Disallow: /image/", "Disallow: /filter/"} <= {*rules(disallow)}
    assert any(rule.startswith("Disallow: /m/filter/") for rule in rules(disallow))
    assert "The built-in rules leave out" in disallow
    products = [path for path in project.paths() if "/product/" in path]
    paste(project, normalization, disallow)
    assert [path for path in project.paths() if "/product/" in path] == products


@pytest.mark.parametrize("name", ["blog-combined.log", "wordpress-combined.log"])
def test_no_page_of_an_ordinary_site_is_proposed_for_removal(tmp_path, name):
    project = Project(tmp_path)
    run(project, "build", needs.shared(f"data/logs/{name}"), "--now", "latest")
    assert not re.search("Removes [1-9]", suggest(project)[1])


def test_each_kind_of_space_is_found_and_its_lookalikes_are_not(tmp_path):
    spaces = [
        *(f"/shop/{','.join(chosen)}" for chosen in combinations(COLOURS, 3)),
        *(f"/wear/{'/'.join(chosen)}" for chosen in permutations(COLOURS[:5], 3)),
        *(f"/help/{'more/' * depth}" for depth in range(3, 9)),
        *(f"/events/{year}-{month:02}" for year in range(2024, 2040) for month in (1, 7)),
        *(f"/media/{number}/640x480" for number in range(12)),
    ]
    pages = [
        "/",
        *(f"/atlas/Town{town},_State{state}" for town in range(6) for state in range(5)),
        *(f"/shop/item-{number}" for number in range(30)),
        *(f"/wiki/Town{number},_State{number % 3}" for number in range(30)),
        *(f"/docs/{v}/{lang}/{n}" for v, lang, n in product("abc", ("en", "de"), COLOURS)),
        *(f"/news/{year}/{month:02}/" for year in range(2010, 2025) for month in (1, 7)),
    ]
    project = Project(tmp_path)
    build(project, [*spaces, *pages])
    paste(project, *suggest(project))
    assert sorted(project.paths()) == sorted(pages)


def test_parameters_in_many_combinations_are_found(tmp_path):
    project = Project(tmp_path)
    (tmp_path / "normalization.txt").write_text("/find *\n")
    chosen = [*combinations(COLOURS, 3), ("red",)]
    build(project, [f"/find?{'&'.join(f'{name}=1' for name in names)}" for names in chosen])
    assert rules(suggest(project)[1]) == ["Disallow: /find?*&*&"]


def test_the_counts_heed_an_allow_line_and_nothing_is_edited(tmp_path):
    project = Project(tmp_path)
    (tmp_path / "disallow.txt").write_text("Allow: /media/7/\n")
    build(project, [f"/media/{number}/640x480" for number in range(12)])
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert "Removes 11 listed URLs" in suggest(project)[1]
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def variants_of_five():
    """No two differ in only one parameter."""
    return [
        f"/show?a={n % 2}&b={n % 5}&c={n % 7}&d={n}&k={n % 3}" for n in range(12) for _ in range(2)
    ]


def one_at_a_time():
    return ["/show", *(f"/show?{name}={value}" for name in "abcdk" for value in range(3))]


@pytest.mark.parametrize("visited", [variants_of_five(), one_at_a_time()])
def test_the_one_significant_parameter_among_five_is_found(tmp_path, visited):
    def answer(request):
        url = urlsplit(request.target)
        chosen = parse_qs(url.query).get("k", ["0"])[0]
        return page(f"Article {COLOURS[int(chosen)]}") if url.path == "/show" else reply(404)

    with Origin(fallback=answer) as origin:
        project = Project(tmp_path, Origin=origin.url, InspectionsPerSecond=0)
        build(project, [*visited, "/show?k=1&private=1"])
        (tmp_path / "disallow.txt").write_text("Disallow: /*private\n")
        origin.requests.clear()
        normalization, disallow = suggest(project)
        assert not origin.requests
        assert rules(normalization) == []
        assert re.findall(r"(\w) in /show is kept", normalization) == ["k"]
    assert {"/show?k=1", "/show?k=2"} <= {*project.paths()}
    assert rules(disallow) == []


def test_neither_a_restless_page_nor_a_parameter_that_the_canonical_drops_gets_a_line(tmp_path):
    serial = count()

    def answer(request):
        path = urlsplit(request.target).path
        if path == "/list":
            return page(f"Sorted as in {request.target}", canonical="/list")
        return page("word " * next(serial) + "end") if path == "/luck" else reply(404)

    with Origin(fallback=answer) as origin:
        project = Project(tmp_path, Origin=origin.url, InspectionsPerSecond=0)
        build(project, [f"{path}?id={n}" for path in ("/list", "/luck") for n in range(4)])
        normalization, _ = suggest(project)
    assert rules(normalization) == []
    assert "the canonicals leave it out" in normalization
    assert "changes with every request" in normalization


def test_without_an_origin_a_parameter_is_only_a_marked_guess(tmp_path):
    project = Project(tmp_path)
    build(project, [f"/read.php?nr={n}&sort={n}" for n in range(4) for _ in range(2)])
    normalization, disallow = suggest(project)
    assert rules(normalization) == ["/read.php nr"]
    assert "GUESS" in normalization
    paste(project, normalization, disallow)
    assert project.paths() == [f"/read.php?nr={n}" for n in range(4)]


def test_without_a_generation_it_says_how_to_get_one(tmp_path):
    project = Project(tmp_path)
    run(project, "ingest", project.log([line("/")]))
    assert "traffic-sitemap build LOG" in run(project, "suggest", exit_code=1).stderr
