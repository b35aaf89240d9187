"""The built-in lists, read from the data files beside this module."""

import re
import tomllib
from pathlib import Path
from typing import Any


def path_of(name: str) -> Path:
    return Path(__file__).parent / "data" / f"{name}.toml"


def load(name: str) -> dict[str, Any]:
    return tomllib.loads(path_of(name).read_text("utf-8"))


class NameList:
    """Lower-case names separated by white space. `a*` is a prefix, `*a` a suffix."""

    def __init__(self, text: str) -> None:
        names = text.split()
        # For a whole name, in lower case.
        self.expression = "|".join(re.escape(n).replace(r"\*", "[a-z_]*") for n in names)
        self._exact = frozenset(name for name in names if "*" not in name)
        self._prefixes = tuple(name[:-1] for name in names if name.endswith("*"))
        self._suffixes = tuple(name[1:] for name in names if name.startswith("*"))

    def __contains__(self, name: str) -> bool:
        return (
            name in self._exact or name.startswith(self._prefixes) or name.endswith(self._suffixes)
        )
