"""No damage to a segment or a message makes its reader crash or reach outside it."""

from cache_inputs import ARRAYS, example_requests, example_segment, read_segment, serve_request
from hypothesis import given, settings
from hypothesis import strategies as st

EDITS = st.lists(st.tuples(st.integers(0, 1200), st.sampled_from([0, 1, 64, 127, 128, 255])))
QUICK = settings(derandomize=True, deadline=None, max_examples=200)


def damaged(data, edits):
    changed = bytearray(data)
    for position, value in edits[:3]:
        changed[position % len(data)] = value
    return bytes(changed)


def test_the_undamaged_examples_hold_their_rows():
    for arrays in (read_segment(example_segment()), *serve_request(example_requests()[0])):
        for name, written in ARRAYS.items():
            assert arrays[name].row(2).tolist() == written.row(2).tolist()


@QUICK
@given(EDITS)
def test_a_damaged_segment_is_refused_or_read_within_bounds(edits):
    read_segment(damaged(example_segment(), edits))


@QUICK
@given(st.sampled_from(example_requests()), EDITS)
def test_after_a_damaged_request_the_table_is_still_read_within_bounds(message, edits):
    assert serve_request(damaged(message, edits))
