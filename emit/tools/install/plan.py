"""Plans an installation. Reads the machine, and changes nothing."""

import re
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from emit.core.installation import this_installation
from emit.run.health.settings import check_sites
from emit.tools.install import texts
from emit.tools.install.access import ENTER, READ, WRITE, has_rights, home_of, owner_of
from emit.tools.install.hosts import Host
from emit.tools.install.request import Request
from logpipe.errors import UsageError
from logpipe.files import read_typed_file
from logpipe.settings.load import load_settings
from logpipe.settings.schema import Settings, Site
from logpipe.settings.sources import Options

_DEFAULT_USER = "traffic-sitemap"
_DEFAULT_DATA = Path("/var/lib/traffic-sitemap")


class Survey(ABC):
    """What a server's configuration says about its sites."""

    hosts: Sequence[Host]
    notes: list[str]  # for the operator, at the end

    @abstractmethod
    def choose_sites(self) -> list[Host]:
        """Return the sites for a new config.ini."""

    @abstractmethod
    def hosts_of(self, site: Site) -> list[Host]:
        """Return the hosts that get the site's requests."""

    def may_create(self, folder: Path) -> bool:
        """Whether a wwwroot that is missing is ours to make, and no mistake."""
        return False


@dataclass(frozen=True, slots=True)
class Plan:
    settings: Settings
    data: Path
    user: str
    files: dict[Path, str]
    grants: dict[Path, int]
    folders: list[Path]  # the wwwroots to make
    notes: list[str]

    @property
    def home(self) -> Path:
        """Where the service looks for .ssh, .netrc and .aws."""
        return home_of(self.user) or self.data


def require_plain(*paths: Path | None) -> None:
    for path in filter(None, paths):
        # The server, cron, systemd and config.ini would each need these escaped in another way.
        if re.search(r"""[^\w /.,+@~=-]""", str(path)):
            raise UsageError(f"{path}: choose a path of letters, digits, spaces and . , + - _")


def make_plan(request: Request, server: Survey) -> Plan:
    require_plain(request.config, request.programs, request.data, request.wwwroot, *request.logs)
    if request.programs.exists() and not (request.programs / "sitemap-logpipe").exists():
        remedy = "Choose another --prefix." if request.prefix else "Install with pipx or uv."
        raise UsageError(f"{request.programs} holds other programs. {remedy}")
    given: dict[str, object] = dict.fromkeys(request.switches, 1)
    if request.config.exists():
        files, notes, settings = _keep_settings(request, server.hosts, given)
    else:
        files, notes, settings = _new_settings(request, server, given)
    wwwroots = dict.fromkeys(site.wwwroot for site in settings.sites if site.wwwroot)
    folders = [path for path in wwwroots if not path.exists() and server.may_create(path)]
    present = tuple(site for site in settings.sites if site.wwwroot not in folders)
    check_sites(replace(settings, sites=present))
    files = _disallow_files(request, settings, server) | files
    user, data = settings.user or _DEFAULT_USER, settings.data_dir or _DEFAULT_DATA
    if user == "root" or not re.fullmatch(r"\w[\w.-]*", user):
        raise UsageError(f"The user is {user!r}. Name an ordinary account, or leave it out.")
    if not request.root:
        _require_readable(request, user)
    grants, refusals = _grants(present, user, server.hosts)
    above = (parent for folder in folders for parent in folder.parents if parent.exists())
    grants = {parent: ENTER for parent in above if not has_rights(parent, user, ENTER)} | grants
    return Plan(settings, data, user, files, grants, folders, notes + refusals)


def _require_readable(request: Request, user: str) -> None:
    """Check that the user can read the programs and settings, or the service would fail unseen."""
    for needed in (Path(sys.executable), Path(__file__), request.programs, request.config):
        for path in (needed, needed.resolve()):
            for step, rights in (*((parent, ENTER) for parent in path.parents), (path, READ)):
                if not step.exists() or has_rights(step, user, rights):
                    continue
                remedy = "Open it, or install elsewhere."
                if needed != request.config and not request.prefix:
                    remedy = (
                        "Install the programs where every user may run them, and use "
                        "/usr/local/bin/traffic-sitemap: "
                        f"umask 022 && {this_installation().open_command()}"
                    )
                raise UsageError(f"{step} is closed to {user}, who has to read {path}. {remedy}")


