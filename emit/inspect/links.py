"""Reduces a page's links to the evidence that other URLs are public. Pure."""

from collections.abc import Iterable
from hashlib import md5
from typing import NamedTuple

from emit.decide.ids import family_of, family_of_url, is_random
from emit.decide.proof import LINK_HASH_DIGITS
from emit.inspect.locate import Locator
from logpipe.memo import Memo
from logpipe.reasons import Reason
from logpipe.rules.actions import names_action
from logpipe.rules.content import Kind
from logpipe.rules.query import join_url, split_pairs
from logpipe.rules.site import SiteRules

_MAX_ID_LINKS_CHARS = 400_000


class _LinkEvidence(NamedTuple):
    hashes: tuple[str, ...] = ()
    proves: tuple[str, ...] = ()


class LinkReader:
    def __init__(self, rules: SiteRules, locator: Locator) -> None:
        self._rules, self._locator = rules, locator
        self._read = Memo(self._read_link)  # Most links are on many pages.

    def read(self, url: str, hrefs: Iterable[str], base: str | None) -> tuple[str | None, str]:
        """Return a record's `link_hashes` and `id_links`, each separated by spaces.

        `link_hashes` covers all links to other pages but the home page. `id_links` has the families
        that the page links to, and each linked URL that has a random part.
        """
        targets = {self._locator.resolve(href, url, base) for href in hrefs}
        targets -= {url, self._rules.site.base_path}
        links = [self._read[one] for one in targets if one and not isinstance(one, Reason)]
        hashes = " ".join(sorted({digest for link in links for digest in link.hashes}))
        proves = " ".join(sorted({text for link in links for text in link.proves}))
        if len(proves) > _MAX_ID_LINKS_CHARS:
            proves = proves[:_MAX_ID_LINKS_CHARS].rpartition(" ")[0]
        return hashes or None, proves

    def _read_link(self, target: str) -> _LinkEvidence:
        rules = self._rules
        cleaned = rules.clean(target, Kind.PAGE, is_known=True)
        if isinstance(cleaned, Reason):
            return _LinkEvidence()
        url = cleaned[0]
        path, _, query = url.partition("?")
        forms = {url}
        # Extra parameters such as ?from=menu lead to the same page, unless they name an action.
        if not names_action(query):
            with_ids = [pair for pair in split_pairs(query) if family_of(f"/?{pair}")]
            forms |= {rules.page_of(url), join_url(path, with_ids)}
        if not cleaned[1]:  # A canonical is listed with its parameters in their own order.
            forms.add(target)
        families = {form: family for form in forms if (family := family_of_url(rules, form))}
        randoms = (form for form, family in families.items() if is_random(family))
        spelled = (form.lower() if rules.ignore_case else form for form in forms)
        digests = (md5(form.rstrip("/").encode(), usedforsecurity=False) for form in spelled)
        hashes = tuple(digest.hexdigest()[:LINK_HASH_DIGITS] for digest in digests)
        return _LinkEvidence(hashes, (*families.values(), *randoms))
