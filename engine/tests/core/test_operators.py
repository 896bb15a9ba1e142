"""Each operator's own rules."""

import threading

import numpy as np
import pytest
from engine_support import column_of, rows_of, wait_until

import feedline as ds
from feedline import errors


def table(**columns):
    return ds.NumpySlicesDataset(columns, shuffle=False)


def ragged(*lengths):
    return ds.GeneratorDataset(lambda: (np.arange(1, n + 1) for n in lengths), ["x"])


@pytest.mark.parametrize(
    ("inputs", "outputs", "function", "expected"),
    [
        (None, None, lambda a: -a, {"a": -1, "b": 2, "c": 3}),
        ("b", "z", lambda b: -b, {"a": 1, "z": -2, "c": 3}),
        (["c", "a"], ["p", "q"], lambda c, a: (c * 10, a * 10), {"q": 10, "b": 2, "p": 30}),
        (["b", "c"], "z", lambda b, c: b + c, {"z": 5, "a": 1}),
        ("c", ["p", "q"], lambda c: (c, [c, c]), {"p": 3, "q": [3, 3], "a": 1, "b": 2}),
    ],
)
def test_map_places_its_outputs(inputs, outputs, function, expected):
    data = table(a=[1], b=[2], c=[3]).map(function, inputs, outputs)
    (row,) = rows_of(data)
    assert [(name, value.tolist()) for name, value in row.items()] == list(expected.items())
    assert data.get_col_names() == list(expected)


def test_python_values_become_arrays_whatever_their_neighbours_are():
    given = [1, 2.5, True, "é", b"x", [1, 2], np.float32(1), 7]
    rows = rows_of(ds.range(len(given)).map(lambda at: given[at]))
    for row, value in zip(rows, given, strict=True):
        assert row["value"].dtype == np.asarray(value).dtype
        assert row["value"].tolist() == value


@pytest.mark.parametrize(
    ("build", "error", "phrase"),
    [
        (lambda d: d.map(abs, "nope"), errors.ColumnError, "'nope' does not exist"),
        (lambda d: d.map(abs, "a", "b"), errors.ColumnError, "'b' would exist twice"),
        (lambda d: d.map(lambda a: None), errors.TransformError, "NoneType"),
        (lambda d: d.map(lambda a: ()), errors.TransformError, "NoneType"),
        (lambda d: d.map(lambda a: (a, a)), errors.TransformError, "returned 2 columns"),
        (lambda d: d.map(lambda a: next(iter(()))), errors.TransformError, "StopIteration"),
        (lambda d: d.map(lambda a: b"x\0"), RuntimeError, "uint8"),
        (lambda d: d.map(lambda a: np.zeros(a)).batch(2), errors.ShapeError, "column 'a'"),
        (lambda d: d.map(lambda a: [1, 1.0][a - 1]).batch(2), errors.ShapeError, "float64"),
        (lambda d: d.project("nope"), errors.ColumnError, "project"),
        (lambda d: d.rename("a", "b"), errors.ColumnError, "twice"),
        (lambda d: d.zip(d), errors.ColumnError, "twice"),
        (lambda d: d + d.project(["b", "a"]), errors.ColumnError, "differ"),
        (lambda d: d + d.map(lambda a: a / 2), errors.ShapeError, "float64"),
        (lambda d: d + d.batch(1), errors.ShapeError, "rank 1"),
        (lambda d: d.filter(lambda a, b: 1 / 0), errors.TransformError, "ZeroDivisionError"),
        (lambda d: d.flat_map(lambda a, b: [a]), errors.TransformError, "Dataset"),
        (lambda d: d.flat_map(lambda *row: next(iter(()))), errors.TransformError, "row 0"),
        (
            lambda d: d.batch(2, per_batch_map=lambda *columns: next(iter(()))),
            errors.TransformError,
            "batch 0",
        ),
        (lambda d: d.batch(lambda info: 0), errors.TransformError, "batch_size"),
    ],
)
def test_faults_are_raised_while_iterating(build, error, phrase):
    data = build(table(a=[1, 2], b=[3, 4]))
    with pytest.raises(error, match=phrase):
        rows_of(data)


