"""Makes a part's twin: its plain-text copy, with one URL a line."""

import re

from emit.publish.formats import xml

_LOC = re.compile("<url><loc>([^<]*)</loc>")


def twin(part: bytes) -> bytes:
    """Return the URLs of an uncompressed part, one a line."""
    locs = _LOC.findall(part.decode("utf-8", "replace"))
    return xml.unescaped("".join(f"{loc}\n" for loc in locs)).encode()
