"""Telling classic ping addresses and Search Console of the index."""

import json
from urllib.parse import parse_qs

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from google.auth import jwt

from tests.support.engines import TOKEN
from tests.support.logs import line
from tests.support.origin import Origin
from tests.support.stalling import STALLS

INDEX = "https%3A%2F%2Fwww.example.com%2Ftrafficbasedsspsitemap.xml"
ACCOUNT = "sitemaps@example.com"


@pytest.fixture(scope="module")
def private_key():
    return rsa.generate_private_key(65537, 2048)


@pytest.fixture
def key_file(site, engines, private_key, monkeypatch):
    monkeypatch.setattr(
        "emit.publish.notify.engines.SEARCH_CONSOLE_API", f"{engines.url}/webmasters/v3"
    )
    pem = private_key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    key = {
        "type": "service_account",
        "client_email": ACCOUNT,
        "private_key": pem.decode(),
        "token_uri": f"{engines.url}/token",
    }
    path = site.folder / "google.json"
    path.write_text(json.dumps(key), encoding="utf-8-sig")
    site.configure(SearchConsoleKeyFile=path.name, IndexNowEndpoint="none")
    return path


def test_a_dead_ping_address_costs_one_warning_and_the_sitemap_is_published(site, engines):
    engines.answers.append(410)
    done = site.build([line("/a")], PingUrls=f"{engines.url}/ping")
    assert site.paths() == ["/a"]
    (warning,) = done.stderr.splitlines()
    assert warning.startswith(f"Warning: {engines.url}/ping answered 410.")


def test_pings_name_the_index_after_a_change_and_at_most_every_ten_minutes(site, engines):
    addresses = ["/ping", "/ping?id=7", "/ping?siteMap="]
    site.configure(PingUrls=" ".join(engines.url + address for address in addresses))
    site.start("/a.html")
    assert [request.target for request in engines.requests] == [
        f"/ping?sitemap={INDEX}",
        f"/ping?id=7&sitemap={INDEX}",
        f"/ping?siteMap={INDEX}",
    ]
    site.edit("/a.html", after=599)
    assert len(engines.to("/ping")) == 3
    site.deliver()
    assert len(engines.to("/ping")) == 6
    site.generate(after=3600)
    assert len(engines.to("/ping")) == 6


def test_a_newly_named_address_is_told_without_waiting_for_a_change(site, engines):
    site.start("/a.html")
    site.configure(PingUrls=f"{engines.url}/ping")
    site.generate()
    assert len(engines.to("/ping")) == 1


def test_search_console_gets_the_index_with_a_token_for_the_service_account(
    site, engines, key_file, private_key
):
    site.start("/a.html")
    grant, submission = engines.requests
    public = private_key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    claims = jwt.decode(parse_qs(grant.body.decode())["assertion"][0], certs=public)
    assert claims["iss"] == ACCOUNT
    assert claims["scope"] == "https://www.googleapis.com/auth/webmasters"
    assert (submission.method, submission.body) == ("PUT", b"")
    assert submission.headers["authorization"] == f"Bearer {TOKEN}"
    owned = "https%3A%2F%2Fwww.example.com%2F"
    assert submission.target == f"/webmasters/v3/sites/{owned}/sitemaps/{INDEX}"

    site.configure(SearchConsoleProperty="sc-domain:example.com")
    site.write("/a.html", "Another text")
    site.generate(after=600)
    assert "/sites/sc-domain%3Aexample.com/sitemaps/" in engines.requests[-1].target
    assert not site.heard.warnings


@pytest.mark.parametrize("stall", STALLS.values(), ids=STALLS)
def test_a_token_that_never_arrives_is_a_warning(site, key_file, monkeypatch, stall):
    monkeypatch.setattr("emit.publish.notify.engines._REQUEST_SEC", 0.2)
    with Origin(fallback=stall) as slow:
        key_file.write_text(json.dumps(json.loads(key_file.read_bytes()) | {"token_uri": slow.url}))
        site.start("/a.html")
    assert "cannot be reached for a token (no complete answer in" in site.heard.warnings[0]


def test_each_search_console_failure_is_a_warning_with_its_own_remedy(site, engines, key_file):
    def warning():
        site.heard.warnings.clear()
        site.deliver(after=3600)
        (said,) = site.heard.warnings
        assert "PRIVATE" not in said
        return said

    good = key_file.read_bytes()
    key_file.unlink()
    site.start("/a.html")
    assert "google.json: No such file" in site.heard.warnings[0]
    for bad in (b"[]", good[:200], good.replace(b"MII", b"???")):
        key_file.write_bytes(bad)
        assert "is not a service account's JSON key" in warning()
    key_file.write_bytes(good)
    engines.answers.extend([400, 200, 403])
    assert "gave no token" in warning()
    assert "Add the service account's address to the property" in warning()
    site.deliver(after=3600)
    assert (engines.requests[-1].method, engines.requests[-1].status) == ("PUT", 200)