@pytest.mark.parametrize(
    ("build", "error"),
    [
        (lambda d: d.batch(0), ValueError),
        (lambda d: d.batch(True), TypeError),
        (lambda d: d.batch(2, input_columns="value"), ValueError),
        (lambda d: d.shuffle(1), ValueError),
        (lambda d: d.repeat(0), ValueError),
        (lambda d: d.take(0), ValueError),
        (lambda d: d.skip(-1), ValueError),
        (lambda d: d.map(3), TypeError),
        (lambda d: d.map([]), ValueError),
        (lambda d: d.map(abs, num_parallel_workers=0), ValueError),
        (lambda d: d.map(abs, on_error="ignore"), ValueError),
        (lambda d: d.map(abs, cache=True), TypeError),
        (lambda d: ds.zip([d, d]), TypeError),
        (lambda d: d.apply(lambda each: 3), TypeError),
        (lambda d: d.rename(["a", "b"], ["c"]), ValueError),
        (lambda d: d.map_and_batch(abs, 0), ValueError),
        (lambda d: d.bucket_batch_by_length("value", [3, 3], [1, 1, 1]), ValueError),
        (lambda d: d.bucket_batch_by_length("value", [3], [1]), ValueError),
        (lambda d: d.split([0.5, 0.4]), ValueError),
        (lambda d: d.split([5, 4]), RuntimeError),
        (lambda d: d.split([0.99, 0.01]), RuntimeError),
    ],
)
def test_bad_arguments_are_refused_at_the_call(build, error):
    with pytest.raises(error):
        build(ds.range(10))


def fail_at_37(value):
    if value == 37:
        raise KeyError("oops")
    return value


@pytest.mark.parametrize(
    ("finish", "expected"),
    [
        (lambda d: d, list(range(37))),
        (lambda d: d.batch(10), np.arange(30).reshape(3, 10).tolist()),
        (lambda d: d.filter(lambda x: x % 2), list(range(1, 37, 2))),
        (lambda d: ds.range(99).zip(d.rename("value", "y")), list(range(37))),
        (lambda d: (ds.range(3) + d).batch(20), [[0, 1, 2, *range(17)], list(range(17, 37))]),
    ],
)
def test_rows_before_a_failing_row_arrive_first(finish, expected):
    rows, seen = iter(finish(ds.range(500).map(fail_at_37))), []
    with pytest.raises(RuntimeError, match=r"fail_at_37 failed on row 37.*KeyError: 'oops'") as e:
        seen.extend(row[0].tolist() for row in rows)
    assert seen == expected
    assert isinstance(e.value.__cause__, KeyError)
    assert list(rows) == []


def test_a_vectorised_transform_fails_at_its_first_unfit_row():
    images = ds.range(200).map(lambda n: np.zeros((2 if n in (90, 95) else 4, 4, 3), np.uint8))
    seen = []
    with pytest.raises(RuntimeError, match="RandomCrop failed on row 90"):
        seen.extend(iter(images.map(ds.vision.RandomCrop(3))))
    assert len(seen) == 90


def test_skipped_rows_are_counted_and_reported(caplog):
    calls = []
    data = table(a=np.arange(50), b=np.arange(50) * 2)
    data = data.map([lambda a: calls.append(int(a)) or a, fail_at_37], on_error="skip")
    rows = data.create_tuple_iterator(num_epochs=1)
    assert [[int(a), int(b)] for a, b in rows] == [[n, 2 * n] for n in range(50) if n != 37]
    assert sorted(calls) == list(range(50))
    assert rows.skipped.total == 1
    assert "row 37" in rows.skipped.reasons[0]
    assert "oops" in caplog.text


def test_skip_does_not_hide_a_failure_of_an_earlier_step():
    with pytest.raises(RuntimeError, match="oops"):
        rows_of(ds.range(50).map(fail_at_37).map(abs, on_error="skip"))


def test_functions_cannot_change_stored_rows_or_each_others_results():
    stored, reused = np.zeros((20, 3)), np.zeros(3)

    def edit(row):
        row += 1
        return row

    def reuse(value):
        reused[:] = value
        return reused

    data = table(x=stored).filter(lambda row: edit(row).any()).map(edit)
    assert column_of(data, "x") == column_of(data, "x") == np.ones((20, 3)).tolist()
    assert not stored.any()
    in_order = ds.range(20).map(reuse, num_parallel_workers=1)
    assert column_of(in_order) == [[n] * 3 for n in range(20)]


def test_one_worker_calls_a_function_in_order():
    calls = []
    rows_of(ds.range(3000).map(lambda x: calls.append(int(x)) or x, num_parallel_workers=1))
    assert calls == list(range(3000))


def test_an_explicit_worker_count_overrides_the_global_one():
    ds.config.set_num_parallel_workers(1)
    together = threading.Barrier(4, timeout=20)
    data = ds.range(4).map(lambda x: together.wait(), num_parallel_workers=4)
    assert sorted(column_of(data)) == [0, 1, 2, 3]


