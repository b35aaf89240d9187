"""The merge on a real Dask cluster. The tests share one, and the last ones take it apart."""

import random
import shutil
import sys

import pytest

from emit.traffic import dispatch, partitions
from emit.traffic.merge import SiteLog
from logpipe.errors import Failure
from tests.support import in_process
from tests.support.apache import free_port
from tests.support.dask import Cluster, DieOnce
from tests.support.logs import BROWSER, DAY, GOOGLEBOT, NOON, tagged
from tests.support.project import InstalledProject


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask")) as running:
        yield running


@pytest.fixture(scope="module")
def ingested(tmp_path_factory):
    """Each URL has visits on many days, so in many chunks, and its latest answer decides."""
    project, chance = (
        InstalledProject(tmp_path_factory.mktemp("site"), MaxUrlsPerSitemap=300),
        random.Random(1),
    )
    lines = [
        tagged(
            f"/page/{int(1500 * chance.random() ** 2)}",
            chance.choices([200, 304, 404, 401, 500], [30, 3, 3, 1, 1])[0],
            at=at,
            agent=chance.choice([BROWSER, BROWSER, GOOGLEBOT]),
            robots=chance.choices(["-", "noindex"], [30, 1])[0],
        )
        for at in range(NOON - 8 * DAY, NOON, 60)
    ]
    assert in_process.run(project.config, "ingest", project.log(lines)).exit_code == 0
    return project


def generate(ingested, folder, address=None):
    """The sitemaps and the warnings of a first generation."""
    shutil.copytree(ingested.folder, folder)
    options = [f"--set=DaskScheduler={address}"] if address else []
    done = in_process.run(folder / "config.ini", "emit", "--now", "latest", *options)
    assert done.exit_code == 0, done.output
    files = {path.name: path.read_bytes() for path in (folder / "www").iterdir()}
    return files, " ".join(done.stderr.split())


@pytest.fixture(scope="module")
def expected(ingested, tmp_path_factory):
    files, _ = generate(ingested, tmp_path_factory.mktemp("alone") / "site")
    assert len(files) > 4
    return files


@pytest.fixture
def warnings_on(ingested, expected, tmp_path, monkeypatch):
    """Generates with a scheduler's address. The sitemaps must be those of one machine."""
    monkeypatch.setattr(dispatch, "CHUNK_BYTES", 10_000)
    monkeypatch.setattr(dispatch, "PARTITION_BYTES", 40_000)

    def run(address):
        files, warnings = generate(ingested, tmp_path / "site", address)
        assert files == expected
        return warnings

    return run


def test_an_unreachable_scheduler_leaves_the_merge_here(warnings_on, monkeypatch):
    monkeypatch.setattr(dispatch, "CONNECT_SEC", 0.2)
    assert "does not answer" in warnings_on(f"tcp://127.0.0.1:{free_port()}")


def test_a_missing_extra_is_named(warnings_on, monkeypatch):
    monkeypatch.delitem(sys.modules, dispatch.__name__)
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "pip install -e '.[dask]'" in warnings_on(f"tcp://127.0.0.1:{free_port()}")


def test_two_workers_give_the_same_bytes(cluster, warnings_on):
    assert warnings_on(cluster.address) == ""
    done = cluster.client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert len(done) == 2
    assert all(done.values())


def test_a_worker_of_another_version_is_refused(cluster, warnings_on):
    worker = min(cluster.client.nthreads())

    def set_version(version):
        import logpipe

        logpipe.__version__ = version

    cluster.client.run(set_version, "0.9", workers=[worker])
    try:
        assert f"{worker} has traffic-sitemap 0.9" in warnings_on(cluster.address)
        # As if it had joined after the check.
        job = partitions.Job(SiteLog([], 0), 1, 256, partitions.own_versions())
        with pytest.raises(Failure, match="Install the same"):
            cluster.client.submit(partitions.split_chunk, job, (), b"", workers=[worker]).result()
    finally:
        cluster.client.run(set_version, partitions.own_versions()["traffic-sitemap"])


def test_a_worker_killed_mid_merge_changes_nothing(cluster, warnings_on, tmp_path):
    cluster.client.register_plugin(DieOnce(partitions.merge_partition, tmp_path / "killed"))
    assert warnings_on(cluster.address) == ""
    assert [worker.poll() for worker in cluster.workers].count(None) == 1


def test_losing_every_worker_leaves_the_merge_here(cluster, warnings_on, tmp_path, monkeypatch):
    monkeypatch.setattr(dispatch, "NO_WORKERS_SEC", 1)
    for number in range(len(cluster.workers)):
        cluster.client.register_plugin(DieOnce(partitions.split_chunk, tmp_path / str(number)))
    assert "lost all its workers" in warnings_on(cluster.address)
