"""The sizes that tasks settle on, under simulated costs."""

import pytest

from feedline.runtime.pace import MOST_ROWS, TARGET_BYTES, TARGET_SECONDS, Pace


@pytest.mark.parametrize(
    ("fixed", "per_row", "row_bytes", "fewest", "most"),
    [
        (0, 1e-9, 1, MOST_ROWS, MOST_ROWS),
        (0, 1e-9, TARGET_BYTES // 10, 10, 10),
        (0, TARGET_SECONDS / 100, 1, 99, 100),
        (0, 5, 1, 1, 1),
        (0.5, 1e-3, 1, 200, 2000),
    ],
)
def test_tasks_settle_where_their_targets_and_fixed_costs_put_them(
    fixed, per_row, row_bytes, fewest, most
):
    pace, sizes = Pace(), []
    for _ in range(80):
        sizes.append(pace.rows)
        pace.record(pace.rows, fixed + per_row * pace.rows, row_bytes * pace.rows)
    assert sizes[0] == 1
    # Weighted by rows, since a few small tasks among large ones cost little.
    assert fewest <= sum(size**2 for size in sizes[40:]) / sum(sizes[40:]) <= most


def test_the_last_rows_are_shared_only_where_they_are_worth_a_task_each():
    slow, quick = Pace(), Pace()
    slow.record(1, 0.001)
    quick.record(1, 0.000001)
    assert (slow.share(12, idle=4), slow.share(12, idle=1), quick.share(12, idle=4)) == (3, 12, 12)
