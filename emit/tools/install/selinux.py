"""Labels DataDir. The consumer runs in Apache's domain, which may not write to var_lib_t."""

import re
from functools import partial
from pathlib import Path

from emit.tools.install.changes import MachineChanges, call
from logpipe.errors import Failure

_TYPE = "httpd_var_lib_t"
REMEDY = "SELinux is on. To see what it has denied: ausearch -m avc -ts recent"


def is_enabled() -> bool:
    """Whether SELinux is on. Permissive mode counts, since the label is needed once that ends."""
    try:
        call("selinuxenabled")
    except (Failure, OSError):
        return False
    return True


def lacks_rule(data: Path) -> bool:
    """Whether DataDir still needs an SELinux rule. One that the administrator added counts."""
    if not is_enabled():
        return False
    try:
        return _pattern(data) not in _local_patterns()
    except FileNotFoundError:
        raise Failure(
            f"SELinux is on, and semanage is needed to let Apache write to {data}. "
            "Install the package policycoreutils-python-utils."
        ) from None


def label(data: Path, changes: MachineChanges) -> None:
    def add() -> None:
        call("semanage", "fcontext", "-a", "-t", _TYPE, _pattern(data))
        call("restorecon", "-R", data.resolve())

    changes.do(f"label {data} as {_TYPE} for SELinux", add, partial(unlabel, data))


def unlabel(data: Path) -> None:
    if is_enabled() and _pattern(data) in _local_patterns():
        call("semanage", "fcontext", "-d", _pattern(data))
        if data.exists():
            call("restorecon", "-R", data.resolve())


def _local_patterns() -> list[str]:
    return call("semanage", "fcontext", "-l", "-C").split()


def _pattern(data: Path) -> str:
    # semanage refuses a pattern with a space in it.
    escaped = re.sub(r"[][.+*?^$(){}|\\]", r"\\\g<0>", str(data.resolve())).replace(" ", r"\s")
    return f"{escaped}(/.*)?"
