"""Makes the text copy of a part, with one URL a line."""

import re

from emit.publish.formats import xml

_LOC = re.compile("<url><loc>([^<]*)</loc>")


def urls_of(part: bytes) -> bytes:
    """Return the URLs of an uncompressed part, one a line."""
    locs = _LOC.findall(part.decode("utf-8", "replace"))
    return xml.unescaped("".join(f"{loc}\n" for loc in locs)).encode()
