"""Records what an installation consists of. Written first, so a killed one can be removed."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import msgspec

from logpipe.errors import Failure
from logpipe.ring.segments import NewerStore

VERSION = 1
SERVICE = "traffic-sitemap"
UNIT_FILE = Path(f"/etc/systemd/system/{SERVICE}.service")
CRON_FILE = Path(f"/etc/cron.d/{SERVICE}")


@dataclass(slots=True)
class Receipt:
    apachectl: str
    program: str = ""
    prefix: str | None = None
    user: str = ""
    created_user: bool = False
    granted: list[str] = field(default_factory=list)
    labelled: list[str] = field(default_factory=list)  # folders with an SELinux rule of ours
    # Steps that a killed run left undone. The next run cannot tell them from the files.
    owes_first_sitemaps: bool = False
    owes_restart: bool = False

    def text(self) -> str:
        return json.dumps({"version": VERSION, **asdict(self)}, indent=2) + "\n"


def receipt_file(config: Path) -> Path:
    return config.with_name("installed.json")


def read_receipt(config: Path) -> Receipt | None:
    path = receipt_file(config)
    try:
        stored = json.loads(path.read_bytes())
        if (version := stored.pop("version")) > VERSION:
            raise NewerStore(path, version, VERSION)
        return msgspec.convert(stored, Receipt)
    except FileNotFoundError:
        return None
    except (ValueError, TypeError, KeyError, AttributeError) as error:
        raise Failure(f"{path}: damaged ({error}). Delete it, and install again.") from error
