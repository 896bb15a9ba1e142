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
