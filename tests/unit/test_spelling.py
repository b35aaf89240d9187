"""One spelling per URL."""

import re
from urllib.parse import unquote_to_bytes

from hypothesis import example, given, settings
from hypothesis import strategies as st

from logpipe.spelling import simplify_path, spell_escapes, spell_path

FRAGMENTS = [*"/.%;()aF2 \\\xe9\0", "..", "%2e", "%2f", "%25", "%41", "%c3", ";sid=1", "/(S(a))"]
PIECES = st.sampled_from(FRAGMENTS) | st.characters(max_codepoint=255, exclude_characters="?")
PATHS = st.lists(PIECES, max_size=12).map(lambda pieces: "/" + "".join(pieces))


@settings(max_examples=300)
@given(PATHS)
@example("//(S(a));sid=1/")
def test_spelling_is_idempotent_and_yields_url_characters(path):
    spelled = simplify_path(spell_path(path))
    assert re.fullmatch(r"/(?:[A-Za-z0-9._~!$&'()*+,;=:@/-]|%[0-9A-F]{2})*", spelled)
    assert simplify_path(spell_path(spelled)) == spelled


@given(PATHS)
def test_spelling_keeps_the_bytes_and_the_slashes_that_the_server_sees(path):
    spelled = spell_path(path)
    assert spelled == spell_escapes(path)
    assert unquote_to_bytes(spelled) == unquote_to_bytes(path.encode("latin-1"))
    assert spelled.count("/") == path.count("/")
