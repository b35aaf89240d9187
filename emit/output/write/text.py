"""The plain-text twin of a part: one URL a line."""

import re

from emit.output.write import xml

_LOC = re.compile("<url><loc>([^<]*)</loc>")


def twin(part: bytes) -> bytes:
    """Of a part that is not compressed."""
    locs = _LOC.findall(part.decode("utf-8", "replace"))
    return xml.unescaped("".join(f"{loc}\n" for loc in locs)).encode()
