"""Reading nginx's configuration, choosing its sites, and editing it so that it can be undone."""

from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emit.core.installation import Installation
from emit.tools.install.nginx import marks, rotation
from emit.tools.install.nginx.edits import plan_edits
from emit.tools.install.nginx.servers import read_servers
from emit.tools.install.nginx.sites import blocks_for, choose_sites, served_folder
from emit.tools.install.nginx.syntax import load, parse
from logpipe.errors import Failure, UsageError
from logpipe.settings.load import load_settings
from logpipe.settings.sources import Options
from logpipe.settings.values import site_address

MAIN, OURS = Path("/etc/nginx/nginx.conf"), Path("/etc/nginx/traffic-sitemap")
LOG = 'access_log "/logs/ours.log"'


def shape(nodes):
    return [(n.name, n.words, None if n.opens_at is None else shape(n.children)) for n in nodes]


def http(text, **others):
    files = {MAIN: f"http {{ {text} }}"}
    files |= {MAIN.parent / "conf.d" / f"{name}.conf": text for name, text in others.items()}
    config = load(MAIN, files.get, lambda glob: [f for f in files if fnmatchcase(str(f), glob)])
    return config.children[0]


def server(body):
    return read_servers(http(f"server {{ {body} }}"))[0]


def test_words_end_where_nginx_ends_them():
    text = """a b#c ${d}e 'f;"' "g\\"{" h\\;i j}; # k;
        if ($x = "y") {} z_by_lua_block { s = "}" -- }\n t = {[[}]]} } last;"""
    assert shape(parse(text, MAIN)) == [
        ("a", ["b#c", "${d}e", 'f;"', 'g"{', "h\\;i", "j}"], None),
        ("if", ["($x", "=", "y", ")"], []),
        ("z_by_lua_block", [], None),
        ("last", [], None),
    ]


@pytest.mark.parametrize("text", ['a\n"b;', "a {\nb;", "a;\n}", "a\nb", "a;\n;"])
def test_a_broken_file_is_named_with_its_line(text):
    with pytest.raises(Failure, match=r"nginx\.conf:2: "):
        parse(text, MAIN)


GAPS = st.sampled_from([" ", "\t", "\n", "\r\n", "\n\n  ", " # } ; {\n", " #\r\n\t", " # \udce9\n"])
WORDS = st.sampled_from(["a", "$b", "c#d", '"e {\n f"', "'# ;'", "${g}", '"/etc/nginx/other"'])


@st.composite
def configs(draw, depth=0):
    text = ""
    for _ in range(draw(st.integers(0, 3))):
        text += draw(GAPS | st.just("")) + draw(st.sampled_from(["server", "include"]))
        text += "".join(draw(GAPS) + word for word in draw(st.lists(WORDS, max_size=2)))
        is_block = depth < 2 and draw(st.booleans())
        text += f" {{{draw(configs(depth + 1))}}}" if is_block else ";"
    return text + draw(GAPS | st.just(""))


@given(configs(), st.randoms(use_true_random=False))
def test_includes_come_first_in_their_blocks_and_go_without_a_trace(text, random):
    includes, file = {}, OURS / "a+log.conf"

    def expected(nodes):
        result = []
        for node in nodes:
            inner = None if node.opens_at is None else expected(node.children)
            if inner is not None and random.random() < 0.7:
                includes[node.opens_at] = file
                inner.insert(0, ("include", [str(file)], None))
            result.append((node.name, node.words, inner))
        return result

    wanted = expected(parse(text, MAIN))
    edited = marks.with_includes(text, includes)
    assert shape(parse(edited, MAIN)) == wanted
    assert marks.without_includes(edited, OURS) == text


@pytest.mark.parametrize(
    ("body", "folder"),
    [
        ("root /w;", "/w"),
        ("root /w; location / { try_files $uri /index.php; } location ~ php$ { a_pass b; }", "/w"),
        ('location / { a_pass b; } location ~ "^/(trafficbased[^/]*)$" { root /own; }', "/own"),
        ("root /w; location ^~ / { } location ~ xml { return 403; }", "/w"),
        ("root /w; location / { proxy_pass http://app; }", None),
        ("root /w; location / { try_files /index.html =404; }", None),
        ("root /w; location ~* \\.(XML|css)$ { access_log off; }", None),
        ("root /w; location / { location ~ \\.gz$ { deny all; } }", None),
        ("root /w/$host;", None),
        ("", None),
    ],
)
def test_the_root_is_used_only_if_it_would_serve_the_sitemaps(body, folder):
    assert served_folder(server(body), "/") == (folder and Path(folder))


