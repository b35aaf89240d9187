"""Evidence beats a word: a URL that the site itself links to is fetched, whatever it is called."""

from emit.core.reasons import reasons_with
from emit.core.workspace import Relation, Workspace
from emit.pages.sources.named import SourceKind, named_by
from logpipe.reasons import Reason, Trait

# Every page links to the cart. So by such a link alone, a page must have a fair amount of text.
_MIN_PROSE_CHARS = 200
_MIN_TEMPLATE_PAGES, _TEMPLATE_SHARE = 3, 0.2
_PROVEN_BY_FETCHING = f"('{Reason.TOKEN}', '{Reason.ASSET}', '{Reason.FEED}', '{Reason.API}')"


def find_vouched(work: Workspace, inspected: Relation) -> Relation:
    """Return (url, is_unstored, is_cited) for the links of public pages that a guess excludes.

    `is_cited` says that a page's own content has the link, and not only the template.
    """
    is_public = "finding IS NULL AND by_origin AND same_as IS NULL AND likeness IS NULL"
    pages = f"(SELECT count(*) FROM {inspected} WHERE {is_public})"
    return work.table(
        "vouched",
        f"""SELECT link[3:] AS url, bool_or(link[2] = 'u') AS is_unstored, bool_or(link[1] = 'c')
            AND count(*) < greatest({_MIN_TEMPLATE_PAGES}, {_TEMPLATE_SHARE} * {pages}) AS is_cited
        FROM (SELECT unnest(string_split(vouches, ' ')) AS link FROM {inspected} WHERE {is_public})
        GROUP BY 1""",
    )


def lift_guesses(
    work: Workspace, ruled: Relation, vouched: Relation, inspected: Relation
) -> Relation:
    """Return `ruled` without the guesses that a link has answered."""
    if not work.count(vouched):
        return ruled
    lifted = work.table(
        "lifted",
        f"""SELECT url FROM {vouched} JOIN {ruled} USING (url) LEFT JOIN {inspected} USING (url)
        WHERE rule IN {reasons_with(Trait.GUESS)} AND (rule IN {_PROVEN_BY_FETCHING}
            OR prose IS NULL OR prose >= if(is_cited, 1, {_MIN_PROSE_CHARS}))""",
    )
    rule = f"if(url IN (FROM {lifted}), NULL, rule)"
    return work.view("ruled", f"SELECT url, page, {rule} AS rule FROM {ruled}")


def unstored_as_traffic(work: Workspace, inspected: Relation, traffic: Relation) -> Relation | None:
    """Return the linked URLs whose visits the consumer discards, so that only a link finds them."""
    found = work.table(
        "linked",
        f"""SELECT url, {named_by(SourceKind.LINK, "false")} AS named_by
        FROM {find_vouched(work, inspected)} ANTI JOIN {traffic} USING (url) WHERE is_unstored""",
    )
    return found if work.count(found) else None
