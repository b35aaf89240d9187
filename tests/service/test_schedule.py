"""When generations, refreshes and scans are due."""

import pytest

from emit.run.service.schedule import Schedule, Step
from tests.support.logs import DAY


def after_generation(took_sec=1, *, published=True):
    schedule = Schedule()
    schedule.generated(0, took_sec, DAY, published=published)
    return schedule


def test_a_generation_comes_first_then_refreshes_until_the_period_ends():
    assert Schedule().due(0) is Step.GENERATE
    due = after_generation().due
    assert [due(19), due(20), due(DAY - 1), due(DAY)] == [
        None,
        Step.REFRESH,
        Step.REFRESH,
        Step.GENERATE,
    ]


@pytest.mark.parametrize(("took_sec", "retry_sec"), [(1, 20), (100, 1000)])
def test_a_failed_generation_is_retried_but_no_refresh_can_hurry_it(took_sec, retry_sec):
    schedule = after_generation(took_sec, published=False)
    schedule.generate_soon()
    assert schedule.generate_at == retry_sec


def test_touched_pages_bring_the_refresh_forward_and_more_of_them_never_delay_it():
    schedule = after_generation()
    schedule.touch([], 1)
    assert schedule.refresh_at == 20
    schedule.touch(["/a"], 5)
    schedule.touch(["/b"], 6)
    assert (schedule.refresh_at, schedule.touched_urls) == (7, {"/a", "/b"})


def test_slow_work_earns_a_pause_that_edited_pages_cannot_cut_short():
    schedule = after_generation(100)
    schedule.refreshed(0, 30)
    schedule.touch(["/a"], 1)
    schedule.scanned(0, 10)
    schedule.generate_soon()
    assert (schedule.refresh_at, schedule.scan_at, schedule.generate_at) == (120, 300, 300)


def test_edited_settings_get_a_generation_at_once_but_only_if_the_refresh_asks():
    schedule = after_generation(100)
    schedule.edited(5)
    assert schedule.due(7) is Step.REFRESH
    schedule.generate_soon()
    assert schedule.due(7) is Step.GENERATE


def test_a_confirmed_backlog_is_listed_in_about_an_hour():
    schedule = after_generation()
    schedule.has_backlog()
    assert schedule.generate_at == 3620


def test_a_long_inspection_pauses_only_if_it_keeps_the_core_busy():
    schedule = after_generation()
    schedule.goes_on_inspecting(100, took_sec=42, busy_sec=3)
    assert schedule.due(100) is Step.REFRESH
    schedule.goes_on_inspecting(100, took_sec=10, busy_sec=10)
    assert schedule.refresh_at == 140


@pytest.mark.parametrize("sharers", [1, 3])
@pytest.mark.parametrize("took_sec", [5, 20, 42])
def test_an_edit_waits_for_two_slices_that_leave_time_to_publish_it(took_sec, sharers):
    schedule = after_generation()
    schedule.goes_on_inspecting(0, took_sec / sharers, 0)
    assert took_sec + sharers * schedule.slice_sec(sharers, has_news=True) <= 50
    assert sharers * schedule.slice_sec(sharers, has_news=False) == 40
