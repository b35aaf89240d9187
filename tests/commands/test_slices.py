"""A site that is cut into slices gets the same files as one that is not."""

import random

import pytest

from emit.core import slices
from tests.support.in_process import emit, run
from tests.support.logs import line
from tests.support.project import Project


@pytest.mark.parametrize("seed", [1, 2])
def test_slices_change_no_byte(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    endings = ["/", "/", "/index.html", "/?x=1", "'s", "/feed"]
    lines = [
        line(f"/p{chance.randrange(200)}{chance.choice(endings)}", chance.choice([200] * 9 + [404]))
        for _ in range(1000)
    ]
    outputs = []
    for name in ("whole", "sliced"):
        (tmp_path / name).mkdir()
        project = Project(tmp_path / name, MaxUrlsPerSitemap=70, MergeCacheMemoryMB=256)
        run(project.config, "ingest", project.log(lines), "--now=latest")
        emit(project.config, "--now=latest")
        outputs.append({path.name: path.read_bytes() for path in project.www.iterdir()})
        monkeypatch.setattr(slices, "_ONE_IN", 4)
        monkeypatch.setattr(slices, "_URLS_PER_MB", 0.5)
    assert len(outputs[0]) > 4
    assert outputs[0] == outputs[1]
