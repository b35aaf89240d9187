"""What `explain` says of the proof that a URL is public, or of the proof that it lacks."""

from emit.decide.ids import is_random
from emit.decide.proof import Proof
from emit.tools.explain.inspections import Row
from logpipe.reasons import Reason
from logpipe.rules.secrets import HASHED
from logpipe.settings.schema import Site

_LACKS = (Reason.NEEDS_LINK, Reason.NEEDS_FAMILY_LINK, Reason.MAY_ACT)
_TEXTS = {
    Proof.ALLOW: "an Allow line in disallow.txt",
    Proof.SOURCE: "a source names it",
    Proof.SITEMAP: "the site's own sitemap names it",
    Proof.NO_LINKS: "none is needed, since the site has no links that can be read",
}


def describe_proof(site: Site, row: Row, *, is_overruled: bool) -> str | None:
    """`is_overruled` says that the URL is listed although a built-in word would exclude it."""
    family, proof = row["id_family"], row["proof"]
    if family is None:
        if is_overruled:
            return "a source or the site's own sitemap names it"
        if row["reason"]:
            return None
        how = "a source names it" if row["named_by"] else "it was visited"
        return f"{how}, and it has no {'id' if site.origin else 'random part'} that needs more"
    what = "it" if is_random(family) else f"a URL like {family}"
    if proof == Proof.LINK:
        return f"{row['linked_from'] or 'a public page'} links to {what}"
    if proof == Proof.CRAWLS:
        return f"search engines crawl URLs like {family}"
    if proof:
        return str(_TEXTS.get(proof, proof))
    if row["reason"] is None:
        return "none yet. It stays listed while the site's links are being read"
    if row["may_act"]:
        return "none. It has an id and names an action, so only the owner's word would count"
    if not site.origin:
        return f"none. Links are not read without an origin, and engines crawl too few of {family}"
    return f"none. No public page that was read links to {what}"


def line_to_list(row: Row, url: str) -> str | None:
    """Return the remedy for a URL that lacks proof, with the exact line."""
    if row["reason"] not in _LACKS:
        return None
    # The line is exact, since a broader one could open private URLs beside this.
    again = ", which takes effect at its next visit," if HASHED in row["url"] else ""
    return f"{Reason(row['reason']).remedy} The line{again} is: Allow: {url}$"
