"""Keeps a spreadsheet from taking a CSV cell for a formula. Pure."""

import re

# A spreadsheet may split a line at semicolons, whatever the quotes say. Python, DuckDB and the
# report's script all read this pattern alike.
FORMULA_AFTER_SEMICOLON = r';([\s"]*[=+@-])'
_ESCAPED = r"%3B\1"
_FORMULA = re.compile(r"\s*[=+@-]")


def inert(text: str) -> str:
    """Return the text in a form that no spreadsheet takes for a formula."""
    text = re.sub(FORMULA_AFTER_SEMICOLON, _ESCAPED, text)
    return f"'{text}" if _FORMULA.match(text) else text


def inert_url_sql(url: str) -> str:
    """As `inert`, in SQL. A URL's own start is harmless."""
    escaped = f"regexp_replace({url}, '{FORMULA_AFTER_SEMICOLON}', '{_ESCAPED}', 'g')"
    return f"if(contains({url}, ';'), {escaped}, {url})"  # The test is much the quicker.
