"""`status`, `doctor`, the report and the metrics give one verdict, in the same words."""

import json

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.commands.test_pipe import consumer, send
from tests.support.in_process import run
from tests.support.logs import DAY, NOON, SITE, iso, line
from tests.support.project import Project
from tests.support.report import Report
from tests.support.waiting import wait_for

INDEX = "trafficbasedsspsitemap.xml"


class Published(Project):
    """A healthy site with 200 pages."""

    def __init__(self, folder, **settings):
        super().__init__(folder, Origin="none", **settings)
        self.now, self.options = NOON, []
        times = (NOON - 2 * DAY, NOON)  # Pages that were visited on one day only are never held.
        self.ingest([line(f"/page-{n}.html", at=at) for at in times for n in range(200)])
        assert self.ask("emit").exit_code == 0

    def ask(self, command, *args):
        return run(self.config, command, "--now", iso(self.now), *self.options, *args)

    def agreed_causes(self) -> list[str]:
        """Check that all four show the same alerts, and return their causes."""
        metrics = self.folder / "sitemap.prom"
        status = self.ask("status", "--json", "--prometheus", metrics)
        alerts = json.loads(status.stdout)["alerts"]
        assert all(list(alert) == ["since", "cause", "remedy", "site"] for alert in alerts)

        doctor = self.ask("doctor")
        assert status.exit_code == doctor.exit_code == (1 if alerts else 0), doctor.output
        failures = [one for one in doctor.stdout.splitlines() if one.startswith("FAIL")]
        assert [one.partition(": ")[2] for one in failures] == [
            f"{alert['cause']} {alert['remedy']}" for alert in alerts
        ]

        families = text_string_to_metric_families(metrics.read_text())
        values = {sample.name: sample.value for family in families for sample in family.samples}
        assert values["traffic_sitemap_problems"] == len(alerts)
        return [alert["cause"] for alert in alerts]

    def reported_causes(self) -> list[str]:
        causes = self.agreed_causes()
        assert self.ask("report").exit_code == 0
        verdict = Report(self).section("verdict")
        assert (f"{len(causes)} problem" if causes else "is published") in verdict
        assert all(cause in verdict for cause in causes)
        return causes


def hold(site):
    site.now += 31 * DAY
    site.ingest([line("/page-0.html", at=site.now)])
    site.ask("emit")


def stopped_consumer(site):
    with consumer(site) as process:
        send(process, line("/new.html", at=NOON))
        wait_for(lambda: site.visits()["/new.html"], 1)


def failing_source(site):
    site.options = [f"--set=UrlList={site.folder / 'gone.txt'}"]
    site.ask("emit")


def removed_part(site):
    next(site.www.glob("*-pages-*")).unlink()


def foreign_index(site):
    (site.www / INDEX).write_text("<sitemapindex/>")


def overdue_generation(site):
    site.now += 3 * DAY
    site.ingest([line("/page-0.html", at=site.now)])


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (hold, "would fall from 200 URLs to 1"),
        (stopped_consumer, "No consumer is running"),
        (failing_source, "gone.txt"),
        (removed_part, "has been removed or replaced"),
        (foreign_index, "was not written by this program"),
        (overdue_generation, "Generations are overdue"),
    ],
)
def test_all_four_name_the_fault(tmp_path, fault, expected):
    site = Published(tmp_path)
    fault(site)
    (cause,) = site.reported_causes()
    assert expected in cause


def test_a_warning_shows_in_doctor_and_fails_nothing(tmp_path):
    site = Published(tmp_path)
    site.now += DAY + 60
    assert site.reported_causes() == []
    assert "No visit has arrived for over a day" in site.ask("doctor").stdout


def test_a_site_without_visits_fails_though_other_lines_arrive(tmp_path):
    site = Published(tmp_path, VisitTimeoutSec=3600)
    site.now += 7200
    site.run("ingest", site.log([line("/style.css", at=site.now)]), exit_code=1)
    assert site.reported_causes() == ["No visit has arrived within VisitTimeoutSec."]


def test_a_site_with_a_source_needs_no_visits(tmp_path):
    (tmp_path / "urls.txt").write_text(f"{SITE}/a.html\n")
    project = Project(tmp_path, Origin="none", UrlList="urls.txt")
    project.run("emit")
    project.run("status")
    project.run("doctor")


def test_a_full_disk_is_one_alert(tmp_path):
    site = Published(tmp_path)
    site.options = [f"--set=DiskMinFreeMB={10**9}"]
    (cause,) = site.agreed_causes()  # There is no room for a report.
    assert "DiskMinFreeMB" in cause


def test_doctor_names_a_damaged_catalog_and_goes_on(tmp_path):
    site = Published(tmp_path)
    for table in site.data.glob("catalog/*/urls*.parquet"):
        table.write_bytes(b"damaged")
    (cause,) = site.agreed_causes()
    assert cause.endswith("is damaged.")
    assert "IndexNow key" in site.ask("doctor").stdout
