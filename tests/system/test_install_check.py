"""The check that ends an installation, against a real Apache that also stands in for IIS."""

import pytest

from emit.tools.doctor.end_to_end import main
from logpipe.ring.reader import read_rows
from tests.support.apache import Apache

RULES = {
    "plain.test": "",
    "denied.test": "<Location />\nOrder allow,deny\n</Location>",
    "routed.test": "Redirect 404 /",
    "core.test": "Redirect 404 /",
    "renamed.test": "UseCanonicalName On",
}


@pytest.fixture(scope="module")
def apache():
    with Apache(modules=["access_compat"]) as apache:
        for name, rules in RULES.items():
            apache.add_host(name, directives=rules, aliases=[f"www.{name}"])
        (apache.root / "www/core.test/web.config").write_text("<aspNetCore />")
        apache.pipe_logs(write_config(apache, "piped.ini", *RULES))
        apache.start()
        yield apache


def write_config(apache, file, *names, data="data"):
    text = f"DataDir={apache.root / data}\nDiskMinFreeMB=0\nOrigin={apache.url()}\n"
    for number, name in enumerate(names):
        text += f"[{name}]\nSiteUrl={apache.url(f'www.{name}')}\nAliases=W3SVC{number}\n"
        text += f"wwwroot={apache.root}/www/{name}\n"
    (apache.root / file).write_text(text)
    return apache.root / file


def check(apache, *names, wait_sec=20, **options):
    config = write_config(apache, "checked.ini", *names, **options)
    return main(str(config), str(apache.root / "bridge.log"), wait_sec)


def test_a_site_with_no_visits_passes_and_gains_neither_a_file_nor_a_url(apache, capsys):
    assert check(apache, "plain.test") == 0
    assert "A test file was served correctly" in capsys.readouterr().out
    assert not any((apache.root / "www/plain.test").iterdir())
    assert not any(row.status for row in read_rows(apache.root / "data/ring", print))


def test_each_site_that_is_not_served_gets_its_remedy(apache, capsys):
    assert check(apache, "denied.test", "routed.test", "core.test") == 1
    said = capsys.readouterr().out
    assert "answers 403" in said and "anonymous authentication" in said
    assert '<rule name="trafficbasedsspsitemap" stopProcessing="true">' in said
    assert f"set wwwroot={apache.root}/www/core.test/wwwroot" in said


def test_a_request_that_never_reaches_the_ring_fails_with_the_consumers_words(apache, capsys):
    (apache.root / "bridge.log").write_text("the trace has ended.\n")
    assert check(apache, "plain.test", data="unfed", wait_sec=0.3) == 1
    said = capsys.readouterr().out
    assert "was not counted from the log" in said and "says: the trace has ended." in said


def test_a_site_that_is_logged_under_another_name_is_told_that_name(apache, capsys):
    assert check(apache, "renamed.test", wait_sec=3) == 1
    assert "logged for renamed.test" in capsys.readouterr().out
