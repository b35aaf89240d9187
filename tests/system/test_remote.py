"""Remote folders and the copying of sitemaps, against a folder and real S3 and SSH servers."""

import json
import shutil
import stat
import sys
import traceback
from itertools import count

import pytest

from emit.publish.bundle import published_files
from emit.publish.folder import SitemapFolder
from emit.publish.formats import xml
from emit.publish.remote import folder as remote_folder
from emit.publish.remote.folder import RemoteError, open_remote
from emit.publish.remote.mirror import pull, push
from logpipe.errors import Failure, NoRoom
from tests.support.apache import free_port
from tests.support.s3 import BUCKET, KEY_ID, SECRET
from tests.support.sshd import SshServer, new_key

KEY = "0123456789abcdef" * 2
MANIFEST = "manifest.json"
FIRST = "sitemap-pages-0001.xml.gz"


@pytest.fixture(scope="module")
def ssh_server(tmp_path_factory):
    with SshServer(tmp_path_factory.mktemp("ssh")) as server:
        yield server


@pytest.fixture
def ssh(ssh_server, monkeypatch):
    for name, value in ssh_server.environment.items():
        monkeypatch.setenv(name, value)
    return ssh_server


@pytest.fixture
def root(tmp_path):
    (tmp_path / "the store").mkdir()
    return tmp_path / "the store"


@pytest.fixture(params=["folder", "s3", "ssh"])
def remote(request, root):
    if request.param == "folder":
        url = root.as_uri()
    else:
        server = request.getfixturevalue(request.param)
        url = server.url(root.parent.name if request.param == "s3" else root)
    with open_remote(url) as opened:
        yield opened


@pytest.fixture
def shared(root):
    with open_remote(str(root)) as opened:
        yield opened


