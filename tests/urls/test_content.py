"""One of a set of copies is listed, and no page without content of its own."""

import calendar
import re

import pytest

from tests.support.articles import article, framed, links, parts
from tests.support.logs import DAY, NOON, SITE
from tests.support.origin import reply
from tests.support.project import Project

FORM = "<form method=post><label>Name <input></label><textarea></textarea></form>"


@pytest.mark.parametrize("echoes", [False, True])
def test_a_page_that_answers_to_any_suffix_is_listed_once(serve, echoes):
    def answer(request):
        head = f'<link rel="canonical" href="{SITE}{request.target}">' * echoes
        return article("page", head=head) if request.target.startswith("/page") else reply(404)

    site = serve({"/": article("home")}, answer)
    junk = ["/page/buy-cheap-pills", "/page&PHPSESSID=0a1b", "/page;s=x", "/page?pills=cheap"]
    site.generate(["/", "/page", *junk * 5])
    assert site.paths() == ["/", "/page"]


def test_copies_stay_one_through_an_edit_and_part_when_they_differ(serve):
    site = serve(dict.fromkeys(["/one", "/two"], article("first")) | {"/": article("home")})
    site.generate(["/", "/one", "/two", "/two"])
    assert site.paths() == ["/", "/two"]
    site.origin.pages |= dict.fromkeys(["/one", "/two"], article("second"))
    site.generate(["/one"] * 5, now=NOON + DAY)
    assert (site.paths(), site.paths("delta")) == (["/", "/two"], ["/two"])
    site.origin.pages["/one"] = article("third")
    site.generate(now=NOON + 2 * DAY)
    assert site.paths() == ["/", "/one", "/two"]


def test_a_render_time_hides_no_copy_and_a_years_figures_are_content(serve):
    pages = {f"/copy-{n}": article("a", f"<div>Made in 0.00{n}s</div>") for n in (1, 2)}
    years = {f"/league/{2020 + n}": framed("Table", f"<p>Elms {40 + n}</p>") for n in range(4)}
    site = serve(pages | years | {"/": article("home", links("/league/2023"))})
    site.generate([*pages, *years])
    assert site.paths() == ["/copy-1", *years]


def test_a_copy_takes_the_place_of_an_original_that_has_gone(serve):
    site = serve({"/old": article("a"), "/": article("home")})
    site.generate(["/", "/old"])
    site.origin.pages["/new"] = site.origin.pages.pop("/old")
    site.generate(["/new"], now=NOON + 60)
    assert site.paths() == ["/", "/new"]


def test_two_views_of_one_text_are_listed_once_but_two_products_with_it_are_not(serve):
    pages = {"/file/notes": article("a", "<div>As of today</div>"), "/blob/7": article("a")}
    pages |= {f"/shop/{n}": article("b", f"<div>£{n}.50</div>") for n in (4, 5)}
    site = serve(pages | {"/": article("home", links("/blob/7", "/shop/4"))})
    site.generate([*pages, "/file/notes"])
    assert site.paths() == ["/file/notes", "/shop/4", "/shop/5"]


def test_a_folder_that_shows_its_first_item_does_not_take_its_place(serve):
    pages = dict.fromkeys(["/bugs/", "/bugs/40d1", "/bugs/pills"], article("a", "<div>40d1</div>"))
    site = serve(pages)
    site.generate([*pages, "/bugs/40d1", *["/bugs/pills"] * 5])
    assert site.paths() == ["/bugs/40d1"]


def test_errors_that_answer_200_are_left_out_but_an_article_about_one_is_not(serve):
    pages = {f"/show?name={n}": article(n) for n in "abcd"}
    pages["/wiki/Bad_request"] = framed("Bad request", "<p>A status that blames the client.</p>")
    errors = {
        "/show": framed("Oops", "<p>Le nom manque.</p>"),
        "/blame": framed("400 Bad Request", "<p>There is no open check-out.</p>"),
    }
    site = serve(pages | errors)
    site.generate([*pages, *errors])
    assert site.paths() == sorted(pages)


