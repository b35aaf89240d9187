"""Which sites the installer makes of Apache's configuration."""

from pathlib import Path

import pytest

from emit.tools.install.hosts import choose_sites, parse_dump, read_hosts
from emit.tools.install.texts import config_ini, with_disallowed, with_settings
from logpipe.errors import UsageError
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from logpipe.settings.values import site_address

RED_HAT = r"""
Listen 80
Listen 443 https
LogFormat "%h %l %u %t \"%r\" %>s %b" common
LogFormat "%{Referer}i -> %U" referer
CustomLog "logs/referers" referer
CustomLog "logs/access_log" common
<VirtualHost *:80>
  ServerName www.example.com
  Redirect permanent / https://www.example.com/
</VirtualHost>
<VirtualHost _default_:443>
  ServerName www.example.com:443
  ServerAlias example.com *.example.com
  SSLEngine on
  <Directory "/var/www/html/my office">
    Require ip 10.0.0.0/8
  </Directory>
</VirtualHost>
<VirtualHost 192.0.2.7:80>
  ServerName b.example.com
  DocumentRoot "/var/www/html"
  CustomLog "|/usr/bin/rotatelogs x 60" common
</VirtualHost>
<VirtualHost *:80>
  ServerName app.example.com
  ProxyPass / http://127.0.0.1:3000/
</VirtualHost>
ServerRoot: "/etc/httpd"
Main DocumentRoot: "/var/www/html"
"""
DEBIAN_DEFAULT = "Listen 80\n<VirtualHost *:80>\n  DocumentRoot /var/www/html\n</VirtualHost>\n"


def sites(dump, *wanted):
    return choose_sites(read_hosts(parse_dump(dump)), [site_address(url) for url in wanted])


def test_a_name_gets_one_site_with_https_preferred(tmp_path):
    (www, other), notes = sites(RED_HAT)
    assert (str(www.url), str(www.origin)) == ("https://www.example.com", "https://127.0.0.1")
    assert (www.aliases, www.restricted) == (("example.com",), ("/my%20office/",))
    assert www.log == (Path("/etc/httpd/logs/access_log"), r"%h %l %u %t \"%r\" %>s %b")
    assert (str(other.origin), other.log) == ("http://192.0.2.7", None)
    assert [note.split()[0] for note in notes] == ["http://app.example.com"]

    (tmp_path / "config.ini").write_text(config_ini([www, other]))
    loaded = load_settings(Options(tmp_path / "config.ini")).sites
    assert loaded[0].wwwroot == loaded[1].wwwroot
    assert loaded[0].sitemap_name != loaded[1].sitemap_name


def test_an_aliased_folder_that_is_closed_by_address_is_disallowed():
    dump = """
        Alias /db /usr/share/db
        <Directory /usr/share/db>
          Require local
        </Directory>
        <Directory /usr/share/db/setup>
          Require ip 10.0.0.1
        </Directory>
    """
    (site,), _ = sites(dump + DEBIAN_DEFAULT, "https://www.example.com")
    assert site.restricted == ("/db", "/db/setup/")


def test_a_restricted_path_is_added_once_and_for_all_crawlers():
    before = "#Disallow: /listed\r\nUser-agent: other\r\nDisallow: /staff-news"
    after = with_disallowed(before, ["/staff", "/listed"])
    assert after.startswith(before)
    assert after.endswith("\nUser-agent: *\nDisallow: /staff\n")
    assert with_disallowed(after, ["/staff", "/listed"]) == after


@pytest.mark.parametrize(("scheme", "log"), [("http", "access_log"), ("https", "ssl_access_log")])
def test_red_hats_main_server_answers_http_beside_the_host_of_ssl_conf(scheme, log):
    dump = """
        Listen 80
        DocumentRoot "/var/www/html"
        CustomLog "logs/access_log" common
        Listen 443 https
        <VirtualHost _default_:443>
          TransferLog logs/ssl_access_log
          SSLEngine on
        </VirtualHost>
        LogFormat "%h %l %u %t \\"%r\\" %>s %b" common
        Main DocumentRoot: "/var/www/html"
    """
    (site,), _ = sites(dump, f"{scheme}://www.example.com")
    assert (str(site.origin), site.log[0].name) == (f"{scheme}://127.0.0.1", log)


def test_site_option_gives_the_public_url():
    (site,), _ = sites(RED_HAT, "https://example.com")
    assert (str(site.url), site.aliases) == ("https://example.com", ("www.example.com",))
    (site,), _ = sites(DEBIAN_DEFAULT, "https://www.example.com")
    assert (str(site.origin), site.wwwroot) == ("http://127.0.0.1", Path("/var/www/html"))


@pytest.mark.parametrize(
    ("dump", "wanted"), [(DEBIAN_DEFAULT, []), (RED_HAT, ["http://x.example"])]
)
def test_no_site_is_guessed(dump, wanted):
    with pytest.raises(UsageError, match="--site"):
        sites(dump, *wanted)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("[DEFAULT]\r\n#User=\r\n[a]\r\n", "[DEFAULT]\r\nUser=x\r\n[a]\r\n"),
        ("#User=\n user = y\n", "#User=\nUser=x\n"),
        ("[a]\nSiteUrl=z\n", "\nUser=x\n[a]\nSiteUrl=z\n"),
    ],
)
def test_a_setting_takes_the_place_of_its_line(before, after):
    assert with_settings(before, {"User": "x"}) == after


def test_a_site_below_a_path_gets_its_folder_of_the_document_root(tmp_path):
    dump = DEBIAN_DEFAULT.replace("/var/www/html", tmp_path.as_posix())
    with pytest.raises(UsageError, match="is not a folder"):
        sites(dump, "https://www.example.com/project")
    (tmp_path / "project").mkdir()
    chosen, _ = sites(dump, "https://www.example.com/project")
    (tmp_path / "config.ini").write_text(config_ini(chosen))
    (site,) = load_settings(Options(tmp_path / "config.ini")).sites
    assert (site.base_path, site.wwwroot) == ("/project/", tmp_path / "project")
