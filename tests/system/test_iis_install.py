"""The IIS install scripts, under PowerShell 7 with stand-ins for Windows."""

import re
import shlex
from xml.etree import ElementTree

import pytest

from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from tests.support import needs, sitemaps
from tests.support.iis import HERE, REAL_BUILD, PowerShell, Server

BRIDGE, EMITTER = "traffic-sitemap-logpipe", "traffic-sitemap-run"
ACCOUNT = "*S-1-5-19:"
OWN_LOG = (
    '<logFile logExtFileFlags="Time,Date,Cookie,UriStem" logTargetW3C="File"><customFields>'
    '<add logFieldName="etag" sourceName="ETag" sourceType="ResponseHeader"/>'
    "</customFields></logFile>"
)
OLD_LOG = (
    "#Fields: date time cs-method cs-uri-stem cs-uri-query cs-username cs(User-Agent) sc-status\n"
    "2025-03-10 12:00:00 GET /about - - Mozilla/5.0 200\n"
)


@pytest.fixture(scope="module")
def shell():
    shell = PowerShell()
    yield shell
    shell.close()


@pytest.fixture
def server(tmp_path, shell):
    """One site inherits its logging. The other has its own, and a grant to the account."""
    server = Server(tmp_path, shell)
    shop = "http *:80:example.com", "https *:443:www.example.com", "net.tcp 808:*"
    server.add_site(1, "Shop", *shop)
    blog = server.add_site(2, "Zoë's [blog]", "http *:8080:blog.test", log=OWN_LOG, root="b é")
    server.set(acls={str(blog): [f"{ACCOUNT}(OI)(RD,REA,RA,RC,S)"]})
    (server.drive / "logs/W3SVC1").mkdir(parents=True)
    (server.drive / "logs/W3SVC1/u_ex250310.log").write_text(OLD_LOG)
    return server


def sites(config):
    settings = load_settings(Options(config))
    assert not settings.warnings
    return {str(site.url): site for site in settings.sites}


def task(server, name, path):
    return ElementTree.fromstring(server.get("tasks")[name]["xml"]).findtext(f".//{{*}}{path}")


def command(server, name):
    return shlex.split(f"{task(server, name, 'Command')} {task(server, name, 'Arguments')}")


def builds(server):
    return [line for line in server.programs_run() if line.startswith("traffic-sitemap build")]


def test_one_command_sets_up_settings_logging_permissions_and_tasks(server):
    server.install()

    shop, blog = sites(server.config).values()
    assert (str(shop.url), str(shop.origin)) == ("https://www.example.com", "https://127.0.0.1")
    assert shop.aliases == (("example.com", None), ("w3svc1", None))
    assert (str(blog.url), str(blog.origin)) == ("http://blog.test:8080", "http://127.0.0.1:8080")
    assert blog.wwwroot == server.drive / "b é"
    assert not shop.write_to_robots and not shop.ping

    for number, kept in (1, {"Referer", "ClientIP"}), (2, {"Cookie"}):
        log = server.logging(number)
        assert log.get("logTargetW3C") == "File, ETW"
        assert set(log.get("logExtFileFlags").split(", ")) > kept | {
            "BytesSent",
            "ClientIP",
            "Host",
            "UserName",
        }
    assert [field.attrib for field in server.logging(1).iter("add")] == [
        {"logFieldName": name, "sourceName": name, "sourceType": "ResponseHeader"}
        for name in ("Content-Type", "ETag", "Last-Modified", "X-Robots-Tag")
    ]

    acls = server.get("acls")
    closed = ["/inheritance:r", "*S-1-5-32-544:(OI)(CI)(F)", "*S-1-5-18:(OI)(CI)(F)"]
    for folder, right in (
        (server.install_dir, "RX"),
        (server.config.parent, "RX"),
        (server.data, "M"),
    ):
        assert acls[str(folder)] == [*closed, f"{ACCOUNT}(OI)(CI)({right})"]
    grants = "(OI)(CI)(RX)", "(WD)", "(OI)(NP)(IO)(M)"
    assert acls[str(shop.wwwroot)] == [ACCOUNT + grant for grant in grants]

    (scripts,) = server.install_dir.glob("env-*/Scripts")
    assert command(server, BRIDGE)[:2] == [f"{scripts}/sitemap-logpipe.exe", "etw"]
    assert command(server, EMITTER)[:2] == [f"{scripts}/traffic-sitemap.exe", "run"]
    for name in BRIDGE, EMITTER:
        options = ["--config", str(server.config), "--log-file", f"{server.data}/{name}.log"]
        assert command(server, name)[2:] == options
        assert server.get("tasks")[name]["State"] == "Running"
        asked = "UserId", "ExecutionTimeLimit", "Interval", "MultipleInstancesPolicy", "BootTrigger"
        found = [task(server, name, one) for one in asked]
        assert found == ["S-1-5-19", "PT0S", "PT1M", "IgnoreNew", ""]
        assert task(server, name, "Priority") == "4"
    assert server.programs_run()[1].endswith(f"pip install --quiet --no-input {server.clone}")