_FilesNotesSettings = tuple[dict[Path, str], list[str], Settings]


def _default_user(data: Path) -> str:
    """A DataDir that is there already keeps its owner."""
    owner = owner_of(data)
    return owner if owner and owner != "root" else _DEFAULT_USER


def first_user(request: Request) -> str:
    """Return the User for a new config.ini."""
    return request.user or _default_user(request.data or _DEFAULT_DATA)


def _new_settings(
    request: Request, server: Survey, given: dict[str, object]
) -> _FilesNotesSettings:
    data = request.data or _DEFAULT_DATA
    given |= {"DataDir": data, "User": first_user(request)}
    text = texts.with_settings(texts.config_ini(server.choose_sites()), given)
    with tempfile.TemporaryDirectory() as folder:
        (trial := Path(folder, "config.ini")).write_text(text, "utf-8")
        settings = load_settings(Options(trial))
    rules = request.config.with_name("normalization.txt")
    missing = {} if rules.exists() else {rules: texts.shipped("conf/normalization.txt")}
    return missing | {request.config: text}, [], settings


def _keep_settings(
    request: Request, hosts: Sequence[Host], given: dict[str, object]
) -> _FilesNotesSettings:
    kept = load_settings(Options(request.config))
    data = kept.data_dir or request.data or _DEFAULT_DATA
    for name, asked, current, default in (
        ("DataDir", request.data, kept.data_dir, _DEFAULT_DATA),
        ("User", request.user, kept.user, _default_user(data)),
    ):
        if current is None:
            given[name] = asked or default
        elif asked not in (None, current):
            raise UsageError(f"{request.config} has {name}={current}. Change it there instead.")
    settings = load_settings(Options(request.config, [f"{k}={v}" for k, v in given.items()]))
    known = {name for s in settings.sites for name in (s.url.host, *dict(s.aliases))}
    others = {h.url for h in hosts if h.url and h.url.host not in known and not h.only_redirects}
    notes = [
        f"{url} is not in {request.config}. To include it, add a section and install again."
        for url in sorted(others | {u for u in request.sites if u.host not in known}, key=str)
    ]
    text = read_typed_file(request.config)
    edited = texts.with_settings(text, given)
    return ({} if edited == text else {request.config: edited}), notes, settings


def _disallow_files(request: Request, settings: Settings, server: Survey) -> dict[Path, str]:
    """Return the disallow files to write, with the server's restricted paths added.

    Runs at every install: config.ini may be handwritten, and sites or restrictions may be new.
    """
    files: dict[Path, str] = {}
    for site in settings.sites:
        path = site.disallow_file or request.config.with_name("disallow.txt")
        if not path.exists():
            files.setdefault(path, texts.shipped("conf/disallow.txt"))
        text = files.get(path) or read_typed_file(path)
        restricted = (place for host in server.hosts_of(site) for place in host.restricted)
        if (edited := texts.with_disallowed(text, restricted)) != text:
            files[path] = edited
    return files


def _grants(
    sites: Sequence[Site], user: str, hosts: Sequence[Host]
) -> tuple[dict[Path, int], list[str]]:
    """Return the rights that the user lacks to each wwwroot, its parents and its robots.txt."""
    wanted: dict[Path, int] = {}
    notes = []
    for site in sites:
        if not (site.publish and site.wwwroot):
            continue
        folder = site.wwwroot.resolve()
        if has_rights(folder, user, READ | WRITE | ENTER):
            pass
        # With an ACL the folder looks group-writable, which suEXEC and SSH refuse.
        elif (folder / ".ssh").exists() or any(
            host.uses_suexec and host.wwwroot == site.wwwroot for host in hosts
        ):
            notes.append(
                f"{site.base_url} cannot be published: suEXEC or SSH would stop working if "
                f"another user could write to {folder}. Install with --user naming the folder's "
                "owner, or set PublishSitemap=0."
            )
            continue
        wanted = dict.fromkeys(folder.parents, ENTER) | wanted | {folder: READ | WRITE | ENTER}
        robots = folder / "robots.txt"
        is_read = site.owns_robots and robots.is_file()
        if is_read and not robots.is_symlink() and robots.stat().st_nlink == 1:
            wanted[robots] = READ | WRITE * site.write_to_robots
    return {p: rights for p, rights in wanted.items() if not has_rights(p, user, rights)}, notes
