"""Pages in one frame, each with content of its own."""

from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.model_site import prose
from tests.support.origin import reply


def framed(title, body, head=""):
    text = f"""<!doctype html><html><head><title>{title} - Field Notes</title>{head}</head><body>
        <nav><a href="/cart">Cart</a> <a href="/api/">API</a></nav>
        <main><h1>{title}</h1>{body}</main><footer>Made with care.</footer></body></html>"""
    return reply(200, text, content_type="text/html; charset=utf-8")


def article(seed, more="", head=""):
    return framed(prose(seed, 3), f"<p>{prose(f'{seed} text', 60)}</p>{more}", head)


def links(*urls) -> str:
    return "<ul>" + "".join(f'<li><a href="{u}">{prose(u, 4)}</a></li>' for u in urls) + "</ul>"


def parts(request) -> tuple[str, dict[str, str]]:
    url = urlsplit(request.target)
    return unquote(url.path), dict(parse_qsl(url.query))
