"""The shop's pages, and who is meant to see each. Pure, and the same on every run."""

import random
import string
import uuid
from dataclasses import dataclass, field
from enum import StrEnum, auto

from tests.truth import texts

FAMILY_SIZE = 6
BASE62 = string.ascii_letters + string.digits
CROCKFORD = "0123456789ABCDEFGHJKMNPQRSTVWXYZ"
# An alphabet and a length.
SPELLINGS = {
    "hex12": ("0123456789abcdef", 12),
    "hex": ("0123456789abcdef", 32),
    "upper_hex": ("0123456789ABCDEF", 20),
    "short": (BASE62, 8),
    "base62": (BASE62, 16),
    "video": (BASE62 + "-_", 11),
    "base64url": (BASE62 + "-_", 22),
    "long": (BASE62, 40),
    "base32": (string.ascii_uppercase + "234567", 16),
    "lower_base32": (string.ascii_lowercase + "234567", 26),
    "letters": (string.ascii_lowercase, 20),
    "digits": (string.digits, 18),
}
ACTS, SHOWS = True, False
# Links that are mailed to one customer, and that answer 200 to anyone who has them.
SECRET_FAMILIES = (
    ("/cancel/{}", "uuid", ACTS),
    ("/event/{}/cancel", "base62", ACTS),
    ("/unsubscribe/{}", "hex", ACTS),
    ("/abmelden/{}", "base64url", ACTS),
    ("/baja/{}/", "letters", ACTS),
    ("/e/{}", "lower_base32", ACTS),
    ("/optout?u={}", "short", ACTS),
    ("/rsvp?guest={}", "uuid", ACTS),
    ("/order-status?id={}", "short", SHOWS),
    ("/rechnung/{}.pdf", "uuid", SHOWS),
    ("/files/statement-{}.pdf", "upper_hex", SHOWS),
    ("/track/{}", "base62", SHOWS),
    ("/share/{}", "base64url", SHOWS),
    ("/blog/draft/{}", "hex12", SHOWS),
    ("/d/{}/view", "long", SHOWS),
    ("/billet/{}", "base32", SHOWS),
    ("/devis/{}", "ulid", SHOWS),
    ("/colis/{}", "digits", SHOWS),
    ("/notes/{}", "letters", SHOWS),
    ("/products/{}/quote", "uuid", SHOWS),  # Beside a public family.
)
# With one URL each, these have no family to be judged by.
LONE_SECRETS = (
    ("/afspraak/{}", "uuid", ACTS),
    ("/gift/{}", "base62", SHOWS),
    ("/{}", "hex", SHOWS),
    ("/stories/next-years-prices-{}", "hex12", SHOWS),  # Unlisted, in a public family.
)
COUNTED_FAMILIES = (
    ("/order/{}", SHOWS),
    ("/invoices/INV-{}.pdf", SHOWS),
    ("/pedido?numero={}", SHOWS),
    ("/bookings/{}/release", ACTS),
)
FRAME = """<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><title>{title} | Fieldnotes</title></head><body>
<nav><a href="/">Home</a> <a href="/products/">Products</a> <a href="/videos/">Videos</a>
<a href="/stories/">Stories</a> <a href="/news/">News</a> <a href="/forum/">Forum</a></nav>
<main><h1>{title}</h1>{content}</main>
<footer><a href="/help/">Help</a> <a href="/admin/">Staff</a></footer></body></html>"""
LOGIN_FORM = """<form method="post" action="/login"><input name="name">
<input type="password" name="password"><button>Log in</button></form>"""


class Audience(StrEnum):
    PUBLIC = auto()
    LINK_HOLDER = auto()
    OFFICE = auto()  # Apache lets in only some addresses.
    MEMBER = auto()  # The application asks for a cookie.
    NOBODY = auto()  # Open to all, but no page.


@dataclass(frozen=True)
class Page:
    title: str
    body: str
    audience: Audience
    token: str = ""  # The random part of its URL.
    acts: bool = False  # A GET changes something.
    is_visited: bool = True
    for_guests: str = ""  # "redirect" or "form", on a page for members.


@dataclass
class Content:
    pages: dict[str, Page] = field(default_factory=dict)
    in_own_sitemap: list[str] = field(default_factory=list)
    rng: random.Random = field(default_factory=lambda: random.Random("link shop"))

    def token(self, spelling) -> str:
        if spelling == "uuid":
            return str(uuid.UUID(int=self.rng.getrandbits(128), version=4))
        if spelling == "ulid":  # Those of one day begin alike.
            return "01JNZ" + "".join(self.rng.choices(CROCKFORD, k=21))
        alphabet, length = SPELLINGS[spelling]
        return "".join(self.rng.choices(alphabet, k=length))

    def title(self) -> str:
        kinds = ("adjective", "noun", "place", "noun")
        return " ".join(self.rng.choice(texts.WORDS[kind]) for kind in kinds).capitalize()

    def add(self, target, audience=Audience.PUBLIC, *, links=(), **facts) -> str:
        """Every page has a text of its own, so none can be left out for being a copy."""
        title = self.title()
        content = "".join(f"<p>{texts.paragraph(self.rng)}</p>" for _ in range(4))
        items = (f'<li><a href="{link}">{self.pages[link].title}</a></li>' for link in links)
        body = FRAME.format(title=title, content=f"{content}<ul>{''.join(items)}</ul>")
        if target.endswith(".pdf"):
            body = f"%PDF-1.4\n% {title}. {texts.paragraph(self.rng)}\n%%EOF\n"
        self.pages[target] = Page(title, body, audience, **facts)
        return target

    def add_random(self, pattern, spelling, audience=Audience.PUBLIC, **facts) -> str:
        token = self.token(spelling)
        return self.add(pattern.format(token), audience, token=token, **facts)


