from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from emit.report.charts import timeline, treemap
from emit.store.state import HistoryEntry
from tests.support.logs import DAY

COUNTS = st.integers(0, 10**7)


def is_inside(box):
    return min(box) >= -1e-9 and max(box.x + box.width, box.y + box.height) <= 100 + 1e-9


@given(st.lists(st.integers(1, 10**7), max_size=19))
def test_treemap_areas_are_in_proportion_and_never_overlap(sizes):
    boxes = list(treemap(sizes))
    assert [b.width * b.height for b in boxes] == approx([1e4 * s / sum(sizes) for s in sizes])
    assert all(map(is_inside, boxes))
    for a, b in combinations(boxes, 2):
        assert b.x >= a.x + a.width - 1e-9 or b.y >= a.y + a.height - 1e-9


@given(st.lists(st.builds(HistoryEntry, st.integers(0, 999 * DAY), *[COUNTS] * 5), max_size=12))
def test_bars_fit_the_chart_and_lose_no_change(history):
    history += [HistoryEntry(0, 0, 0, 0, 0, 0), HistoryEntry(DAY, 0, 0, 0, 0, 0)]
    history += [HistoryEntry(history[0].at + 40 * DAY, 0, 0, 0, 0, 0)]
    chart = timeline(history)
    assert sum(c.entry.removed for c in chart.columns) == sum(e.removed for e in history)
    for column in chart.columns:
        assert all(map(is_inside, (column.added, column.changed, column.removed)))
        assert 0 <= chart.listed.y(column.entry.listed) <= 100


def test_frequent_generations_are_summed_by_day():
    chart = timeline([HistoryEntry(hour * 3600, hour, 1, 0, 0, 0) for hour in range(960)])
    expected = [(24 * day + 23, 24) for day in range(40)]
    assert [(c.entry.listed, c.entry.added) for c in chart.columns] == expected
