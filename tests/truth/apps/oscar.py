"""django-oscar under gunicorn, behind Apache's proxy. It sends no ETag and no Last-Modified."""

import json
import os
import socket
import subprocess
from pathlib import Path
from typing import ClassVar

import pytest

from tests.support.apache import PATIENCE_SEC
from tests.truth import texts
from tests.truth.apps import base

PROJECT = Path(__file__).with_name("oscar_shop")
# An environment of its own, so that Django's dependencies never mix with the product's.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
PYTHON = CACHE / "traffic-sitemap-ci" / "oscar" / "bin" / "python"
EMAIL = "editor@example.com"
PROXY = """
    ProxyPreserveHost On
    ProxyPassMatch ^/(trafficbasedsspsitemap|robots.txt|static/|media/) !
    ProxyPass / http://{host}:{port}/ disablereuse=On
"""


def description(article) -> str:
    return "".join(f"<p>{paragraph}</p>" for paragraph in article.paragraphs)


def fields_of(article) -> dict:
    return {
        "title": article.title,
        "description": description(article),
        "price": str(article.price),
        "topic": article.topic,
    }


class Oscar(base.Application):
    home = "/catalogue/"
    modules = ("proxy", "proxy_http")
    aliases: ClassVar = {"/": home}
    new_skin_mark = "plain-sheet"
    site_changes = (*base.Application.site_changes, base.SiteChange.STOCK)

    def pages(self):
        return sorted([self.home, *self._task("pages")])

    def private(self):
        return [self._hidden, "/dashboard/", "/accounts/profile/", "/accounts/orders/"]

    def others(self):
        return [
            *(f"{target}reviews/add/" for target in list(self.articles)[:3]),
            *("/", "/basket/", "/accounts/login/", "/password-reset/", "/search/?q=lantern"),
            *(f"{self.home}?sort_by=title-asc", "/catalogue/nothing-here_999/"),
        ]

    def _install(self, articles):
        if not PYTHON.exists():
            pytest.skip(f"needs {PYTHON}, with the packages of {PROJECT / 'requirements.txt'}")
        self._folder = self.apache.root / "oscar"
        (self._folder / "media").mkdir(parents=True)
        self._environment = {
            "DJANGO_SETTINGS_MODULE": "settings",
            "SHOP_FOLDER": str(self._folder),
            "SHOP_SECRET": self.password,
            "HOME": str(self._folder),
        }
        self._appearance = {}
        self._set(shop_name=base.NAME, skin="oscar/layout.html")
        hidden = fields_of(articles[0]) | {"title": "Next year's model", "is_public": False}
        given = {
            "email": EMAIL,
            "password": self.password,
            "categories": {topic: texts.paragraph(self.rng) for topic in texts.TOPICS},
            "products": [*map(fields_of, articles), hidden],
        }
        *made, (self._hidden, _, _) = self._task("install", given)
        self._ids = {target: number for target, number, _ in made}
        self._categories = {target: category for target, _, category in made}
        proxy = PROXY.format(host=base.HOST, port=self._start_gunicorn())
        self.wwwroot = self.apache.add_host(base.HOST, directives=proxy)
        return list(self._ids)

    def _start_gunicorn(self) -> int:
        # It inherits a socket that listens already, so early requests wait instead of failing.
        with (
            socket.create_server((base.HOST, 0)) as listener,
            (self.apache.root / "error.log").open("ab") as errors,
        ):
            options = [f"--bind=fd://{listener.fileno()}", "--threads=3", "--log-level=warning"]
            server = subprocess.Popen(
                [PYTHON, "-m", "gunicorn", *options, "django.core.wsgi:get_wsgi_application()"],
                cwd=PROJECT,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stderr=errors,
                pass_fds=[listener.fileno()],
            )
            self.resources.callback(server.wait, 2 * PATIENCE_SEC)
            self.resources.callback(server.terminate)
            return listener.getsockname()[1]

    def _task(self, name, given=None):
        command = [PYTHON, PROJECT / "tasks.py", name]
        return json.loads(base.run_script(command, env=self._environment, input=json.dumps(given)))

    def _listings_showing(self, target):
        return [self.home, self._categories[target]]

    def _log_in(self, browser):
        fields = {"login-username": EMAIL, "login-password": self.password, "login_submit": "1"}
        browser.submit("/accounts/login/", "//form[@id='login_form']", fields)

    def _save_as_editor(self, target):
        article = self.articles[target]
        fields = {"description": description(article), "stockrecords-0-price": str(article.price)}
        form = f"/dashboard/catalogue/products/{self._ids[target]}/"
        self.editor.submit(form, "//form[@id='create_update_product_form']", fields)

    def _save_by_script(self, targets):
        self._task("set_prices", {self._ids[t]: str(self.articles[t].price) for t in targets})

    def _change_sidebar(self):
        links = list(zip(self.articles, base.SIDEBAR_LINKS, strict=False))
        self._set(sidebar={"heading": base.SIDEBAR_HEADING, "links": links})

    def _show_notice(self):
        self._set(notice=base.NOTICE)

    def _change_skin(self):
        self._set(skin="plain.html")

    def _rename(self):
        self._set(shop_name=base.NEW_NAME)

    def change_site(self, kind):
        if kind is not base.SiteChange.STOCK:
            return super().change_site(kind)
        # Two products in three sell a few. None sells out, which would be news.
        sold = {n: self.rng.randint(1, 3) for n in self._ids.values() if n % 3}
        return self._task("sell", sold)

    def _set(self, **choices) -> None:
        self._appearance |= choices
        draft = self._folder / "appearance.draft"
        draft.write_text(json.dumps(self._appearance))
        draft.replace(draft.with_suffix(".json"))
