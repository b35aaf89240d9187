"""One site's rules for a URL: those that discard it unstored, and those that keep it unlisted."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

from logpipe.files import read_typed_file
from logpipe.reasons import Reason, Trait
from logpipe.rules.actions import names_action
from logpipe.rules.applications import is_tool
from logpipe.rules.content import Kind, is_asset, is_document
from logpipe.rules.paths import excluded_by_path, is_certain
from logpipe.rules.patterns import PriorityRule, parse_includes, parse_priorities
from logpipe.rules.query import ParameterRule, QueryRules, join_url, parse_normalization
from logpipe.rules.robots import DisallowFile, RobotsRules, cached_rules, parse_disallow
from logpipe.rules.secrets import HASHED, secret_in_path, with_token_hashed
from logpipe.settings.schema import Site
from logpipe.spelling import is_malformed, simplify_path, spell_escapes, spell_path

MAX_LOC_CHARS = 2047
# Cleaning can shorten a request, but one this long is not worth the time.
_MAX_TARGET_CHARS = 4096


class SiteRules:
    def __init__(
        self,
        site: Site,
        parameters: tuple[ParameterRule, ...] = (),
        disallow: DisallowFile | None = None,
        robots_texts: Mapping[str, str] | None = None,
        *,
        ignore_case: bool = False,
        includes: str = "",
        priorities: tuple[PriorityRule, ...] = (),
    ) -> None:
        disallow = disallow or DisallowFile()
        self.site = site
        self.ignore_case = ignore_case
        self.query = QueryRules(parameters)
        self.robots = {
            source: cached_rules(text, ignore_case=ignore_case)
            for source, text in (robots_texts or {}).items()
        }
        self._disallow_text = disallow.text
        self.allowances = disallow.allowances
        self.is_allowed = RobotsRules(disallow.allowances, ignore_case=ignore_case).blocks
        lines = disallow.allowances.splitlines()
        actions = lines[:1] + [line for line in lines[1:] if names_action(line.partition(":")[2])]
        self._allows_action = RobotsRules("\n".join(actions), ignore_case=ignore_case).blocks
        self.includes = RobotsRules(includes, ignore_case=ignore_case)
        self.priorities = priorities
        # These two are learned.
        self.action_folders: tuple[str, ...] = ()
        self.has_numbered_files = False
        self.has_allowances = bool(disallow.allowances)
        self.max_chars = MAX_LOC_CHARS - len(str(site.url))

    @cached_property
    def disallow(self) -> RobotsRules:
        """Parsed on first use, since the consumer needs only the Allow lines."""
        return cached_rules(self._disallow_text, is_ours=True, ignore_case=self.ignore_case)

    def clean(
        self, target: str, kind: str = Kind.UNKNOWN, *, is_known: bool = False
    ) -> tuple[str, bool] | Reason:
        """The URL to store and whether anything was removed from it, or why it is discarded.

        A URL that the site itself publishes `is_known`: no guess by its path discards it.
        """
        if len(target) > _MAX_TARGET_CHARS:
            return Reason.TOO_LONG
        sent_path, _, query = target.partition("#")[0].partition("?")
        spelled = spell_path(sent_path)
        url = path = self.site.with_home_slash(simplify_path(spelled))
        reason = Reason.ASSET if is_asset(path, kind) else secret_in_path(self.own_part(path))
        if reason and is_known and Trait.GUESS in reason.traits:
            reason = None
        if reason and not self.is_allowed(f"{path}?{query}" if query else path):
            return reason
        # Some servers write an odd byte as #22, and what follows may be the rest of the query.
        rest = "&" in target and spell_escapes(target.partition("#")[2])
        if rest and isinstance(hidden := self.query.clean(path, rest), Reason):
            return hidden
        trimmed = path != spelled or "#" in target or target.endswith("?")
        if query:
            query = spell_escapes(query)
            pairs = self.query.clean(path, query)
            if isinstance(pairs, Reason):
                return pairs
            url = join_url(path, pairs)
            trimmed = trimmed or len(pairs) <= query.strip("&").count("&")
        if len(url) > self.max_chars:
            return Reason.TOO_LONG
        return Reason.MALFORMED if is_malformed(url) else (url, trimmed)

    def clean_visit(self, target: str, kind: str = Kind.UNKNOWN) -> tuple[str, bool] | Reason:
        """Like `clean`, but hash a token in the path if a link could prove that URL public."""
        cleaned = self.clean(target, kind)
        if cleaned is not Reason.TOKEN:
            return cleaned
        whole = self.clean(target, kind, is_known=True)
        if isinstance(whole, Reason) or not (hashed := self.hashed(whole[0])):
            return cleaned
        return hashed, whole[1]

    def hashed(self, url: str) -> str | None:
        """Return how the ring stores a visit to a URL with a token, or None if it does not."""
        own = self.own_part(url)
        if names_action(own) or not (hashed := with_token_hashed(own)):
            return None
        return self.site.base_path[:-1] + hashed

    def page_of(self, url: str) -> str:
        """A stored URL with only its significant parameters."""
        path, _, query = url.partition("?")
        return join_url(path, self.query.significant(path, query.split("&"))) if query else path

    def own_part(self, url: str) -> str:
        """What the built-in words are looked for in: the URL without the site's base path."""
        return self.site.path_within(url, ignore_case=self.ignore_case) or url

    def exclusion(self, url: str, kind: str = Kind.UNKNOWN) -> Reason | None:
        """Why this exact URL may not be published or fetched."""
        if self.site.path_within(url, ignore_case=self.ignore_case) is None:
            return Reason.OUTSIDE
        for robots in self.robots.values():
            if robots.blocks(url):
                return Reason.ROBOTS
        if self.disallow.blocks(url):
            return Reason.DISALLOW
        if self.includes.text and not self.includes.blocks(url):
            return Reason.NOT_INCLUDED
        reason = self._built_in(self.own_part(url), kind)
        return None if reason is None or (self.is_allowed(url) and HASHED not in url) else reason

    def is_proven_by_allow(self, url: str) -> bool:
        """A line for a whole folder does not prove the links in it that act."""
        is_allowed = self.is_allowed(url) and HASHED not in url
        return is_allowed and (not names_action(self.own_part(url)) or self._allows_action(url))

    def is_guess(self, url: str, kind: str = Kind.UNKNOWN) -> bool:
        """Whether the URL is excluded, but only for how it looks."""
        reason, path = self.exclusion(url, kind), self.own_part(url).partition("?")[0]
        if reason is None or Trait.GUESS not in reason.traits or is_certain(path):
            return False
        return "/." not in path and secret_in_path(path) is not Reason.EMAIL

    def _built_in(self, url: str, kind: str) -> Reason | None:
        path, _, query = url.partition("?")
        if HASHED in path:
            return Reason.TOKEN
        if is_asset(path, kind):
            return Reason.ASSET
        if kind == Kind.OTHER and not is_document(path, kind):
            return Reason.NOT_A_PAGE
        found = excluded_by_path(path, query, is_typed=bool(kind))
        if is_document(path, kind):
            if not self.site.include_pdf:
                return Reason.PDF
            # Uploaded documents live among the assets.
            if found and found[0] is Reason.ASSET:
                found = excluded_by_path(path.lower().replace(f"/{found[1]}/", "/"))
        if reason := found[0] if found else secret_in_path(path):
            return reason
        if (self.site.base_path[:-1] + path).startswith(self.action_folders):
            return Reason.ACTION
        return Reason.TOOL if is_tool(url, has_numbered_files=self.has_numbered_files) else None


def load_cleaning_rules(site: Site) -> SiteRules:
    """Enough for `clean`. The consumer has no memory to spare for the other files."""
    return load_rules(replace(site, include_file=None, priority_file=None))


def load_rules(
    site: Site, robots_texts: Mapping[str, str] | None = None, *, ignore_case: bool = False
) -> SiteRules:
    names, disallow = site.normalization_file, site.disallow_file
    include, ranks = site.include_file, site.priority_file
    return SiteRules(
        site,
        parse_normalization(read_typed_file(names), names) if names else (),
        parse_disallow(read_typed_file(disallow), disallow) if disallow else None,
        robots_texts,
        ignore_case=ignore_case,
        includes=parse_includes(read_typed_file(include), include, site) if include else "",
        priorities=parse_priorities(read_typed_file(ranks), ranks, site) if ranks else (),
    )
