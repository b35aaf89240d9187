"""Flags win over the environment, and the environment over the file."""

import pytest

from logpipe.errors import UsageError
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support.logs import SITE

TWO_SITES = f"[a]\nSiteUrl={SITE}\nMinVisits=2\n[b]\nSiteUrl=https://b.example\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(config=None, assignments=(), **variables):
        if config:
            (tmp_path / "config.ini").write_text(config)
        for name, text in variables.items():
            monkeypatch.setenv(f"TRAFFIC_SITEMAP_{name}", text)
        return load_settings(Options(assignments=assignments))

    return load


def test_each_source_wins_over_the_one_before(load):
    assert [site.min_visits for site in load(TWO_SITES).sites] == [2, 1]
    assert [site.min_visits for site in load(MINVISITS=" 3\r").sites] == [3, 3]
    assert [site.min_visits for site in load(assignments=["MinVisits=4"]).sites] == [4, 4]


def test_the_site_url_replaces_a_files_only_one_and_picks_among_several(load):
    (site,) = load("SiteUrl=https://old.example\nMinVisits=5\n", SITEURL=SITE).sites
    assert (str(site.url), site.min_visits) == (SITE, 5)
    assert [site.min_visits for site in load(TWO_SITES).sites] == [2]


def test_a_variable_can_name_the_file(load, tmp_path):
    (tmp_path / "other.ini").write_text(TWO_SITES)
    assert len(load(CONFIG="other.ini").sites) == 2


def test_only_an_unknown_name_gets_a_warning(load):
    others = {"FTP_PASSWORD": "x", "SERVICE_HOST": "x", "PORT_80_TCP": "x"}
    (warning,) = load(SITEURL=SITE, MIN_VISITS="2", **others).warnings
    assert warning.startswith("TRAFFIC_SITEMAP_MIN_VISITS:") and "MinVisits" in warning


def test_a_bad_value_names_its_variable(load):
    with pytest.raises(UsageError, match="TRAFFIC_SITEMAP_MINVISITS: MinVisits is 'many'"):
        load(SITEURL=SITE, MINVISITS="many")
