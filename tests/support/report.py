"""A written report, read without a browser."""

import csv
import html
import json
import re

from tests.support.logs import HOST


class Report:
    def __init__(self, site, folder=None):
        self.folder = folder or site.data / "reports" / HOST
        self.page = self.folder / "report.html"
        self.text = self.page.read_text(encoding="utf-8")
        self.data = json.loads(re.search(r'id="data"[^>]*>(.*?)</script>', self.text)[1])
        self.lists = self.data["lists"]

    def rows(self, name) -> list[dict]:
        """The rows of a list that the page holds."""
        sheet = self.data["sheets"][self.lists[name]["sheet"]]
        names = [field["name"] for field in sheet["fields"]]
        return [dict(zip(names, sheet["rows"][n], strict=True)) for n in self.lists[name]["rows"]]

    def urls(self, name) -> list[str]:
        return [row["url"] for row in self.rows(name)]

    def totals(self, prefix) -> dict[str, int]:
        """The sizes of the lists whose ids begin so, unless empty."""
        sizes = {name: one["total"] for name, one in self.lists.items() if name.startswith(prefix)}
        return {name.removeprefix(prefix): size for name, size in sizes.items() if size}

    def section(self, name) -> str:
        inside = re.search(rf'<section id="{name}"[^>]*>(.*?)</section>', self.text, re.DOTALL)[1]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", "", inside)).split())

    def csv(self, name="urls.csv") -> list[dict]:
        return read_csv(self.folder / name)


def read_csv(path) -> list[dict]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))