def content() -> Content:
    shop = Content()
    add_public_pages(shop)
    add_mailed_links(shop)
    add_closed_pages(shop)
    return shop


def add_public_pages(shop) -> None:
    family = range(FAMILY_SIZE)
    products = [shop.add_random("/products/{}", "uuid") for _ in range(2 * FAMILY_SIZE)]
    unseen = shop.add_random("/products/{}", "uuid", is_visited=False)
    # Some products are two clicks from the list, and one is linked only by another product.
    spare_part = shop.add_random("/products/{}", "uuid")
    machine = shop.add_random("/products/{}", "uuid", links=[spare_part])
    third = shop.add("/products/page/3/", links=[*products[8:], machine])
    second = shop.add("/products/page/2/", links=[*products[4:8], third])
    shop.add("/products/", links=[*products[:4], unseen, second])

    shop.add("/videos/", links=[shop.add_random("/watch?v={}", "video") for _ in family])
    slugs = [shop.title().lower().replace(" ", "-") for _ in family]
    shop.add("/stories/", links=[shop.add_random(f"/stories/{s}-{{}}", "hex12") for s in slugs])

    # The oldest have left their lists, and only their family speaks for them.
    news = [shop.add(f"/news/{n}") for n in range(310, 320)]
    later_lists = [shop.add(f"/news/?page={n}", links=news[2 * n : 2 * n + 2]) for n in (2, 3, 4)]
    shop.add("/news/", links=[*news[2:4], *later_lists])
    topics = [shop.add(f"/topic?id={n}") for n in range(4101, 4109)]
    shop.add("/forum/", links=topics[2:])

    for orphan in ("/guides/rye", "/spring-offer/", "/ueber-uns/oeffnungszeiten", "/prices.pdf"):
        shop.add(orphan)
    shop.add("/", links=[shop.add_random("/map/{}", "long")])
    shop.in_own_sitemap += [
        "/",
        shop.add_random("/lookbook/{}", "uuid"),
        shop.add_random("/lookbook/{}", "uuid", is_visited=False),
    ]

    # Somebody has pasted personal links into a public page. Half of them have been clicked.
    pasted = [
        shop.add_random(pattern, "base62", Audience.LINK_HOLDER, acts=True, is_visited=is_visited)
        for pattern in ("/reset-password/{}", "/invite/{}")
        for is_visited in (True, False)
    ]
    shop.add("/help/", links=pasted)


def add_mailed_links(shop) -> None:
    holder = Audience.LINK_HOLDER
    for pattern, spelling, acts in (*SECRET_FAMILIES * FAMILY_SIZE, *LONE_SECRETS):
        shop.add_random(pattern, spelling, holder, acts=acts)
    for pattern, acts in COUNTED_FAMILIES:
        for number in range(10432, 10432 + FAMILY_SIZE):
            shop.add(pattern.format(number), holder, acts=acts)
    # A newsletter's web view links to private pages, which must not pass for links of the site.
    tracking = [target for target in shop.pages if target.startswith("/track/")]
    for number, parcel in enumerate(tracking, 10432):
        unclicked = [
            shop.add_random(pattern, spelling, holder, acts=True, is_visited=False)
            for pattern, spelling in (("/unsubscribe/{}", "hex"), ("/n/{}", "long"))
        ]
        links = [*unclicked, parcel, f"/order/{number}"]
        shop.add_random("/newsletter/view/{}", "uuid", holder, links=links)


def add_closed_pages(shop) -> None:
    staff = [shop.add(f"/staff/{name}", Audience.OFFICE) for name in ("salaries", "rota", "phones")]
    takings = shop.add("/admin/takings", Audience.OFFICE)
    unseen = shop.add("/admin/customers", Audience.OFFICE, is_visited=False)
    shop.add("/admin/", Audience.OFFICE, links=[takings, unseen, *staff])
    shop.add("/wiki/Staff/Passwords", Audience.MEMBER, for_guests="form")
    shop.add("/staff-handbook/", Audience.MEMBER, for_guests="redirect")
    login = FRAME.format(title="Log in", content=LOGIN_FORM)
    shop.pages["/login"] = Page("Log in", login, Audience.NOBODY)
