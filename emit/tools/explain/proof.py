"""Puts into words what shows that a URL is public."""

from emit.decide.ids import is_random
from emit.decide.proof import Proof
from emit.tools.explain.inspections import Row
from logpipe.settings.schema import Site

_PROOF_TEXTS = {
    Proof.ALLOW: "an Allow line in disallow.txt",
    Proof.SOURCE: "a source names it",
    Proof.SITEMAP: "the site's own sitemap names it",
    Proof.NO_LINKS: "none is needed, since the site has no links that can be read",
}


def describe_proof(site: Site, row: Row, *, is_overruled: bool) -> str | None:
    """Describe the proof that a URL is public, or why it has none.

    `is_overruled` says that the URL is listed although a built-in word would exclude it.
    """
    family, proof = row["id_family"], row["proof"]
    if family is None and not proof:
        if is_overruled:
            return "a source or the site's own sitemap names it"
        if row["reason"]:
            return None
        how = "a source names it" if row["named_by"] else "it was visited"
        return f"{how}, and its URL does not look private"
    what = "it" if is_random(family) else f"a URL like {family}"
    if proof == Proof.LINK:
        return f"{row['linked_from'] or 'a public page'} links to {what}"
    if proof == Proof.CRAWLS:
        return f"search engines crawl URLs like {family}"
    if proof:
        return str(_PROOF_TEXTS.get(proof, proof))
    if row["reason"] is None:
        return "none yet. It stays listed while the site's links are being read"
    if row["may_act"]:
        return "none. It has an id and names an action, so only the owner's word would count"
    if not site.origin:
        return f"none. Links are not read without an origin, and engines crawl too few of {family}"
    return f"none. No public page that was read links to {what}"