def test_batch_info_counts_batches_by_pass_and_epochs_by_iterator():
    def label(values, info):
        return ([np.array([info.get_epoch_num(), info.get_batch_num()])],)

    rows = ds.range(4).batch(2, per_batch_map=label).repeat(2).create_tuple_iterator(num_epochs=2)
    for epoch in range(2):
        assert [row[0].tolist() for row in rows] == [[[epoch, 0]], [[epoch, 1]]] * 2


def test_per_batch_map_rearranges_columns():
    def add(a, b, info):
        return [x + y for x, y in zip(a, b, strict=True)]

    data = table(c=[0, 0], a=[1, 2], b=[3, 4]).batch(2, False, None, add, ["a", "b"], "sum")
    assert [(k, v.tolist()) for k, v in rows_of(data)[0].items()] == [
        ("sum", [4, 6]),
        ("c", [0, 0]),
    ]


def test_a_callable_batch_size():
    data = ds.range(8).batch(lambda info: info.get_batch_num() + 1)
    assert column_of(data) == [[0], [1, 2], [3, 4, 5], [6, 7]]
    assert (len(data), data.get_batch_size()) == (4, -1)


def test_shapes_need_agree_only_within_a_batch():
    assert column_of(ragged(1, 1, 2, 2).batch(2), "x") == [[[1], [1]], [[1, 2], [1, 2]]]


@pytest.mark.parametrize(
    ("pad_info", "expected"),
    [
        ({}, [[1, 0, 0], [1, 2, 3]]),
        ({"x": (None, -1)}, [[1, -1, -1], [1, 2, 3]]),
        ({"x": ([2], 9)}, [[1, 9], [1, 2]]),
        ({"x": ([4], None)}, [[1, 0, 0, 0], [1, 2, 3, 0]]),
    ],
)
def test_padded_batch(pad_info, expected):
    assert column_of(ragged(1, 3).padded_batch(2, pad_info=pad_info), "x") == [expected]


def test_padding_of_strings_and_of_several_axes():
    rows = [(["é"], np.ones((1, 3))), (["bb", "c"], np.ones((2, 1)))]
    data = ds.GeneratorDataset(rows, ["s", "m"], shuffle=False)
    (row,) = rows_of(data.padded_batch(2, pad_info={"s": ([3], "<pad>"), "m": ([None, 2], 5)}))
    assert row["s"].tolist() == [["é", "<pad>", "<pad>"], ["bb", "c", "<pad>"]]
    assert row["m"].tolist() == [[[1, 1], [5, 5]], [[1, 5], [1, 5]]]


def test_buckets_pad_to_the_longest_row_or_to_their_boundary():
    data = ragged(1, 4, 2, 3, 1).bucket_batch_by_length("x", [3, 6], [2, 3, 1])
    assert column_of(data, "x") == [[[1, 0], [1, 2]], [[1]], [[1, 2, 3, 4], [1, 2, 3, 0]]]

    def bounded(*lengths):
        padding = {"x": ([None], 0)}
        return ragged(*lengths).bucket_batch_by_length("x", [3, 6], [1] * 3, None, padding, True)

    assert column_of(bounded(1, 3), "x") == [[[1, 0]], [[1, 2, 3, 0, 0]]]
    with pytest.raises(errors.ShapeError, match="boundary"):
        rows_of(bounded(6))


def test_an_endless_repeat_can_be_cut():
    endless = ds.range(3).repeat()
    assert column_of(endless.take(5)) == [0, 1, 2, 0, 1]
    assert column_of(endless.zip(ds.range(4).rename("value", "y"))) == [0, 1, 2, 0]
    assert [len(endless), len(endless.take(5)), len(endless.filter(lambda x: x))] == [3, 5, 2]
    assert column_of(endless.filter(lambda x: x).take(3)) == [1, 2, 1]
    assert column_of(ds.range(0).repeat()) == []


def test_many_datasets_can_be_added_together():
    data = sum((ds.range(n, n + 1) for n in range(1, 1200)), ds.range(1))
    assert column_of(data) == list(range(1200))


@pytest.mark.parametrize(
    ("sizes", "expected"), [([0.25, 0.25, 0.5], [3, 2, 5]), ([0.15, 0.15, 0.7], [1, 2, 7])]
)
def test_split_sizes(sizes, expected):
    parts = ds.range(10).split(sizes, randomize=False)
    assert [len(part) for part in parts] == expected
    assert [value for part in parts for value in column_of(part)] == list(range(10))


