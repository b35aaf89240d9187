"""A visitor: a browser's headers, cookies, redirects and forms, on one loopback site."""

import httpx
import lxml.html

AGENT = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"
TIMEOUT_SEC = 120


class Browser(httpx.Client):
    def __init__(self, url, *, gzip=True):
        super().__init__(
            base_url=url,
            headers={
                "User-Agent": AGENT,
                "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
                "Accept-Encoding": "gzip" if gzip else "identity",
                "Connection": "close",  # An idle connection would hold one of Apache's processes.
            },
            follow_redirects=True,
            timeout=TIMEOUT_SEC,
            trust_env=False,
            verify=False,  # There is no TLS here, and loading the certificates is slow.
            event_hooks={"request": [self._stay_on_site]},
        )

    def read(self, target) -> str:
        """The text of a page that must answer 200."""
        return succeeded(self.get(target)).text

    def submit(self, target, form_xpath, fields) -> httpx.Response:
        """Open a page, and post one of its forms with `fields` filled in."""
        page = succeeded(self.get(target))
        forms = lxml.html.fromstring(page.text).xpath(form_xpath)
        assert forms, f"{target} has no form {form_xpath}:\n{page.text}"
        action = page.url.join(forms[0].get("action", ""))
        return succeeded(self.post(action, data=dict(forms[0].form_values()) | fields))

    def _stay_on_site(self, request) -> None:
        assert request.url.netloc == self.base_url.netloc, f"{request.url} is not on this site"


def succeeded(response) -> httpx.Response:
    assert response.status_code == 200, f"{response.url}: {response}\n{response.text[:3000]}"
    return response
