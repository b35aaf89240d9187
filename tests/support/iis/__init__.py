"""A Windows server in a folder, for the PowerShell scripts. See stand-ins.ps1."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree
from xml.sax.saxutils import quoteattr

from tests.support import needs
from tests.support.commands import TRAFFIC_SITEMAP

HERE = Path(__file__).parent
RECORD = "install-record.xml"

# Runs `-c` for real. Its check fails with the text of the file `fault`, if there is one.
# Its environments hold itself and a traffic-sitemap that notes each call.
PYTHON = """#!/bin/sh
[ "$2" = -c ] && exec "{python}" "$@"
if [ "$3" = emit.tools.doctor.end_to_end ]; then
    echo "$4 $5" > "$MACHINE/checked"
    ! cat "$MACHINE/fault" 2>/dev/null; exit
fi
echo "python $*" >> "$MACHINE/programs.log"
if [ "$3" = venv ]; then
    mkdir -p "$4/Scripts" && cp "$0" "$4/Scripts/python.exe"
elif [ -e "$MACHINE/offline" ]; then
    echo "No matching distribution" >&2; exit 1
else
    cp "$MACHINE/product" "$(dirname "$0")/traffic-sitemap.exe"
fi
"""
PRODUCT = """#!/bin/sh
echo "traffic-sitemap $*" >> "$MACHINE/programs.log"
{body}
"""
REAL_BUILD = f'exec "{TRAFFIC_SITEMAP}" "$@" --now latest --set Origin='


class PowerShell:
    def __init__(self):
        self.process = None

    def run(self, script, parameters, env=None) -> tuple[int, str]:
        if self.process is None:
            self.process = subprocess.Popen(
                [needs.program("pwsh"), "-NoProfile", "-NonInteractive", HERE / "serve.ps1"],
                env=os.environ
                | {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
                | {"NO_COLOR": "1", "TERM": "dumb", "DOTNET_TieredPGO": "0"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
            )
        request = {"script": script, "parameters": parameters, "env": env or {}}
        print(json.dumps(request, default=str), file=self.process.stdin, flush=True)
        output = ""
        for line in self.process.stdout:
            if line.startswith("exit code "):
                return int(line.split()[-1]), output
            output += line
        return self.close(), output

    def close(self):
        process, self.process = self.process, None
        if process:
            process.communicate(timeout=30)
            return process.returncode


class Server:
    def __init__(self, folder, shell):
        self.folder, self.shell = folder, shell
        self.system = "stand-in"
        self.drive = folder / "C"
        self.clone = folder / "the clone"
        self.install_dir = self.drive / "Program Files/traffic-sitemap"
        self.config = self.drive / "ProgramData/traffic-sitemap/config.ini"
        self.data = self.config.with_name("data")
        self.app_host = self.drive / "Windows/System32/inetsrv/config/applicationHost.config"
        for path in (self.install_dir, self.config.parent, self.app_host):
            path.parent.mkdir(parents=True)
        self.app_host.parent.with_name("Microsoft.Web.Administration.dll").touch()
        self.app_host.write_text(
            "<configuration><system.applicationHost><sites><siteDefaults>"
            '<logFile directory="%SystemDrive%/logs"><customFields>'
            '<add logFieldName="client" sourceName="X-Forwarded-For" sourceType="RequestHeader"/>'
            "</customFields></logFile></siteDefaults></sites></system.applicationHost>"
            "</configuration>"
        )
        shutil.copytree(needs.CHECKOUT / "install", self.clone / "install")
        for name in ("logpipe", "emit", "conf"):
            (self.clone / name).mkdir()
        (self.clone / "pyproject.toml").touch()
        python = self.program("python.exe", PYTHON.format(python=sys.executable))
        self.build_with("exit 1")
        (folder / "programs.log").touch()
        (folder / "machine.json").write_text("{}")
        self.set(version="10.0", central=0, pythons=[str(python)], tasks={}, acls={}, calls=[])

    def program(self, name, text):
        (self.folder / name).write_text(text)
        (self.folder / name).chmod(0o755)
        return self.folder / name

    def build_with(self, body):
        self.program("product", PRODUCT.format(body=body))

    def add_site(self, number, name, *bindings, log="", root=None):
        """Bindings are written like `https *:443:example.com`. Returns the site's folder."""
        root = root or f"sites/{number}"
        (self.drive / root).mkdir(parents=True, exist_ok=True)
        listed = "".join(
            '<binding protocol="{}" bindingInformation="{}"/>'.format(*one.split())
            for one in bindings
        )
        site = (
            f'<site name={quoteattr(name)} id="{number}"><application path="/">'
            f'<virtualDirectory path="/" physicalPath="%SystemDrive%/{root}/"/></application>'
            f"<bindings>{listed}</bindings>{log}</site>"
        )
        self.edit_iis("</sites>", site + "</sites>")
        return self.drive / root

    def edit_iis(self, old, new):
        text = self.app_host.read_text("utf-8-sig")
        assert old in text
        self.app_host.write_text(text.replace(old, new))

    def logging(self, number):
        return ElementTree.parse(self.app_host).find(f".//site[@id='{number}']/logFile")

    def get(self, name):
        return json.loads((self.folder / "machine.json").read_text())[name]

    def set(self, **values):
        file = self.folder / "machine.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | values))

    def programs_run(self):
        return (self.folder / "programs.log").read_text().splitlines()

    def state(self):
        """All that an installation can change."""
        return {
            "iis": ElementTree.canonicalize(from_file=self.app_host, strip_text=True),
            "tasks": self.get("tasks"),
            "acls": {path: a for path, a in self.get("acls").items() if a and Path(path).exists()},
            "files": {
                # The record's hashtables are saved in no fixed order.
                str(path): path.is_file() and (path.name == RECORD or path.read_bytes())
                for path in self.drive.rglob("*")
                if path != self.app_host
            },
        }

    def run(self, script, parameters, code):
        env = {
            "MACHINE": self.folder,
            "OS": self.system,
            "SystemDrive": self.drive,
            "SystemRoot": self.drive / "Windows",
            "ProgramFiles": self.drive / "Program Files",
            "ProgramData": self.drive / "ProgramData",
            "PUBLIC": self.drive / "Users/Public",
        }
        self.set(calls=[])
        ended, output = self.shell.run(script, parameters, env)
        assert ended == code, output
        return output

    def install(self, code=0, **parameters):
        return self.run(self.clone / "install/install-iis.ps1", parameters, code)

    def uninstall(self, code=0, **parameters):
        return self.run(self.clone / "install/uninstall-iis.ps1", parameters, code)
