"""Brings a site's report up to date after a job. A failure here is only ever a warning."""

from emit.core.run import Run, warning_only
from emit.core.workspace import Workspace
from emit.jobs.alerts import find_alerts
from emit.output.report.write import report_folder, write_report
from emit.traffic.overview import Overview
from logpipe.settings.schema import Site


def update_report(run: Run, work: Workspace, overview: Overview, site: Site, now: int) -> None:
    with warning_only(run, f"The report on {site.url} is not up to date."), work.temporary():
        alerts = find_alerts(work, run.data, overview, now, site)
        write_report(run, work, overview, site, report_folder(run.data, site), alerts, now=now)
