"""What to do when the web server does not serve a file that is in wwwroot."""

import shlex
from contextlib import suppress
from pathlib import Path

from emit.tools.doctor.permissions import served_folder
from logpipe.settings.schema import Site


def is_on_iis(site: Site) -> bool:
    """Return whether IIS serves the site, going by the alias W3SVC<id> from its installer."""
    return any(host.startswith("w3svc") for host, _ in site.aliases)


def serving_remedy(site: Site, path: Path, status: int) -> str:
    stem = site.sitemap_name if path.name.startswith(site.sitemap_name) else path.stem
    if status in (401, 403):
        remedy = "Let everyone read it: check the file's mode and the server's access rules."
        if is_on_iis(site):
            return f"{remedy} In IIS, allow anonymous authentication."
        return (
            f"{remedy} In Apache, the folder's <Directory> needs 'Require all granted', and no "
            f"'Deny from all'. With SELinux, see its label: ls -dZ {shlex.quote(str(path.parent))}"
        )
    remedy = _iis(path.parent, stem) if is_on_iis(site) else _apache(site, path.parent, stem)
    if 300 <= status < 400:
        return f"If the site is there, correct SiteUrl or Origin. Otherwise: {remedy}"
    return remedy


def _apache(site: Site, folder: Path, stem: str) -> str:
    # A rule sees the whole path in the server's configuration, and only the name in an .htaccess.
    above = "" if site.base_path == "/" else "(.*/)?"
    return (
        f"Check that {folder} is {served_folder(site)}, and that no proxy, rewrite rule or cache "
        f"takes the request. In Apache, put 'ProxyPassMatch ^{site.base_path}{stem} !' before any "
        f"ProxyPass, and this before the other rules: RewriteRule ^/?{above}{stem} - [END]"
    )


def _iis(folder: Path, stem: str) -> str:
    if _runs_asp_net_core(folder):
        return (
            "ASP.NET Core serves nothing from its content root. "
            f"In config.ini, set wwwroot={folder / 'wwwroot'}"
        )
    if _runs_asp_net_core(folder.parent):
        return (
            f"Check that {folder} is the application's web root, and that it calls "
            "app.UseStaticFiles(): MapStaticAssets serves only the files that it was built with."
        )
    return (
        f"Check that {folder} is the site's folder, and that IIS has the feature Static Content. "
        "With ARR or URL Rewrite, put this before the other rules, the server's global ones too: "
        f'<rule name="{stem}" stopProcessing="true"><match url="^({stem}|[0-9a-f]{{32}}\\.txt$)" />'
        '<action type="None" /></rule>'
    )


def _runs_asp_net_core(folder: Path) -> bool:
    with suppress(OSError):
        return b"<aspNetCore" in (folder / "web.config").read_bytes()
    return False
