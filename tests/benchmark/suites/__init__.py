"""What is measured. A suite is a context that gives its cases, the yardstick first."""

from tests.benchmark.suites.cluster import cluster
from tests.benchmark.suites.emitting import answers, emit
from tests.benchmark.suites.heavy_pages import heavy_pages
from tests.benchmark.suites.inspecting import folder, inspection
from tests.benchmark.suites.reading import distinct, formats, shapes, zipf
from tests.benchmark.suites.rule_files import rule_files
from tests.benchmark.suites.service import service
from tests.benchmark.suites.serving import apache
from tests.benchmark.suites.site_model import model, slots
from tests.benchmark.suites.sites import sites

PROGRAMS = ("apache2", "goaccess", "mawk", "time", "wrk")
SUITES = {
    suite.__name__: suite
    for suite in (
        zipf,
        distinct,
        shapes,
        formats,
        emit,
        answers,
        rule_files,
        sites,
        apache,
        folder,
        inspection,
        heavy_pages,
        model,
        slots,
        cluster,
        service,
    )
}
