"""Gives visits whose token the ring holds only as a hash to the URL that the site links to."""

from emit.core.columns import TRAFFIC
from emit.core.workspace import Relation, Workspace
from emit.traffic.merge import merge_traffic
from logpipe.rules.secrets import HASHED
from logpipe.rules.site import SiteRules


def with_known_tokens(
    work: Workspace, rules: SiteRules, traffic: Relation, inspected: Relation, own_sitemap: Relation
) -> Relation | None:
    """Return the traffic with those URLs spelled out, or None if no hash meets a known URL."""
    hashes = work.table("hashes", f"SELECT url FROM {traffic} WHERE contains(url, '{HASHED}')")
    if not work.count(hashes):
        return None
    candidates = work.stream(f"""SELECT DISTINCT link FROM (
            SELECT unnest(string_split(id_links, ' ')) AS link FROM {inspected}
            WHERE finding IS NULL
            UNION ALL FROM {own_sitemap}
            UNION ALL SELECT url FROM {traffic} WHERE named_by IS NOT NULL
        ) SEMI JOIN (
            SELECT DISTINCT split_part(url, '{HASHED}', 1) || '/' AS folder FROM {hashes}
            ORDER BY folder LIMIT 1000
        ) ON starts_with(link, folder)""")
    pairs = ((rules.hashed(link), link) for (link,) in candidates)
    known = work.load(
        "known", "url VARCHAR, link VARCHAR", (f"{url}\t{link}\n" for url, link in pairs if url)
    )
    if not work.count(known, f"url IN (FROM {hashes})"):
        return None
    spelled = f"""SELECT coalesce(link, url) AS url, {TRAFFIC.names} FROM {traffic}
        LEFT JOIN (SELECT url, min(link) AS link FROM {known} GROUP BY url) USING (url)"""
    return merge_traffic(work, [work.view("spelled", spelled)], ignore_case=rules.ignore_case)