def test_sites_are_the_named_servers_that_show_pages_to_the_public():
    blocks = read_servers(
        http("""
        server { server_name a.test; if ($host = a.test) { return 301 https://$host; } return 404; }
        server { listen [::]:443 ssl; listen 443 ssl; server_name A.test .b.test *.c.test ~^d; }
        server { listen 80 default_server; server_name _; }
        server { listen 127.0.0.1:80; server_name localhost; }
        server { server_name plain.test; }
        server { server_name moved.test; location / { return 301 https://a.test; } }
        server { server_name staging.test; auth_basic closed; }
        server { server_name office.test; location / { allow 127.0.0.1; deny all; } }
        server { server_name quiet.test; access_log off; }
        server { server_name behind.test; listen 81 proxy_protocol; }""")
    )
    sites, notes = choose_sites(blocks, [])
    assert [(str(site.url), site.aliases, str(site.origin)) for site in sites] == [
        ("https://a.test", ("b.test",), "https://127.0.0.1"),
        ("http://plain.test", (), "http://127.0.0.2"),
    ]
    left_out = {note.split(".")[0] for note in notes if "left out" in note}
    assert left_out == {"moved", "staging", "office", "quiet", "behind"}
    assert blocks_for(site_address("https://x.c.test"), blocks) == [blocks[1]]
    assert blocks_for(site_address("https://other.test"), blocks) == [blocks[2]]
    with pytest.raises(UsageError, match="access_log off"):
        choose_sites(blocks, [site_address("http://quiet.test")])


def test_paths_for_some_addresses_become_rules():
    rules = "{ allow 127.0.0.1; deny all; }"
    assert server(f"""
        location /staff/ {rules} location =/status {rules} location ~ ^/(a|b)/ {rules}
        location ~ secret {rules} location /files/ {{ internal; }} location ~ /\\. {{ deny all; }}
        location /open {{ deny 192.0.2.1; allow all; }}""").restricted() == (
        ["/staff/", "/status$", "/a/", "/b/", "/files/"],
        ["`location ~ secret`"],
    )


@pytest.mark.parametrize(
    "body",
    [
        "allow 127.0.0.1; deny all; location / { allow all; } location /x/ { index a; }",
        "location /x/ { satisfy any; allow 127.0.0.1; auth_basic staff; }",
        "location /x/ { if ($remote_addr != 127.0.0.1) { return 403; } }",
        "location /x/ { limit_except POST { allow 127.0.0.1; deny all; } }",
        "location /x/ { allow 127.0.0.1; deny 0.0.0.0/0; }",
    ],
)
def test_each_way_to_admit_only_some_addresses_becomes_a_rule(body):
    assert server(body).restricted()[0] == ["/x/"]


def test_a_backend_and_a_server_for_this_machine_alone_are_no_sites():
    blocks = read_servers(
        http("""
        server { listen 8080; server_name a.test; root /w; }
        server { listen 80; server_name a.test; location / { proxy_pass http://cache; } }
        server { listen 127.0.0.1:81; server_name metrics.test; }""")
    )
    (site,), (note,) = choose_sites(blocks, [])
    assert blocks_for(site.url, blocks) == [blocks[1]]
    assert note.startswith("metrics.test is left out")


@pytest.mark.parametrize(
    ("outer", "inner", "files"),
    [
        ("access_log a;", "", {"00-traffic-sitemap.conf"}),
        ("access_log a;", "access_log b;", {"00-traffic-sitemap.conf", "log.conf"}),
        ("access_log a;", "location /x { access_log off; }", {"00-traffic-sitemap.conf"}),
        ("access_log off;", "", {"log.conf"}),
        ("", "", {"00-traffic-sitemap.conf"}),
        ("access_log a; server { }", "", {"http.conf"}),
    ],
)
def test_our_log_goes_only_where_it_displaces_no_other(outer, inner, files, tmp_path):
    (tmp_path / "config.ini").write_text("SiteUrl=http://a.test\nwwwroot=/w\n")
    (site,) = load_settings(Options(tmp_path / "config.ini")).sites
    config = http(f"{outer} include conf.d/*.conf;", a=f"server {{ root /w; {inner} }}")
    places = {"own_folder": OURS, "log": Path("/logs/ours.log"), "default_log": Path("/default")}
    edits = plan_edits(config, {site: read_servers(config)[-1:]}, **places)
    assert {file.name for file, text in edits.files.items() if LOG in text} == files
    assert any('"/default"' in text for text in edits.files.values()) == (not outer)


@pytest.mark.parametrize(
    ("pattern", "create", "expected"),
    [
        ("/l/*.log", "create 0640 www-data adm", ("traffic-sitemap.log", "adm", False)),
        ('"/l/*log"', "copytruncate", ("traffic-sitemap.log", None, False)),
        ("/l/*.log", "create 0640 nginx root", ("traffic-sitemap.jsonl", None, True)),
        ("/l/access.log /*.log", "create 0640 a adm", ("traffic-sitemap.log", None, True)),
    ],
)
def test_our_log_is_rotated_by_exactly_one_rule_and_stays_readable(pattern, create, expected):
    rules = rotation.parse_rules(f"# /l/* {{\n{pattern} {{\n  daily\n  {create}\n}}\n")
    log = rotation.choose_log(Path("/l"), "nginx", list(rules))
    assert (log.path.name, log.group, log.rule is not None) == expected


@pytest.mark.parametrize(
    ("mark", "command"),
    [
        (".finished", "install-apache.py with --extras s3"),
        ("pyvenv.cfg", "bin/python -m pip install s3fs"),
        ("uv-receipt.toml", "uv tool install --with=paramiko --with=s3fs git+file:///clone"),
    ],
)
def test_a_missing_extra_names_the_command_that_fits(mark, command, tmp_path):
    (tmp_path / mark).touch()
    installation = Installation(tmp_path, "git+file:///clone", False, {"s3": "s3fs"}, ("paramiko",))
    assert installation.extra_command("s3").endswith(command)
