"""Install or upgrade traffic-sitemap beside Apache, from this clone.

It makes an environment under --prefix, then runs `traffic-sitemap install apache` from there with
all other options: --site, --config, --data, --user, --apachectl, --write-to-robots,
--ping-search-engines, --no-service and --no-check. docs/internals/installers.md describes them.
"""

# Any python3 must be able to start this, and then looks for a newer one.
import argparse
import contextlib
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
_IS_NEW_ENOUGH = "import sys; sys.exit(sys.version_info < (3, 11))"
_FINISHED = ".finished"


def is_open(path: Path) -> bool:
    """Whether every user, and so the service's, may enter or run it."""
    return path.exists() and all(step.stat().st_mode & 0o001 for step in (path, *path.parents))


def trial_folder() -> "tempfile.TemporaryDirectory[str]":
    """For a dry run's programs. The installer refuses any that the service user cannot read."""
    places = (Path(place).resolve() for place in (tempfile.gettempdir(), "/var/tmp", "/tmp"))
    folder = tempfile.TemporaryDirectory(dir=next(filter(is_open, places), None))
    Path(folder.name).chmod(0o755)
    return folder


def find_python() -> Path:
    """The system's comes first: the service user must be able to run it, and it gets updates."""
    system = sorted(Path("/usr/bin").glob("python3.[0-9][0-9]"), reverse=True)
    for python in (Path("/usr/bin/python3"), *system, Path(sys.executable)):
        real = python.resolve()
        if is_open(real) and subprocess.call([str(real), "-c", _IS_NEW_ENOUGH]) == 0:
            return real
    sys.exit("No Python 3.11 or later is open to all users. Install the system's python3.11.")


def release_name(python: Path, extras: str) -> str:
    """The same for the same code, so that a second run finds its environment."""
    digest = hashlib.sha256(os.fsencode(python) + extras.encode())
    folders = (CHECKOUT / name for name in ("logpipe", "emit", "conf", "install"))
    for path in sorted([CHECKOUT / "pyproject.toml", *(p for f in folders for p in f.rglob("*"))]):
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(os.fsencode(path.relative_to(CHECKOUT)) + path.read_bytes())
    return digest.hexdigest()[:12]


def build(release: Path, python: Path, extras: str) -> None:
    shutil.rmtree(release, ignore_errors=True)
    if subprocess.call([str(python), "-m", "venv", str(release)]):
        sys.exit("No environment could be made. On Debian: apt-get install python3-venv")
    target = f"{CHECKOUT}[{extras}]" if extras else str(CHECKOUT)
    if subprocess.call([str(release / "bin/python"), "-m", "pip", "install", "-q", target]):
        sys.exit("pip could not install the project; its message is above.")
    (release / _FINISHED).write_text(extras)


def run_installer(release: Path, words: "list[str]") -> int:
    process = subprocess.Popen([str(release / "bin/traffic-sitemap"), "install", "apache", *words])
    while True:
        try:
            return process.wait()
        except KeyboardInterrupt:  # It got the signal too, and is undoing its changes.
            continue


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--prefix", type=Path, default="/opt/traffic-sitemap", metavar="DIR")
    parser.add_argument("--extras", metavar="NAMES", help="optional parts, such as google")
    parser.add_argument("--dry-run", action="store_true", help="show every change, and make none")
    given, others = parser.parse_known_args()
    if any(word.partition("=")[0] == "--root" for word in others):
        sys.exit("This script installs on the machine. Use: traffic-sitemap install apache --root")
    if sys.platform != "linux" or os.geteuid() != 0:
        sys.exit("Run this on Linux, with sudo. For IIS, run install/install-iis.ps1.")
    os.umask(0o022)
    prefix, python = given.prefix.resolve(), find_python()
    link = prefix / "bin"
    if link.exists() and not (link.is_symlink() and (link / "sitemap-logpipe").exists()):
        sys.exit(f"{prefix} already has a bin folder. Choose a folder of its own with --prefix.")
    previous = link.resolve().parent
    extras = given.extras
    if extras is None:
        extras = (previous / _FINISHED).read_text() if (previous / _FINISHED).exists() else ""
    release = prefix / "releases" / release_name(python, extras)
    words = ["--prefix", str(prefix), *others, *["--dry-run"] * given.dry_run]
    if (release / _FINISHED).exists():
        return run_installer(release, words)
    if given.dry_run:
        print(f"Would install the programs into {release}, and not a temporary folder", flush=True)
        with trial_folder() as folder:
            build(Path(folder, "release"), python, extras)
            return run_installer(Path(folder, "release"), words)
    print(f"Installing the programs into {release} ...", flush=True)
    try:
        build(release, python, extras)
        return run_installer(release, words)
    finally:
        tidy(release, previous)


def tidy(release: Path, previous: Path) -> None:
    """The release before an upgrade stays, since Apache's old consumer may still be using it."""
    releases, prefix = release.parent, release.parent.parent
    if (prefix / "bin").resolve().parent == release:
        ours = {program.parents[1] for program in releases.glob("*/bin/sitemap-logpipe")}
        for old in ours - {release, previous}:
            shutil.rmtree(old)
        return
    shutil.rmtree(release, ignore_errors=True)
    with contextlib.suppress(OSError):
        releases.rmdir()
        prefix.rmdir()


if __name__ == "__main__":
    sys.exit(main())