def test_a_test_for_robots_that_differs_at_each_url_is_no_page(serve):
    ask = "<p>Please show that you are human.</p><pre>{}</pre>".format
    pages = {f"/{name}": framed("Check", ask("|_/ " * len(name))) for name in ("a", "bb", "ccc")}
    site = serve(pages | {"/": article("home")})
    site.generate(["/", *pages])
    assert site.paths() == ["/"]


def test_an_endless_calendar_costs_few_fetches_and_a_month_with_events_is_listed(serve):
    def answer(request):
        if not (found := re.fullmatch(r"/calendar/(\d+)/(\d+)", request.target)):
            return reply(404)
        year, month = map(int, found.groups())
        grid = calendar.HTMLCalendar().formatmonth(year, month)
        events = "<p>The spring fair opens in the town hall.</p>" * (year == 2025)
        return framed(f"{calendar.month_name[month]} {year}", grid + events)

    site = serve({"/": article("home")}, answer)
    months = [f"/calendar/{year}/{1 + year % 12}" for year in range(1900, 2191)]
    site.generate(["/", *months, "/calendar/2025/10"])
    assert site.paths() == ["/", "/calendar/2025/10"]
    assert len(site.origin.asked()) <= 30
    assert "like URLs that are no pages" in site.column("reason").values()


@pytest.mark.parametrize("repeats_product", [False, True])
def test_a_form_under_every_product_is_left_out_but_a_contact_form_is_not(serve, repeats_product):
    products = [f"/shop/item-{n}/" for n in range(30)]
    pages = {url: article(url) for url in products} | {"/contact": framed("Write to us", FORM)}
    for n, url in enumerate(products):
        alone = framed(f"Review item {n}", f"<p>Tell others about item {n}.</p>{FORM}")
        pages[f"{url}reviews/add/"] = article(url, FORM) if repeats_product else alone
    site = serve(pages)
    site.generate(pages)
    assert site.paths() == sorted(["/contact", *products])
    assert len(site.origin.asked()) < len(pages)


def test_empty_listings_and_soft_404s_are_left_out_until_they_have_content(serve):
    def answer(request):
        name = parts(request)[0].rpartition("/")[2].replace("-", " ")
        return framed("Sorry", f"<p>We found nothing about {name}.</p>")

    tags = {f"/tag/{n}": framed(n, "<p>There are no posts here yet.</p>") for n in "abcd"}
    site = serve(tags | {"/": article("home")}, answer)
    site.generate(["/", *tags, "/cheap-pills"])
    assert site.paths() == ["/"]
    site.origin.pages["/tag/a"] = article("a")
    site.generate(now=NOON + DAY)
    assert site.paths() == ["/", "/tag/a"]


@pytest.mark.parametrize("place", ["head", "more"])
def test_a_refresh_to_the_login_page_is_a_login_wall(serve, place):
    tag = '<meta http-equiv="refresh" content="1;url=/login">'
    site = serve({"/": article("home"), "/members": article("members", **{place: tag})})
    site.generate(["/", "/members"])
    assert site.column("reason")["/members"] == "login wall"


@pytest.mark.parametrize("answers_anything", [False, True])
def test_a_single_page_app_gets_a_warning_and_the_owners_list_wins(serve, answers_anything):
    shell = reply(200, '<title>App</title><div id="root"></div><script src="/a.js"></script>')
    routes = ["/", *(f"/route-{n}" for n in range(9))]
    site = serve(dict.fromkeys(routes, shell), shell if answers_anything else None)
    site.generate([*routes, "/junk"])
    assert site.paths() == ["/"]
    assert "single-page app" in site.warnings[0]
    (site.folder / "routes.txt").write_text("\n".join(routes))
    site.generate(now=NOON + 60, UrlList=site.folder / "routes.txt")
    assert (site.paths(), site.warnings) == (routes, [])


def test_a_folders_error_pages_and_proofs_of_ownership_are_no_pages(tmp_path):
    project = Project(tmp_path)
    (project.www / "errors").mkdir()
    for name in "a 404 500 google0123456789abcdef errors/404".split():  # noqa: SIM905
        (project.www / f"{name}.html").write_text(f"<p>About {name}")
    project.run("build", "--folder", project.www)
    assert project.paths() == ["/a.html", "/errors/404.html"]
