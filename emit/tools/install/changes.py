"""Makes changes to the machine. Each is announced, skipped if in place, and undone on failure.

With a root folder, files are written below it instead, and all other changes are only listed.
"""

import difflib
import os
import shlex
import shutil
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import psutil

from logpipe.errors import Failure, describe
from logpipe.files import move_into_place, write_draft

Action = Callable[[], object]
# The whole environment that Apache gives a piped logger, and cron a job.
BARE_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C"}
STOP_SIGNALS = [s for s in signal.Signals if s.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def has_systemd() -> bool:
    return Path("/run/systemd/system").is_dir()


def find_program(name: str) -> str | None:
    return shutil.which(name) or shutil.which(name, path="/usr/sbin")


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def wait_until(condition: Callable[[], bool], limit_sec: float = 20) -> bool:
    deadline = time.monotonic() + limit_sec
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    return True


def call(*command: object, bare: bool = False, errors_too: bool = False) -> str:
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
    return done.stdout + done.stderr * errors_too


class MachineChanges:
    def __init__(
        self, say: Callable[[str], None], *, dry_run: bool, root: Path | None = None
    ) -> None:
        self.say, self.dry_run, self._root = say, dry_run, root
        self.count = 0
        self._undo_steps: list[Action] = []
        self._announced: set[Path] = set()

    @property
    def is_real(self) -> bool:
        return not (self.dry_run or self._root)

    def do(self, description: str, action: Action, undo: Action | None = None) -> None:
        """Announce and run one change. `undo` must cope with an action that was cut short."""
        if self._root:
            self.count += 1
            self.say(f"Left to do: {description}")
        else:
            self._change(description, action, undo)

    def on_failure(self, undo: Action) -> None:
        if self.is_real:
            self._undo_steps.append(undo)

    def _change(self, description: str, action: Action, undo: Action | None) -> None:
        self.count += 1
        self.say(
            f"Would {description}" if self.dry_run else description[0].upper() + description[1:]
        )
        if not self.dry_run:
            if undo:
                self._undo_steps.append(undo)
            action()

    def _staged(self, path: Path) -> Path:
        """Return where the file goes. Below a root folder, its own folder is made for it."""
        if self._root is None:
            return path
        staged = self._root / Path(os.path.normpath(path)).relative_to("/")
        self._make_folder(staged.parent)
        return staged

    def folder(self, path: Path) -> None:
        if not self._root:
            self._make_folder(path)

    def _make_folder(self, path: Path) -> None:
        if not path.is_dir() and path not in self._announced:
            if self.dry_run:
                self._announced.add(path)
            else:
                self._make_folder(path.parent)
            self._change(f"create {path}", partial(path.mkdir, mode=0o755), path.rmdir)

    def write(self, path: Path, text: str) -> bool:
        model, path = path, self._staged(path)
        before = path.read_bytes() if path.exists() else None
        if before == (data := text.encode(errors="surrogateescape")):
            return False
        # A staged copy of a file that is closed to others must be closed too.
        mode = model.stat().st_mode & 0o777 if model.exists() else 0o644
        action, undo = partial(_set_file, path, data, mode), partial(_set_file, path, before)
        self._change(f"write {path}", action, undo)
        if self.dry_run:
            old, new = (one.decode(errors="replace").splitlines() for one in (before or b"", data))
            for line in difflib.ndiff(old, new):
                if line[0] in "+-" and line[1:].strip()[:1] not in ("", "#"):
                    self.say(f"    {line}")
        return True

    def link(self, path: Path, target: Path) -> bool:
        path = self._staged(path)
        before = path.readlink() if path.is_symlink() else None
        if before == target:
            return False
        if before is None and path.exists():
            raise Failure(f"{path}: is in the way of a link. Move it away.")
        self._change(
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
                say(f"One change could not be undone: {describe(error)}")
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _set_file(path: Path, data: bytes | None, mode: int = 0o644) -> None:
    """Replace a file, keeping its mode and owner. With None, remove it."""
    if data is None:
        path.unlink(missing_ok=True)
        return
    path = path.resolve()
    before = path.stat() if path.exists() else None
    draft = write_draft(path, [data], mode=before.st_mode & 0o777 if before else mode)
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