def test_old_logs_are_published_at_once_and_never_imported_again(server):
    server.build_with(REAL_BUILD)
    server.install(WriteToRobots=True)
    root = server.drive / "sites/1"
    assert list(sitemaps.entries(root)) == ["https://www.example.com/about"]
    assert "Sitemap: https://www.example.com/" in (root / "robots.txt").read_text()

    server.uninstall()
    assert server.config.exists() and any((server.data / "ring").iterdir())
    server.install()
    assert len(builds(server)) == 1


def test_whatif_and_a_second_run_change_nothing_and_uninstall_restores_everything(server):
    before = server.state()
    preview = server.install(WhatIf=True)
    assert (server.state(), server.get("calls"), server.programs_run()) == (before, [], [])
    assert "SiteUrl=https://www.example.com" in preview

    done = server.install().splitlines()
    announced = [line[9:] for line in preview.splitlines()[1:] if line.startswith("What if: ")]
    assert announced == done[2:-1]
    installed, programs = server.state(), server.programs_run()
    assert "Nothing to change." in server.install()
    assert (server.state(), server.get("calls"), server.programs_run()) == (installed, [], programs)
    server.uninstall(WhatIf=True, RemoveData=True)
    assert (server.state(), server.get("calls")) == (installed, [])

    server.uninstall(RemoveData=True)
    assert server.state() == before
    stopped = [call for call in server.get("calls") if call.startswith("logman")]
    assert stopped == ["logman stop traffic-sitemap-0badf00d -ets"]
    assert "Nothing is installed" in server.uninstall(code=1)


@pytest.mark.parametrize(
    "call", ["icacls */data /inheritance*", "icacls *b é*(WD)*", f"start {EMITTER}"]
)
def test_a_failure_at_any_stage_undoes_all_before_it(server, call):
    root = server.drive / "sites/1"
    (root / "robots.txt").write_text("User-agent: *\n")
    (root / "trafficbasedsspsitemap-mine.xml").touch()
    server.build_with(f"cd {root}; echo x >> robots.txt; touch trafficbasedsspsitemap.xml")
    before = server.state()
    server.set(refuse=[call])
    assert "Error: " in server.install(code=1)
    assert (server.get("refuse"), server.state()) == ([], before)


def test_logging_that_would_lose_an_inherited_field_is_put_back(server):
    before = server.state()
    server.set(own_fields_replace_defaults=True)
    assert "'Shop' would stop logging client" in server.install(code=1)
    assert server.state() == before


def test_a_killed_install_is_undone_by_the_next_run(server):
    before = server.state()
    server.set(die=f"register {EMITTER}")
    server.install(code=9)
    server.set(die=None)
    assert "Undo: Extend the logging" in server.install()
    server.uninstall(RemoveData=True)
    assert server.state() == before


def test_an_upgrade_keeps_settings_and_data_and_a_failed_one_keeps_the_old_version(server):
    before = server.state()
    server.install()
    settings = b"\xef\xbb\xbf" + server.config.read_bytes() + b"MinVisits=3\r\n"
    server.config.write_bytes(settings)
    (server.data / "kept").touch()
    installed, (old,) = server.state(), server.install_dir.glob("env-*")
    (server.clone / "emit/new.py").touch()

    (server.folder / "offline").touch()
    assert "No matching distribution" in server.install(code=1)
    assert (server.state(), server.get("calls")) == (installed, [])
    (server.folder / "offline").unlink()
    server.set(refuse=[f"start {EMITTER}"])
    assert re.search(r"ended at once.*\nits last words", server.install(code=1))
    assert server.state() == installed

    server.install()
    (new,) = server.install_dir.glob("env-*")
    assert new != old and new.name in (server.install_dir / "traffic-sitemap.cmd").read_text()
    assert all(command(server, name)[0].startswith(str(new)) for name in (BRIDGE, EMITTER))
    assert server.config.read_bytes() == settings and (server.data / "kept").exists()
    assert len(builds(server)) == 1
    server.uninstall(RemoveData=True)
    assert server.state() == before


def test_uninstall_keeps_later_edits_to_logging_and_can_be_repeated_after_a_failure(server):
    server.install()
    server.edit_iis("Cookie, Host", "Cookie, Referer, Host")
    server.set(refuse=["commit"])
    assert "could not be undone" in server.uninstall(code=1)
    server.uninstall()
    assert server.logging(1) is None
    assert server.logging(2).get("logExtFileFlags") == "Date, Time, UriStem, Cookie, Referer"
    assert not server.install_dir.exists()


def test_iis_8_0_has_its_log_folders_followed_in_chosen_folders(server):
    server.set(version="8.0")
    chosen = {
        name: server.drive / f"{name} & co" for name in ("InstallDir", "ConfigDir", "DataDir")
    }
    server.install(**chosen)
    logs = [str(server.drive / f"logs/W3SVC{number}") for number in (1, 2)]
    config = chosen["ConfigDir"] / "config.ini"
    assert command(server, BRIDGE)[1:-2] == ["follow", *logs, "--config", str(config)]
    assert load_settings(Options(config)).data_dir == chosen["DataDir"]
    assert server.get("acls")[logs[1]] == [f"{ACCOUNT}(OI)(CI)(RX)"]
    assert list(server.logging(1).attrib) == ["logExtFileFlags"]
    assert "Pass that -InstallDir" in server.install(code=1)
    assert "Nothing to change." in server.install(InstallDir=chosen["InstallDir"])


