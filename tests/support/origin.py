"""A scripted web server on loopback, which records what it is asked.

with Origin({"/": page("Home"), "/old": redirect("/")}) as origin:
    project = Project(tmp_path, Origin=origin.url, InspectionsPerSecond=0)
"""

import threading
import time
from contextlib import suppress
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from tests.support.stalling import Stall

PROBE = "traffic-sitemap-no-such-page"
_OWN_FILES = ("/robots.txt", "/sitemap.xml")


class Request(NamedTuple):
    method: str
    target: str
    headers: Message
    at: float  # time.monotonic()


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: dict[str, str]


def reply(status=200, body=b"", **headers) -> Reply:
    """`content_type="a/b"` is the header Content-Type. A header given as None is left out."""
    named = {name.replace("_", "-").title(): text for name, text in headers.items() if text}
    return Reply(status, body.encode() if isinstance(body, str) else body, named)


def html(text, *, head="", canonical=None) -> str:
    link = f'<link rel="canonical" href="{canonical}">' if canonical else ""
    return f"<!doctype html><head><title>Site</title>{head}{link}</head><main>{text}</main>"


def page(text, *, head="", canonical=None, **headers) -> Reply:
    body = html(text, head=head, canonical=canonical)
    return reply(200, body, **{"content_type": "text/html; charset=utf-8", **headers})


def redirect(location, status=301) -> Reply:
    return reply(status, location=location)


class Origin:
    """`pages` maps a request target to a Reply or a Stall, or to a function that returns one.

    Anything else gets `fallback`, which is the same kind of thing. Both may be changed at any time.
    A 200 whose ETag or Last-Modified the request names becomes a 304. Status 0 hangs up.
    """

    def __init__(self, pages=(), *, fallback=None, tls=None):
        """`tls` is a server's ssl.SSLContext."""
        self.pages = dict(pages)
        self.fallback = fallback or reply(404)
        self.requests: list[Request] = []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.origin = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.stop()

    def stop(self) -> None:
        """From now on, connections are refused."""
        self._server.shutdown()
        self._server.server_close()

    def asked(self) -> list[str]:
        """The targets in order of arrival, without the site's own files and made-up URLs."""
        targets = (request.target for request in self.requests)
        return [one for one in targets if not one.endswith(_OWN_FILES) and not one.endswith(PROBE)]

    def answer(self, request) -> Reply:
        self.requests.append(request)
        scripted = self.pages.get(request.target, self.fallback)
        answer = scripted(request) if callable(scripted) else scripted
        if isinstance(answer, Stall):
            return answer
        if "If-None-Match" in request.headers:
            is_same = answer.headers.get("Etag") in request.headers["If-None-Match"].split(", ")
        else:
            is_same = answer.headers.get("Last-Modified", 0) == request.headers["If-Modified-Since"]
        return Reply(304, b"", answer.headers) if answer.status == 200 and is_same else answer


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):  # The client hangs up on a body past its cap.
            super().handle()

    def do_GET(self):
        # self.path has a leading "//" reduced to one slash.
        request = Request(self.command, self.requestline.split()[1], self.headers, time.monotonic())
        answer = self.server.origin.answer(request)
        if isinstance(answer, Stall):
            self.close_connection = True
            answer.send(self.wfile.write)
            return
        status, body, headers = answer
        if not status:
            self.close_connection = True
            return
        self.send_response_only(status)
        for name, text in {"Content-Length": str(len(body)), **headers}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_POST = do_GET

    def log_message(self, *args):
        pass
