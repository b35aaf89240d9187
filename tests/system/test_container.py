"""The container's command, variables and health check, with a real nginx behind a real HAProxy."""

import contextlib
import json
import os
import re
import subprocess
from pathlib import Path

import httpx
import psutil
import pytest

from tests.support import needs, sitemaps
from tests.support.apache import free_port
from tests.support.commands import TRAFFIC_SITEMAP
from tests.support.logs import BROWSER, HOST, SITE
from tests.support.waiting import wait_for
from tests.system.test_other_servers import is_listening

ROOT = Path(__file__).parents[2]
CONTAINERFILE = (ROOT / "install" / "Containerfile").read_text()
HAPROXY = """defaults
    mode http
    timeout client 10s
    timeout connect 10s
    timeout server 10s
listen web
    bind 127.0.0.1:{front}
    option forwardfor
    server nginx 127.0.0.1:{back}
"""


@contextlib.contextmanager
def started(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def moved(text, folder) -> str:
    """With the image's folders below `folder`."""
    return re.sub(r"(?<![\w^])/(logs|sitemaps|data)\b", rf"{folder}/\1", text)


def image_command(instruction, folder) -> list[str]:
    words = re.search(rf"(?m)^{instruction} .*?(\[.*\])$", CONTAINERFILE)[1]
    return json.loads(moved(words, folder))


@pytest.fixture
def web(tmp_path):
    """Yield a visitor of HAProxy, and the container's environment."""
    front, back = free_port(), free_port()
    for name in ("logs", "sitemaps", "html"):
        (tmp_path / name).mkdir()
    for name in ("index", "about", "news"):
        (tmp_path / "html" / f"{name}.html").write_text(f"<title>{name}</title><p>All {name}.")
    site = moved((ROOT / "conf" / "nginx.conf").read_text(), tmp_path)
    site = site.replace("8080", f"127.0.0.1:{back}").replace("/usr/share/nginx", str(tmp_path))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = "".join(f"{kind}_temp_path {tmp_path};" for kind in kinds)
    (tmp_path / "nginx.conf").write_text(f"""daemon off; master_process off; pid {tmp_path}/pid;
        events {{}} http {{ access_log off; {temporary}\n{site} }}""")
    (tmp_path / "haproxy.cfg").write_text(HAPROXY.format(front=front, back=back))
    variables = dict(re.findall(r"(TRAFFIC_SITEMAP_\w+)=(\S+)", moved(CONTAINERFILE, tmp_path)))
    variables |= {"TRAFFIC_SITEMAP_SITEURL": SITE, "TRAFFIC_SITEMAP_DISKMINFREEMB": "0"}
    variables |= {"TRAFFIC_SITEMAP_ORIGIN": f"http://127.0.0.1:{back}"}
    headers = {"Host": HOST, "User-Agent": BROWSER}
    with (
        started(needs.program("nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf"),
        started(needs.program("haproxy"), "-db", "-f", tmp_path / "haproxy.cfg"),
        httpx.Client(base_url=f"http://127.0.0.1:{front}", headers=headers, trust_env=False) as ask,
    ):
        wait_for(lambda: is_listening(front) and is_listening(back))
        yield ask, os.environ | variables


def test_a_visit_becomes_a_served_sitemap_and_sigterm_loses_nothing(tmp_path, web):
    visitor, environment = web
    command = [TRAFFIC_SITEMAP, *image_command("CMD", tmp_path)]
    part = f"/{sitemaps.NAME}-pages-0001.xml"
    for target in ("/", "/about.html"):
        visitor.get(target).raise_for_status()
    with started(*command, env=environment, cwd=tmp_path) as service:
        wait_for(lambda: part in visitor.get(f"/{sitemaps.INDEX}").text)
        assert re.findall(f"<loc>{SITE}(.*?)<", visitor.get(part).text) == ["/", "/about.html"]
        check = [TRAFFIC_SITEMAP, *image_command("HEALTHCHECK", tmp_path)[1:]]
        wait_for(lambda: subprocess.run(check, env=environment, cwd=tmp_path).returncode == 0)
        children = psutil.Process(service.pid).children()
        service.terminate()
        assert service.wait(10) == 0
        assert children and not any(child.is_running() for child in children)
    assert subprocess.run(check, env=environment, cwd=tmp_path).returncode == 1
    visitor.get("/news.html")
    with started(*command, env=environment, cwd=tmp_path) as service:
        wait_for(lambda: "/news.html" in visitor.get(part).text)
        (consumer,) = psutil.Process(service.pid).children()
        consumer.kill()
        assert service.wait(30) == 1


def test_a_missing_log_is_an_error(tmp_path):
    words = ["run", "--follow", "nowhere.log", "--site", SITE, "--data", "d", "--wwwroot", "w"]
    done = subprocess.run([TRAFFIC_SITEMAP, *words], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "nowhere.log: no such file" in done.stderr) == (2, True)