def test_sites_that_cannot_be_served_are_reported_and_can_be_added_later(server):
    server.add_site(3, "Default", "http *:80:", "http *:80:*.wild.test")
    server.add_site(4, "Old", "http *:80:old.test", log='<logFile logFormat="NCSA"/>')
    server.add_site(5, "Redirect", "http *:80:www.example.com")
    server.add_site(6, "Twin", "http [::1]:80:twin.test", root="sites/1")
    output = server.install()
    assert "'Default': no binding has a host name" in output
    assert "'Old': it keeps no W3C log" in output
    assert "'Redirect': it shares a host name with 'Shop'" in output
    assert str(sites(server.config)["http://twin.test"].origin) == "http://[::1]"
    assert server.logging(3) is None

    server.install(SiteUrl=["default=https://new.test/"])
    assert len(sites(server.config)) == 4
    assert str(sites(server.config)["https://new.test"].origin) == "http://127.0.0.1"
    assert server.logging(3).get("logTargetW3C") == "File, ETW"


def test_only_the_named_site_is_set_up_and_the_import_notifies_nobody(server):
    server.install(Site=["Shop"], PingSearchEngines=True)
    (shop,) = sites(server.config).values()
    assert shop.ping
    assert builds(server)[0].endswith("--set PingSearchEngines=0")
    assert server.logging(2).get("logTargetW3C") == "File"


def test_a_failed_check_undoes_the_install_though_both_tasks_run(server):
    before = server.state()
    (server.folder / "fault").write_text("the trace has ended")
    assert "-NoCheck skips it).\nthe trace has ended" in server.install(code=1)
    assert server.state() == before
    assert (
        server.folder / "checked"
    ).read_text() == f"{server.config} {server.data}/{BRIDGE}.log\n"
    server.install(NoCheck=True)


def test_asp_net_core_publishes_in_its_wwwroot_and_extras_are_remembered(server):
    handler = '<configuration><location path="{}"><system.webServer><aspNetCore/>'
    handler += "</system.webServer></location></configuration>"
    (root := server.drive / "sites/1/wwwroot").mkdir()
    (root.parent / "web.config").write_text(handler.format("."))
    (server.drive / "b é/web.config").write_text(handler.format("api"))
    server.install(Extras=["sftp", "S3"])
    assert [site.wwwroot for site in sites(server.config).values()] == [root, server.drive / "b é"]
    assert str(root) in server.get("acls") and str(root.parent) not in server.get("acls")
    assert server.programs_run()[1].endswith(f"{server.clone}[s3,sftp]")
    assert "Nothing to change." in server.install()
    server.install(Extras=["none"])
    assert server.programs_run()[-1].endswith(f"--no-input {server.clone}")


def test_bad_input_is_refused_with_nothing_changed(server):
    before = server.state()
    for parameters, message in [
        ({"Site": ["Shpo"]}, "no site 'Shpo'"),
        ({"Extras": ["s4"]}, "Choose among"),
        ({"SiteUrl": ["https://a.test"]}, "is not NAME=URL"),
        ({"DataDir": server.drive / "sites/1/data"}, "inside the site 'Shop'"),
        ({"DataDir": server.drive / "logs"}, "holds other files"),
        ({"Python": server.program("old.exe", "#!/bin/sh\nexit 1")}, "Python 3.11 or later"),
        ({"Python": server.folder / "absent.exe"}, "Python 3.11 or later"),
    ]:
        assert message in server.install(code=1, **parameters)
        assert (server.state(), server.get("calls")) == (before, [])
    server.set(central=2)
    assert "one log file per site" in server.install(code=1)
    server.system = "Windows_NT"
    assert "not pwsh" in server.install(code=1)


def test_settings_that_the_product_refuses_stop_the_install(server):
    server.config.parent.mkdir()
    server.config.write_text("DataDir=data\nSiteUrl=http://a.test\nAliases=W3SVC1\nMinVisits=x\n")
    before = server.state()
    assert "config.ini:4: MinVisits is 'x'" in server.install(code=1)
    assert server.state() == before


def test_the_scripts_use_nothing_that_windows_powershell_5_1_lacks(server):
    def findings(folder):
        return server.run(HERE / "beyond-5.1.ps1", {"Folder": folder}, 0).splitlines()

    assert findings(needs.CHECKOUT / "install") == []
    newer = ["1 ? 2 : 3", "$a ?? 'é'", "Join-Path a b c", "Split-Path a -LeafBase", "Test-Json"]
    (server.drive / "new.ps1").write_text("\n".join(newer))
    assert len(findings(server.drive)) == len(newer) + 1
