"""Makes changes to the machine. Each is announced, skipped if in place, and undone on failure."""

import difflib
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from logpipe.errors import Failure, describe
from logpipe.files import move_into_place, write_draft

Action = Callable[[], object]
# The whole environment that Apache gives a piped logger, and cron a job.
BARE_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C"}
STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def call(*command: object, bare: bool = False) -> str:
    """Run a program that must succeed, and return what it printed."""
    words = [str(word) for word in command]
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])
    try:
        done = subprocess.run(
            words,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            env=BARE_ENVIRONMENT if bare else os.environ | {"PATH": path},
            timeout=120,
            start_new_session=True,  # So that Ctrl-C does not reach it.
        )
    except subprocess.TimeoutExpired:
        raise Failure(f"`{shlex.join(words)}` did not end within two minutes.") from None
    if done.returncode:
        said = " ".join((done.stderr or done.stdout).split())
        raise Failure(f"`{shlex.join(words)}` failed: {said}")
    return done.stdout


class MachineChanges:
    def __init__(self, say: Callable[[str], None], *, dry_run: bool) -> None:
        self.say, self.dry_run = say, dry_run
        self.count = 0
        self._undo_steps: list[Action] = []

    def do(self, description: str, action: Action, undo: Action | None = None) -> None:
        """Announce and run one change. `undo` must cope with an action that was cut short."""
        self.count += 1
        self.say(
            f"Would {description}" if self.dry_run else description[0].upper() + description[1:]
        )
        if not self.dry_run:
            if undo:
                self.on_failure(undo)
            action()

    def on_failure(self, undo: Action) -> None:
        self._undo_steps.append(undo)

    def folder(self, path: Path) -> None:
        if not path.is_dir():
            if not self.dry_run:
                self.folder(path.parent)
            self.do(f"create {path}", partial(path.mkdir, mode=0o755), path.rmdir)

    def write(self, path: Path, text: str) -> bool:
        before = path.read_bytes() if path.exists() else None
        if before == (data := text.encode()):
            return False
        self.do(f"write {path}", partial(_set_file, path, data), partial(_set_file, path, before))
        if self.dry_run:
            old = (before or b"").decode(errors="replace").splitlines()
            for line in difflib.ndiff(old, text.splitlines()):
                if line[0] in "+-" and line[1:].strip()[:1] not in ("", "#"):
                    self.say(f"    {line}")
        return True

    def link(self, path: Path, target: Path) -> bool:
        before = path.readlink() if path.is_symlink() else None
        if before == target:
            return False
        if before is None and path.exists():
            raise Failure(f"{path}: is in the way of a link. Move it away.")
        self.do(
            f"link {path} to {target}",
            partial(_set_link, path, target),
            partial(_set_link, path, before),
        )
        return True

    def remove(self, paths: Sequence[Path]) -> bool:
        present = [path for path in paths if path.is_symlink() or path.exists()]
        for path in present:
            undo = (
                partial(_set_link, path, path.readlink())
                if path.is_symlink()
                else partial(_set_file, path, path.read_bytes())
            )
            self.do(f"remove {path}", path.unlink, undo)
        return bool(present)

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            if self._undo_steps and self.count and not self.dry_run:
                self._undo()
            raise
        self._undo_steps.clear()

    def _undo(self) -> None:
        """Run the undo steps in reverse, even after a second Ctrl-C or a closed terminal."""

        def say(text: str) -> None:
            with suppress(OSError):
                self.say(text)

        # Not SIG_IGN, which an Apache that is started again would inherit.
        handlers = {number: signal.signal(number, lambda *_: None) for number in STOP_SIGNALS}
        say("That failed. Undoing the changes.")
        while self._undo_steps:
            try:
                self._undo_steps.pop()()
            except (Failure, OSError) as error:
                say(f"Could not undo one: {describe(error)}")
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _set_file(path: Path, data: bytes | None) -> None:
    """Replace a file, keeping its mode and owner. With None, remove it."""
    if data is None:
        path.unlink(missing_ok=True)
        return
    path = path.resolve()
    before = path.stat() if path.exists() else None
    draft = write_draft(path, [data], mode=before.st_mode & 0o777 if before else 0o644)
    if before:
        shutil.chown(draft, before.st_uid, before.st_gid)
    move_into_place(draft, path)


def _set_link(path: Path, target: Path | None) -> None:
    """Set or remove a link. One rename replaces it, so the program behind it is never missing."""
    if target is None:
        path.unlink(missing_ok=True)
        return
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    draft.symlink_to(target)
    move_into_place(draft, path)
