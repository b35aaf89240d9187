"""The HTTP client: its deadline, its cap, its connections and its proxies."""

import socket
import threading
from contextlib import closing

import httpx
import pytest

from emit.http import ConnectFailed, Deadline, HttpClient, ResponseTimedOut, call_service
from tests.support.origin import Origin, redirect, reply


def call(url, method="GET", seconds=30, max_bytes=100, **options):
    return call_service(method, url, {}, deadline=Deadline(seconds), max_bytes=max_bytes, **options)


def get(client, url) -> bytes:
    with client.open("GET", httpx.URL(url), {}, deadline=Deadline(30), max_bytes=100) as response:
        return response.read()


def test_the_deadline_covers_the_name_lookup(monkeypatch):
    released = threading.Event()
    monkeypatch.setattr(socket, "getaddrinfo", lambda *args, **kwargs: released.wait(10) and [])
    with pytest.raises(ConnectFailed, match=r"no complete answer in 0\.1 seconds"):
        call("http://localhost/", seconds=0.1)
    released.set()


@pytest.mark.parametrize(
    ("scheme", "size", "error"), [("https", 0, ConnectFailed), ("http", 2**25, ResponseTimedOut)]
)
def test_the_deadline_covers_the_handshake_and_the_sending(scheme, size, error):
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        url = f"{scheme}://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(error, match="no complete answer"):
            call(url, "POST", seconds=0.5, body=bytes(size))


def test_a_hosts_next_address_is_tried_if_the_first_refuses(monkeypatch):
    look_up = socket.getaddrinfo

    def two_addresses(host, *args, **kwargs):
        hosts = ["127.0.0.2", "127.0.0.1"] if host == "two.test" else [host]
        return [found for one in hosts for found in look_up(one, *args, **kwargs)]

    monkeypatch.setattr(socket, "getaddrinfo", two_addresses)
    with Origin(fallback=reply(200, "Text")) as server:
        assert call(server.url.replace("127.0.0.1", "two.test")).read() == b"Text"


@pytest.mark.parametrize(("connection", "connections"), [(None, 1), ("close", 3)])
def test_connections_are_kept_alive_and_a_name_is_looked_up_once(
    monkeypatch, connection, connections
):
    look_up, hosts, threads = socket.getaddrinfo, [], set()
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda *args, **kw: hosts.append(args[0]) or look_up(*args, **kw)
    )

    def answer(_request):
        threads.add(threading.current_thread())  # The server has one for each connection.
        return reply(200, "Text", connection=connection, set_cookie="a=b")

    with Origin(fallback=answer) as server, closing(HttpClient()) as client:
        url = server.url.replace("127.0.0.1", "localhost")
        assert [get(client, url) for _ in range(3)] == [b"Text"] * 3
    assert (len(threads), hosts.count("localhost")) == (connections, 1)
    assert not any("Cookie" in request.headers for request in server.requests)


def test_a_body_is_cut_at_the_cap():
    with Origin(fallback=reply(200, bytes(2**20))) as server:
        assert len(call(server.url, max_bytes=100_000).read()) == 100_000


def test_redirects_are_followed_only_as_far_as_asked():
    with Origin({"/a": redirect("b"), "/b": redirect("/c"), "/c": reply(200)}) as server:
        statuses = [call(f"{server.url}/a", max_redirects=count).status for count in range(3)]
    assert statuses == [301, 301, 200]


def test_only_a_call_to_a_service_uses_the_environments_proxy(monkeypatch):
    with Origin(fallback=reply(200, "Proxy")) as proxy, Origin(fallback=reply(200, "Own")) as own:
        monkeypatch.setenv("http_proxy", proxy.url.replace("http://", "me:hunter2@"))
        assert call(own.url).read() == b"Proxy"
        assert proxy.requests[0].headers["Proxy-Authorization"] == "Basic bWU6aHVudGVyMg=="
        with closing(HttpClient()) as client:
            assert get(client, own.url) == b"Own"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert call(own.url).read() == b"Own"
