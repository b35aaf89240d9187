"""Edits the static pages of the site in a folder, and times the refresh that follows.

The service is a running process, so starting Python and a first refresh are not counted.
"""

import sys
import time
from pathlib import Path

from emit.core.progress import Progress
from emit.job import Run
from emit.run.refresh import refresh
from logpipe.settings.load import load_settings, require_data_dir
from logpipe.settings.sources import Options
from tests.benchmark.rings import STATIC_URLS, write_and_visit_static_pages


def main(folder):
    settings = load_settings(Options(config=folder / "config.ini"))
    run, (site,) = Run(settings, require_data_dir(settings), Progress()), settings.sites
    refresh(run, site, STATIC_URLS[:1])
    write_and_visit_static_pages(folder, "A new text")
    started = time.perf_counter()
    refresh(run, site, STATIC_URLS)
    Path("seconds").write_text(str(time.perf_counter() - started))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
