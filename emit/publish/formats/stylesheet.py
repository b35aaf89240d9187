"""The CSS that makes the index and its parts readable in a browser."""

from emit.publish.formats import xml

# A selector without a prefix matches in every namespace, so none has to be declared.
_RULES = """
:root {
  color-scheme: light dark;
  --paper: #fff; --ink: #1c2128; --faint: #57606a; --rule: #d8dee4;
  display: block; max-width: 60rem; margin: 0 auto; padding: 1.5rem 1rem;
  background: var(--paper); color: var(--ink);
  font: 15px/1.5 system-ui, sans-serif; overflow-wrap: anywhere;
}
@media (prefers-color-scheme: dark) {
  :root { --paper: #14181d; --ink: #e6edf3; --faint: #9ba6b2; --rule: #30363d; }
}
:root::before { display: block; margin-bottom: 1rem; font-size: 1.6em; font-weight: 600; }
urlset::before { content: "Sitemap"; }
sitemapindex::before { content: "Sitemap index"; }

:root > * { display: block; padding: .5em 0; border-top: 1px solid var(--rule); }
:root > * > * { display: block; color: var(--faint); font-size: .87em; }
:root > * > loc { color: var(--ink); font-size: 1em; user-select: all; }
:root > * > :is(lastmod, changefreq, priority), :root > * > * * {
  display: inline-block; margin-right: 1.5em;
}
:root > * > * ::before, :root > * > ::before { font-weight: 600; }

lastmod::before { content: "Modified "; }
changefreq::before { content: "Changes "; }
priority::before { content: "Priority "; }
image::before { content: "Image "; }
video::before { content: "Video "; }
news::before { content: "News "; }
title::before { content: "Title "; }
description::before { content: "Description "; }
thumbnail_loc::before { content: "Thumbnail "; }
content_loc::before { content: "File "; }
player_loc::before { content: "Player "; }
duration::before { content: "Seconds "; }
language::before { content: "Language "; }
publication_date::before { content: "Published "; }
link::before { content: "Alternate " attr(hreflang) " "; }
link::after { content: attr(href); }
"""
CSS = f"/* {xml.MARK} */{_RULES}".encode()
