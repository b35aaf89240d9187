"""The folder source beside a real Apache that obeys the same .htaccess files."""

from emit.sources.folder import read_folder
from tests.support.apache import ADDRESSES, Apache

DENY = "Require all denied"
HTACCESS = [
    "Require all granted",
    f"# {DENY}",
    f"# <Files> is not needed\n{DENY}",
    "\r\n\tREQUIRE all denied\r\n",
    "Require \\\n  ip 10.0.0.0/8",
    "Deny  from all",
    "Order allow,deny\nAllow from 10.0.0.0/8",
    "Order Allow,Deny\nAllow from all\nDeny from 10.0.0.1",
    "Order deny,allow\nDeny from all\nAllow from all",
    "Order allow,deny\nAllow from 10.0.0.1 all",
    "Order allow,deny\nOrder deny,allow",
    "Order mutual-failure\nAllow from 10.0.0.1",
    "Deny from 10.0.0.1 all",
    "Allow from 10.0.0.1",
    f'<FilesMatch ".*">\n{DENY}\n</FilesMatch>',
    f'<Files "one.html">\n{DENY}\n</Files>',
    f"<Files t*.html>\n{DENY}\n</Files>",
    f'<Files ~ "^(one|two)\\.">\n{DENY}\n</Files>',
    "<Files wp-config.php>\nOrder allow,deny\nDeny from all\n</Files>",
    f"<Files x>\nRequire all granted\n</Files>\n{DENY}",
]


def test_a_folder_lists_just_the_files_that_apache_serves():
    with Apache(modules=["access_compat"]) as apache:
        root = apache.add_host(ADDRESSES[0])
        urls = []
        for number, text in enumerate(HTACCESS):
            (root / f"{number}/below").mkdir(parents=True)
            (root / f"{number}/.htaccess").write_text(text + "\n")
            for name in ("one.html", "two.html", "gone.html", "below/one.html"):
                (root / f"{number}/{name}").write_text("<title>A page</title>")
                urls.append(f"/{number}/{name}")
        apache.start()
        statuses = {url: apache.request(url).status for url in urls}
        assert set(statuses.values()) == {200, 403}
        served = {url for url in urls if statuses[url] == 200}
        assert {named.loc for named in read_folder(root)} == served
