"""The checks behind `traffic-sitemap validate`."""

import gzip

import pytest

from emit.tools.validate import validate

XMLNS = 'xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"'


def url(loc="https://www.example.com/", more=""):
    return f"<url><loc>{loc}</loc>{more}</url>"


def urlset(*urls):
    return f"<urlset {XMLNS}>{''.join(urls)}</urlset>".encode()


def index(name):
    entry = f"<sitemap><loc>https://www.example.com/{name}</loc></sitemap>"
    return f"<sitemapindex {XMLNS}>{entry}</sitemapindex>".encode()


FULL = "<lastmod>2025-01-31</lastmod><changefreq>daily</changefreq><priority>0.5</priority>"
GOOD = {
    "every element": urlset(url(more=FULL)),
    "an extension": urlset(url(more='<i:image xmlns:i="urn:image"><i:loc>x</i:loc></i:image>')),
    "gzip": gzip.compress(urlset(url())),
}
BAD = {
    "not well-formed": urlset(url("https://www.example.com/a&b")),
    "no entries": urlset(),
    "not a sitemap": b"<urlset/>",
    "has no <loc>": urlset("<url/>"),
    "not an absolute URL": urlset(url("/relative")),
    "percent-encoded": urlset(url("https://www.example.com/café")),
    "2,047": urlset(url("https://www.example.com/" + "x" * 2024)),
    "listed twice": urlset(url(), url()),
    "like the first": urlset(url(), url("https://other.example/")),
    "not a date": urlset(url(more="<lastmod>2025-02-30</lastmod>")),
    "0.0 to 1.0": urlset(url(more="<priority>31</priority>")),
    "not one of": urlset(url(more="<changefreq>often</changefreq>")),
    "50,000": urlset(*(url(f"https://www.example.com/{n}") for n in range(50_001))),
    "declares an XML entity": b'<!DOCTYPE urlset [<!ENTITY a "b">]>' + urlset(url()),
    "damaged gzip": gzip.compress(urlset(url()))[:-12],
    "not beside it": index("missing.xml"),
    "inside an index": index("sitemap.xml"),
}


def problems(folder, content):
    (folder / "sitemap.xml").write_bytes(content)
    return [problem for checked in validate(folder / "sitemap.xml") for problem in checked.problems]


@pytest.mark.parametrize("name", GOOD)
def test_a_good_sitemap_has_no_problems(tmp_path, name):
    assert problems(tmp_path, GOOD[name]) == []


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_sitemap_gets_one_problem_that_names_the_fault(tmp_path, fault):
    (problem,) = problems(tmp_path, BAD[fault])
    assert fault in problem.removeprefix(str(tmp_path))


def index_of(folder, names, files):
    for name in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(urlset(url()))
    entries = (f"<sitemap><loc>https://www.example.com/{name}</loc></sitemap>" for name in names)
    return f"<sitemapindex {XMLNS}>{''.join(entries)}</sitemapindex>".encode()


@pytest.mark.parametrize("base", ["", "project/"])
def test_parts_of_one_name_are_found_in_their_own_folders(tmp_path, base):
    files = ["en/sitemap.xml", "fr/sitemap.xml"]
    assert problems(tmp_path, index_of(tmp_path, [base + name for name in files], files)) == []
    found = [checked.path for checked in validate(tmp_path / "sitemap.xml")]
    assert found[1:] == [tmp_path / name for name in files]


@pytest.mark.parametrize(
    ("names", "files", "absent"),
    [
        (["en/sitemap.xml"], [], 1),
        (["en/posts.xml", "fr/posts.xml"], ["posts.xml"], 2),
        (["maps/posts.xml"], ["posts.xml"], 0),
        (["%2E%2E/outside.xml"], ["../outside.xml"], 1),
        (["x" * 300], [], 1),
    ],
)
def test_no_other_file_stands_in_for_an_absent_part(tmp_path, names, files, absent):
    (folder := tmp_path / "www").mkdir()
    found = problems(folder, index_of(folder, names, files))
    assert ["not beside it" in problem for problem in found] == [True] * absent
