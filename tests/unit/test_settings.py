"""config.ini, and what conf/ and the docs say about it."""

import re
from dataclasses import MISSING, fields

import pytest

from logpipe.errors import UsageError
from logpipe.formats.template import TAGGED
from logpipe.rules.site import load_rules
from logpipe.settings.load import load_settings
from logpipe.settings.schema import Settings, Site
from logpipe.settings.sources import Options
from tests.support.logs import SITE
from tests.support.needs import CHECKOUT

FIELDS = {f.metadata["name"]: f for f in (*fields(Site), *fields(Settings)) if f.metadata}
# The original plugin's settings: the default, and another value.
ORIGINAL = {
    "wwwroot": (None, "www"),
    "wwwhost": (None, "pages"),
    "PublishSitemap": (1, 0),
    "WriteToRobots": (0, 1),
    "PingSearchEngines": (0, 1),
    "gzip": (1, 0),
    "Decompress": (1, 0),
    "HelpSSP": (0, 1),
    "MaxSnapshotFileMB": (4096, 100),
    "MaxMemoryCacheMB": (32, 64),
    "MergeCacheMemoryMB": (512, 1024),
    "DiskMinFreeMB": (512, 10),
    "SitemapGenerationPeriodHours": (24, 0.5),
    "VisitTimeoutSec": (2_592_000, 60),
}


def load(folder, text, **options):
    (folder / "config.ini").write_text(text, "utf-8")
    return load_settings(Options(folder / "config.ini", **options))


def value(settings, name):
    field = FIELDS[name].name
    return getattr(settings if hasattr(settings, field) else settings.sites[0], field)


def assert_true_defaults(shown):
    assert set(shown) == set(FIELDS)
    for name, field in FIELDS.items():
        if field.default not in (MISSING, None, ()):
            assert field.metadata["parse"](shown[name]) == field.default, name


@pytest.mark.parametrize("name", ORIGINAL)
def test_each_original_setting_has_its_default_and_is_read_in_any_case(tmp_path, name):
    default, other = ORIGINAL[name]
    assert value(load(tmp_path, f"SiteUrl={SITE}\n{name}=\n"), name) == default
    settings = load(tmp_path, f"SiteUrl={SITE}\n{name.upper()} = {other}\n")
    assert value(settings, name) == (tmp_path / other if isinstance(other, str) else other)
    assert settings.warnings == ()


def test_sites_inherit_defaults_and_the_command_line_wins(tmp_path):
    text = f"\ufeff[DEFAULT]\nMinVisits=2\n[a]\nSiteUrl={SITE}\n[b]\nSiteUrl=http://b.example\n"
    text += "MinVisits=3\n"
    assert [site.min_visits for site in load(tmp_path, text).sites] == [2, 3]
    (site,) = load(tmp_path, text, site="http://b.example", assignments=["minvisits=4"]).sites
    assert (site.key, site.min_visits) == ("b.example", 4)


@pytest.mark.parametrize(
    "mistake",
    [
        "VisitTimeoutSec=-1",
        "gzip=maybe",
        "MaxUrlsPerSitemap=50001",
        "MaxSitemapMB=nan",
        "MaxMemoryCacheMB=8",
        "SitemapName=../outside",
        "Aliases=*.example.com",
        "LogFormat=%h %t",
        "SiteUrl=http://again.example",
        "just words",
        "[unclosed",
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(tmp_path, mistake):
    with pytest.raises(UsageError, match=r"config\.ini:4: "):
        load(tmp_path, f"# a comment\nSiteUrl={SITE}\n\n{mistake}\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("wwwroot=www", "no SiteUrl"),
        ("SiteUrl=www.example.com", "not a URL"),
        (f"SiteUrl={SITE}/blog?page=1", "more than a scheme"),
        (f"SiteUrl={SITE}/blog/index.html", f"a page, not a folder. Write {SITE}/blog/"),
        (f"SiteUrl={SITE}/a%00b/", "not a usable path"),
        (f"SiteUrl={SITE}/blog\nOrigin=http://127.0.0.1/blog", "more than a scheme"),
        (f"[a]\nSiteUrl={SITE}/a\n[b]\nSiteUrl={SITE}/b", "its own config.ini and DataDir"),
        (f"SiteUrl={SITE}\nwwwroot=www\nDataDir=other/../www/data", "inside wwwroot"),
        (f"[a]\nSiteUrl={SITE}\n[b]\nSiteUrl=http://b.example\nAliases={SITE}", "claim the host"),
        (f"[a]\nSiteUrl={SITE}\n[b]\nSiteUrl=http://b.example\nDataDir=b", "differs between"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, text, expected):
    with pytest.raises(UsageError, match=expected):
        load(tmp_path, text)


def test_conf_shows_every_setting_with_its_true_default():
    text = (CHECKOUT / "conf" / "config.ini").read_text("utf-8")
    assert_true_defaults(dict(re.findall(r"^#?(\w+)=(.*)$", text, re.MULTILINE)))


def test_the_docs_show_every_setting_with_its_true_default():
    text = (CHECKOUT / "docs" / "reference" / "settings.md").read_text("utf-8")
    rows = re.findall(r"^\| (?!Name )(\w+) \| ?(.*?) \|", text, re.MULTILINE)
    assert_true_defaults(dict(rows))


def test_the_files_in_conf_load_as_they_are():
    settings = load_settings(Options(CHECKOUT / "conf" / "config.ini"))
    assert settings.warnings == ()
    assert load_rules(settings.sites[0]).exclusion("/drafts/a") is None


def test_apache_conf_logs_the_format_that_we_read():
    text = (CHECKOUT / "conf" / "apache.conf").read_text("utf-8")
    assert re.findall(r'^LogFormat "(.*)" sitemap$', text, re.MULTILINE) == [TAGGED]
