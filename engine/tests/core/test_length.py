"""How often `len` and `list` run a pipeline whose size only its data can tell."""

import itertools

import pytest

import feedline as ds


@pytest.mark.parametrize("collect", [list, tuple, sorted, lambda data: [*data]])
def test_collecting_rows_takes_none_for_a_length_hint(collect):
    shared = itertools.count()
    data = ds.GeneratorDataset(lambda: itertools.islice(shared, 5), "value")
    assert [int(value) for (value,) in collect(data)] == [0, 1, 2, 3, 4]


def test_len_answers_beside_a_fresh_iterator():
    data = ds.range(9).filter(lambda x: x % 2)
    rows, size = iter(data), len(data)
    assert (size, len(list(rows))) == (4, 4)


def test_a_count_serves_later_epochs_until_one_disagrees():
    calls, bound = [], 4
    data = ds.range(9).filter(lambda x: calls.append(x) or x < bound)
    for _ in range(3):
        assert len(data) == len(list(data)) == 4
    assert len(calls) == 9 * (1 + 3)
    bound = 6
    assert len(list(data)) == len(data) == 6


def test_a_count_is_made_again_once_a_file_has_grown(tmp_path):
    (path := tmp_path / "lines.txt").write_text("a\n")
    data = ds.TextFileDataset(str(path)).filter(lambda line: True)
    assert len(data) == 1
    path.write_text("a\nb\n")
    next(iter(data))
    assert len(data) == 2