def publish(folder, pages):
    """One part for each number and URL."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    names = [f"sitemap-pages-{number:04}.xml.gz" for number in pages]
    for name, page in zip(names, pages.values(), strict=True):
        entry = f"<url><loc>https://example.com/{page}</loc></url>\n".encode()
        (folder / name).write_bytes(xml.part([entry], debug=False, compress=True))
    locs = [f"https://example.com/{name}" for name in names]
    (folder / "sitemap.xml").write_bytes(xml.index(locs, [], debug=None))
    (folder / f"{KEY}.txt").write_text(KEY)
    return published_files(SitemapFolder(folder, "sitemap"), KEY)


def copy(remote, wwwroot, require_room=lambda *_: None):
    return pull(remote, "site", MANIFEST, SitemapFolder(wwwroot, "sitemap"), require_room)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def refusal(url) -> str:
    """All that a traceback would show of it."""
    with pytest.raises(RemoteError) as caught, open_remote(url):
        pass
    return "".join(traceback.format_exception(caught.value))


def test_files_are_written_listed_replaced_and_removed(remote):
    assert (remote.names(), remote.names("a"), remote.read("a/b/c")) == ([], [], None)
    large = bytes(range(256)) * 1000
    remote.write("a/b/c", b"old")
    remote.write("a/b/c", large)
    remote.write("a/empty", b"")
    remote.write("ab", b"kept")
    assert remote.names("a") == ["b", "empty"]
    assert (remote.read("a/b/c"), remote.read("a/empty")) == (large, b"")
    for name in ("a*", "a", "a"):
        remote.remove(name)
    assert (remote.names(), remote.read("a/b/c"), remote.read("ab")) == (["ab"], None, b"kept")


def test_a_file_past_the_limit_is_refused(remote, monkeypatch):
    remote.write("large", b"12345")
    monkeypatch.setattr(remote_folder, "MAX_FILE_BYTES", 4)
    with pytest.raises(RemoteError, match="large: larger than"):
        remote.read("large")


def test_a_copy_follows_what_is_published(remote, tmp_path):
    source, wwwroot = tmp_path / "source", tmp_path / "wwwroot"
    assert copy(remote, wwwroot) is None
    files = publish(source, {1: "a", 2: "b", 3: "c"})
    assert push(files, remote, "site", MANIFEST) == 5
    assert push(files, remote, "site", MANIFEST, {"robots": True}) == 0
    pulled = copy(remote, wwwroot)
    assert (pulled.written, pulled.notes) == (5, {"robots": True})
    assert contents(wwwroot) == contents(source)

    assert push(publish(source, {1: "a", 2: "bb"}), remote, "site", MANIFEST) == 2
    pulled = copy(remote, wwwroot)
    assert (pulled.written, pulled.removed) == (2, 1)
    assert contents(wwwroot) == contents(source)
    assert remote.names("site") == sorted([*contents(source), MANIFEST])


@pytest.mark.parametrize("writes", range(1, 5))
@pytest.mark.parametrize("then", [{1: "a", 2: "b"}, {1: "aa", 3: "c"}], ids=["back", "on"])
def test_an_interrupted_push_is_not_copied_and_is_made_good(
    shared, tmp_path, monkeypatch, writes, then
):
    source, wwwroot = tmp_path / "source", tmp_path / "wwwroot"
    push(publish(source, {1: "a", 2: "b"}), shared, "site", MANIFEST)
    copy(shared, wwwroot)
    before, write, calls = contents(wwwroot), shared.write, count()

    def failing(name, data):
        if next(calls) == writes:
            raise RemoteError("down")
        write(name, data)

    monkeypatch.setattr(shared, "write", failing)
    with pytest.raises(RemoteError):
        push(publish(source, {1: "aa", 3: "c"}), shared, "site", MANIFEST)
    assert copy(shared, wwwroot) is None
    assert contents(wwwroot) == before

    push(publish(source, then), shared, "site", MANIFEST)
    copy(shared, wwwroot)
    assert contents(wwwroot) == contents(source)
    assert shared.names("site") == sorted([*contents(source), MANIFEST])


@pytest.mark.parametrize("kind", ["ssh", "s3"])
def test_an_upload_that_stops_at_any_step_leaves_a_valid_sitemap(
    kind, request, root, tmp_path, monkeypatch
):
    server, left = request.getfixturevalue(kind), [-1]
    old = publish(tmp_path / "old", {1: "a", 2: "b"})
    new = publish(tmp_path / "new", {1: "aa", 3: "c"})
    editions = [contents(tmp_path / "old"), contents(tmp_path / "new")]

    def failing(change):
        def attempt(*args):
            left[0] -= 1
            if left[0] == -1:
                raise RemoteError("down")
            change(*args)

        return attempt

    def served():
        return {name: host.read(name) for name in host.names() if name != MANIFEST}

    with open_remote(server.url(root if kind == "ssh" else "public"), public=True) as host:
        monkeypatch.setattr(host, "write", failing(host.write))
        monkeypatch.setattr(host, "remove", failing(host.remove))
        for step in range(6):
            push(old, host, "", MANIFEST)
            left[0] = step
            with pytest.raises(RemoteError, match="down"):
                push(new, host, "", MANIFEST)
            files = served()
            assert all(any(item in e.items() for e in editions) for item in files.items())
            (indexed,) = (e for e in editions if e["sitemap.xml"] == files["sitemap.xml"])
            assert indexed.keys() <= files.keys()
            push(new, host, "", MANIFEST)
            assert served() == editions[1]
    if kind == "s3":
        stored = server.client.head_object(Bucket=BUCKET, Key="public/sitemap.xml")
        assert stored["ContentType"] == "application/xml"


def test_a_damaged_file_or_a_full_disk_leaves_wwwroot_as_it_was(shared, tmp_path):
    wwwroot, files = tmp_path / "wwwroot", publish(tmp_path / "source", {1: "a"})
    push(files, shared, "site", MANIFEST)

    def room_for_the_key_only(size, _folder):
        if size > len(KEY):
            raise NoRoom

    with pytest.raises(NoRoom):
        copy(shared, wwwroot, room_for_the_key_only)
    shared.write("site/sitemap.xml", b"damaged")
    assert copy(shared, wwwroot) is None
    assert contents(wwwroot) == {}
    shared.remove("site/sitemap.xml")
    assert push(files, shared, "site", MANIFEST) == 1


@pytest.mark.parametrize("name", ["sitemap.xml", FIRST, f"{KEY}.txt"])
def test_someone_elses_file_is_never_replaced(shared, tmp_path, name):
    wwwroot, files = tmp_path / "wwwroot", publish(tmp_path / "source", {1: "a"})
    push(files, shared, "site", MANIFEST)
    wwwroot.mkdir()
    (wwwroot / name).write_text("theirs")
    with pytest.raises(Failure, match="not written by this program"):
        copy(shared, wwwroot)
    with open_remote(str(wwwroot), public=True) as host, pytest.raises(Failure, match="left alone"):
        push(files, host, "", MANIFEST)
    assert contents(wwwroot) == {name: b"theirs"}


@pytest.mark.parametrize("name", ["index.php", "../sitemap.xml", "robots.txt"])
def test_a_manifest_reaches_only_sitemaps(shared, root, tmp_path, name):
    shared.write("site/other", b"")
    (root / "site" / name).write_text("theirs")
    manifest = {"version": 1, "files": {name: "0", "sitemap.xml": "0"}, "notes": {}}
    shared.write(f"site/{MANIFEST}", json.dumps(manifest).encode())
    with pytest.raises(RemoteError, match="nothing was copied"):
        copy(shared, tmp_path / "wwwroot")
    push(publish(tmp_path / "source", {1: "a"}), shared, "site", MANIFEST)
    assert (root / "site" / name).read_text() == "theirs"


def test_a_newer_manifest_is_left_untouched(shared, root, tmp_path):
    shared.write(MANIFEST, b'{"version": 2}')
    with pytest.raises(RemoteError, match="Upgrade"):
        push(publish(tmp_path / "source", {1: "a"}), shared, "", MANIFEST)
    assert contents(root) == {MANIFEST: b'{"version": 2}'}


def test_the_draft_of_a_killed_writer_is_hidden_and_then_cleared(shared, root):
    (root / ".a.traffic-sitemap-draft").write_text("ha")
    assert shared.names() == []
    shared.write("a", b"whole")
    assert contents(root) == {"a": b"whole"}


@pytest.mark.parametrize(("public", "modes"), [(False, [0o770, 0o660]), (True, [0o755, 0o644])])
def test_files_are_as_open_as_their_root_unless_public(ssh, root, public, modes):
    root.chmod(0o770)
    for name, url in (("folder", str(root)), ("ssh", ssh.url(root))):
        with open_remote(url, public=public) as remote:
            remote.write(f"{name}/file", b"")
        paths = (root / name, root / name / "file")
        assert [stat.S_IMODE(path.stat().st_mode) for path in paths] == modes


def test_a_share_that_went_away_is_not_taken_for_empty_or_made_anew(ssh, root):
    for url in (str(root), ssh.url(root)):
        root.mkdir(exist_ok=True)
        with open_remote(url) as remote:
            root.rmdir()
            for use in (remote.names, remote.read, remote.remove, lambda n: remote.write(n, b"")):
                with pytest.raises(RemoteError, match="mount it"):
                    use("a/b")
        assert "mount it" in refusal(url)
        assert not root.exists()


def test_an_unknown_or_changed_host_key_or_a_wrong_login_is_refused(
    ssh, root, tmp_path, monkeypatch, capfd
):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".ssh").mkdir()
    other_key, known_hosts = new_key(tmp_path / ".ssh/id_ed25519"), tmp_path / ".ssh/known_hosts"
    assert "key is not in ~/.ssh/known_hosts" in refusal(ssh.url(root))
    known_hosts.write_text(f"[127.0.0.1]:{ssh.port} {other_key}")
    assert "key differs" in refusal(ssh.url(root))
    known_hosts.write_text(ssh.known_host)
    assert "could not log in" in refusal(ssh.url(root))
    assert capfd.readouterr().err == ""


def test_s3_failures_are_explained_without_credentials(s3, monkeypatch):
    assert "no such folder or bucket" in refusal("s3://missing/prefix")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET + "-wrong")
    refused = refusal(s3.url("prefix"))
    monkeypatch.setenv("AWS_ENDPOINT_URL_S3", f"http://127.0.0.1:{free_port()}/{SECRET}")
    down = refusal(s3.url("prefix"))
    assert "access was refused" in refused
    assert "does not answer" in down
    assert SECRET not in refused + down
    assert KEY_ID not in refused + down


@pytest.mark.parametrize(
    "url",
    ["sftp://me:{}@127.0.0.1/a", "sftp://me:a/{}@127.0.0.1", "s3://{}@store", "s3://store?key={}"],
)
def test_a_url_with_a_credential_is_refused_unechoed(s3, url):
    message = refusal(url.format(SECRET))
    assert "no password" in message
    assert SECRET not in message


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "emit.publish.remote.sftp", raising=False)
    monkeypatch.setitem(sys.modules, "paramiko", None)
    assert "pip install -e '.[sftp]'" in refusal(f"sftp://127.0.0.1:{free_port()}/a")
