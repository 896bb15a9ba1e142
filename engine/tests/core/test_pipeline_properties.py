"""Random pipelines against a list model, and against themselves under other conditions."""

import itertools
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_pipelines import blocks_of, build, endings, exact_steps, model, random_steps, sources

import feedline as ds

EPOCHS = 2
any_steps = st.lists(exact_steps | random_steps, max_size=4)
block_rows = st.sampled_from([1, 3, 7, 1000])


def examples(count):
    return settings(max_examples=count, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("text")


def values(rows):
    return [row[0].tolist() for row in rows]


def epochs_of(data):
    rows = data.create_tuple_iterator(num_epochs=EPOCHS)
    return [values(rows) for _ in range(EPOCHS)]


@examples(150)
@given(sources, st.lists(exact_steps, max_size=4), endings, block_rows)
def test_rows_and_size_match_a_list_model(folder, source, steps, ending, rows):
    expected = model(source, steps, ending)
    data = build(source, steps, ending, folder)
    with blocks_of(rows):
        assert epochs_of(data) == [expected] * EPOCHS
    assert data.get_dataset_size() == len(expected)


@examples(60)
@given(sources, st.lists(exact_steps, max_size=3), st.integers(2, 50), block_rows)
def test_a_shuffle_loses_nothing_and_looks_no_further_than_its_buffer(
    folder, source, steps, buffer, rows
):
    expected = model(source, steps, None)
    with blocks_of(rows):
        shuffled, _ = epochs_of(build(source, steps, None, folder).shuffle(buffer))
    assert sorted(shuffled) == sorted(expected)
    assert all(value in expected[: place + buffer] for place, value in enumerate(shuffled))


@examples(80)
@given(sources, any_steps, endings, st.integers(0, 99), block_rows, st.integers(2, 5))
def test_workers_and_block_size_change_nothing(folder, source, steps, ending, seed, rows, workers):
    ds.config.set_seed(seed)
    data = build(source, steps, ending, folder, shuffle=True)
    ds.config.set_num_parallel_workers(1)
    expected = epochs_of(data)
    assert data.get_dataset_size() == len(expected[0])
    ds.config.set_num_parallel_workers(workers)
    with blocks_of(rows):
        assert epochs_of(data) == expected


@examples(80)
@given(sources, any_steps, endings, st.none() | st.integers(0, 99), st.integers(0, 60), block_rows)
def test_a_resume_gives_the_rows_still_to_come(folder, source, steps, ending, seed, stop, rows):
    def flat(iterator):
        return itertools.chain.from_iterable(iterator for _ in range(EPOCHS - iterator.epoch))

    def start():
        return build(source, steps, ending, folder, True).create_tuple_iterator(num_epochs=EPOCHS)

    ds.config.set_seed(seed)
    unbroken = start()
    remaining = flat(unbroken)
    values(itertools.islice(remaining, stop))
    state = json.dumps(unbroken.state_dict())
    expected = values(remaining)

    ds.config.set_seed(None)
    with blocks_of(rows):
        resumed = start()
        resumed.load_state_dict(json.loads(state))
        assert values(flat(resumed)) == expected


@examples(40)
@given(sources.filter(lambda s: s[0] in ("slices", "text")), any_steps, endings, st.booleans())
def test_the_state_of_a_cache_changes_nothing(folder, source, steps, ending, partial):
    ds.config.set_seed(3)
    expected = epochs_of(build(source, steps, ending, folder, shuffle=True))
    cache = ds.DatasetCache.local()
    if partial:
        next(iter(build(source, [("take", 1)], None, folder, shuffle=True, cache=cache)), None)
    cached = build(source, steps, ending, folder, shuffle=True, cache=cache)
    assert epochs_of(cached) == expected
    assert epochs_of(cached) == expected


@examples(4)
@given(sources, any_steps, endings)
def test_worker_processes_change_nothing(folder, source, steps, ending):
    ds.config.set_seed(4)
    steps = [("noise", 1), *steps]
    expected = epochs_of(build(source, steps, ending, folder, shuffle=True))
    assert epochs_of(build(source, steps, ending, folder, True, processes=True)) == expected