@pytest.mark.parametrize("seed", [None, 1])
@pytest.mark.parametrize(
    "source",
    [
        lambda: ds.NumpySlicesDataset(np.arange(60)),
        lambda: ds.GeneratorDataset(lambda: iter(range(60)), ["x"]).shuffle(20),
    ],
)
def test_the_parts_of_shuffled_data_stay_disjoint_and_still_reshuffle(source, seed):
    ds.config.set_seed(seed)
    train, valid = source().split([0.75, 0.25])
    first, second = ([int(row[0]) for row in train] for _ in range(2))
    assert first != second
    assert sorted(first) == sorted(second)
    ds.config.set_seed(99)
    assert sorted(first + [int(row[0]) for row in valid]) == list(range(60))


def test_augmentation_below_a_split_is_fresh_in_each_epoch():
    part, _ = ds.range(8).map(lambda x: ds.rng().random()).split([4, 4])
    assert not {float(row[0]) for row in part} & {float(row[0]) for row in part}


def test_a_sharded_dataset_cannot_be_split():
    with pytest.raises(RuntimeError, match="sharded"):
        ds.NumpySlicesDataset(np.arange(8), num_shards=2, shard_id=0).split([2, 2])


def test_sparse_values_batch():
    data = ds.range(3).map(lambda n: ds.SparseTensor([[n]], [n + 1], [3])).batch(3)
    assert rows_of(data)[0]["value"].to_dense().tolist() == np.diag([1, 2, 3]).tolist()


def test_concat_calls_a_function_once_for_each_row():
    def edit(x):
        x += 100
        return x

    data = ds.GeneratorDataset(lambda: iter([np.ones(1, int)]), ["x"]).map(edit)
    assert column_of(data + data, "x") == [[101], [101]]


def test_an_endless_repeat_outlasts_an_empty_pass_but_not_a_filter_that_drops_all():
    ds.config.set_seed(0)
    assert (
        len(column_of(ds.range(1).filter(lambda x: ds.rng().random() < 0.3).repeat().take(20)))
        == 20
    )
    with pytest.raises(RuntimeError, match="gave no rows"):
        rows_of(ds.range(1).filter(lambda x: False).repeat())


@pytest.mark.parametrize(
    ("seed", "one_source", "in_step"), [(1, False, True), (None, True, True), (None, False, False)]
)
def test_when_zipped_shuffles_stay_in_step(seed, one_source, in_step):
    ds.config.set_seed(seed)
    first, second = (ds.NumpySlicesDataset(np.arange(40), ["a"]) for _ in range(2))
    rows = rows_of(first.zip((first if one_source else second).rename("a", "b")))
    assert all(row["a"] == row["b"] for row in rows) == in_step


def test_the_rows_of_one_slow_batch_are_shared_among_the_workers():
    together = threading.Barrier(4, timeout=20)
    data = ds.range(4).map_and_batch(lambda x: together.wait(), 4, num_parallel_calls=4)
    assert sorted(column_of(data)[0]) == [0, 1, 2, 3]


def test_long_chains_of_steps():
    data = ds.range(3)
    for step in range(100):
        data = data.map(lambda x: x + 1).rename(f"c{step - 1}" if step else "value", f"c{step}")
    assert column_of(data, "c99") == [100, 101, 102]


def test_lists_of_words_and_empty_lists_can_be_padded():
    lines = ds.GeneratorDataset(["a bb", "", "ccc"], ["x"], shuffle=False)
    words = lines.map(lambda line: str(line).split()).filter(lambda words: True)
    assert column_of(words.padded_batch(3, pad_info={"x": None}), "x") == [
        [["a", "bb"], ["", ""], ["ccc", ""]]
    ]


def test_prefetch_below_a_batch_counts_rows():
    made = []
    data = ds.range(10**6).map(lambda x: made.append(1) or np.zeros(1 << 12))
    rows = iter(data.prefetch(1000).batch(1000))
    next(rows)
    wait_until(lambda: len(made) >= 2000)
    assert rows._run.hints.rows_ahead == 1


@pytest.mark.parametrize("odd", [0, 1, 40, 41, 700])
def test_skipping_does_not_hide_a_wrong_number_of_outputs(odd):
    def step(value):
        if value == 40 != odd:
            raise ValueError("bad row")
        return (value, value) if value == odd else value

    seen = []
    with pytest.raises(RuntimeError, match=r"2 (values|columns)"):
        seen.extend(int(value) for (value,) in ds.range(1000).map(step, on_error="skip"))
    assert seen == [value for value in range(odd) if value != 40]
