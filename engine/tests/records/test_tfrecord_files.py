"""Which records are read, and what happens to files that are compressed or damaged."""

import gzip
import json
import os
import subprocess
import sys
import tracemalloc
import zlib

import numpy as np
import pytest
from engine_support import column_of, rows_of
from tfrecord_support import header, record, write_records

import feedline as ds
from feedline.errors import DataError

COMPRESS = {None: bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}


def records(numbers):
    return b"".join(record({"value": [number]}) for number in numbers)


def numbers_in(dataset):
    return [value for (value,) in column_of(dataset)]


def read(files, **options):
    return ds.TFRecordDataset(files, **{"shuffle": False, **options})


@pytest.fixture
def four(tmp_path):
    """A pattern for four files that hold 0..39."""
    for file in range(4):
        (tmp_path / f"{file}.data").write_bytes(records(range(10 * file, 10 * file + 10)))
    return str(tmp_path / "*.data")


def test_files_are_sorted_and_concatenated(four, tmp_path):
    assert numbers_in(read(four, num_parallel_workers=4)) == list(range(40))
    twice = read([tmp_path / "1.data", tmp_path / "0.data", tmp_path / "0.data"])
    assert numbers_in(twice) == [*range(10), *range(20)]


@pytest.mark.parametrize(
    ("num_rows", "num_samples", "count"), [(7, None, 7), (7, 18, 18), (7, 0, 7), (99, None, 40)]
)
def test_num_samples_overrides_the_schemas_row_limit(four, tmp_path, num_rows, num_samples, count):
    columns = {"value": {"type": "int64", "rank": 1}}
    (tmp_path / "s.json").write_text(json.dumps({"numRows": num_rows, "columns": columns}))
    data = read(four, schema=tmp_path / "s.json", num_samples=num_samples)
    assert numbers_in(data) == list(range(count))
    assert data.get_dataset_size() == count


def test_the_default_shuffle_is_a_file_shuffle_and_a_row_shuffle(four):
    ds.config.set_seed(1)
    shuffled = numbers_in(ds.TFRecordDataset(four))
    assert shuffled == numbers_in(read(four, shuffle=ds.Shuffle.FILES).shuffle(10000))
    assert shuffled != sorted(shuffled) == list(range(40))


def test_shards_take_whole_files_by_default(four):
    assert numbers_in(read(four, num_shards=3, shard_id=0)) == [*range(10), *range(30, 40)]
    with pytest.raises(DataError, match="shard_equal_rows=True"):
        rows_of(read(four, num_shards=5, shard_id=0))


@pytest.mark.parametrize("lengths", [[10], [7, 3]])
def test_equal_shards_take_runs_of_rows_from_any_files(tmp_path, lengths):
    for file, numbers in enumerate(np.split(np.arange(10), np.cumsum(lengths)[:-1])):
        (tmp_path / f"{file}.data").write_bytes(records(numbers.tolist()))

    def shards(**more):
        options = {"num_shards": 3, "shard_equal_rows": True, **more}
        each = [read(tmp_path / "*.data", shard_id=shard, **options) for shard in range(3)]
        assert list(map(len, each)) == [len(rows_of(data)) for data in each]
        return list(map(numbers_in, each))

    assert shards() == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 0, 1]]
    assert shards(pad_shards=False) == [[0, 1, 2], [3, 4, 5], [6, 7, 8, 9]]


def test_a_rewritten_file_is_counted_again(tmp_path):
    (tmp_path / "a").write_bytes(records(range(4)))
    data = read(tmp_path / "a", num_shards=2, shard_id=1, shard_equal_rows=True)
    assert numbers_in(data) == [2, 3]
    (tmp_path / "a").write_bytes(records(range(6)))
    assert numbers_in(data) == [3, 4, 5]


@pytest.mark.parametrize("compression", COMPRESS)
def test_records_of_any_size_cross_read_boundaries(tmp_path, compression):
    values = [np.random.default_rng(size).bytes(size) for size in (0, 1, 70000, 300, 300000, 5)]
    content = b"".join(record({"value": [value]}) for value in values)
    # Streams that lie end to end are what `cat` makes of compressed files.
    (tmp_path / "a").write_bytes(COMPRESS[compression](content) * 20)
    data = read(tmp_path / "a", compression_type=compression)
    assert [row["value"].tobytes() for row in rows_of(data)] == values * 20
    assert len(data) == 120


@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize(
    ("actual", "given"), [(a, b) for a in COMPRESS for b in COMPRESS if a != b]
)
def test_a_wrong_compression_setting_names_the_right_one(tmp_path, actual, given, on_error):
    (tmp_path / "a.data").write_bytes(COMPRESS[actual](records(range(3))))
    with pytest.raises(DataError, match=rf"a\.data is .* pass compression_type={actual!r}"):
        rows_of(read(tmp_path / "a.data", compression_type=given, on_error=on_error))


def test_bad_arguments_fail_at_the_call(four):
    with pytest.raises(ValueError, match="GZIP, ZLIB"):
        read(four, compression_type="gzip")
    with pytest.raises(ValueError, match="on_error"):
        read(four, on_error="ignore")
    with pytest.raises(ValueError, match=r"\['no/such'\] did not match any files"):
        read([four, "no/such"])


def test_one_error_lists_just_the_invalid_files(four, tmp_path):
    (tmp_path / "empty.data").touch()
    (tmp_path / "text.data").write_text("not a record file, only some text")
    with pytest.raises(DataError, match=r"cannot be opened.*not valid tfrecord files") as raised:
        next(iter(read(four)))
    assert str(raised.value).endswith(f": {tmp_path / 'empty.data'}, {tmp_path / 'text.data'}")


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :]


ONE, TAIL = records([1]), records([2, 3])
DAMAGE = {
    "length does not match its CRC": flipped(ONE, 0) + TAIL,
    "content does not match its CRC": flipped(ONE, len(ONE) - 5) + TAIL,
    "not a valid Example": record(b"\x0a\x7f") + TAIL,
    "cut short": ONE[:-1],
    "file is cut short": ONE[:5],
    "limit is 1073741824": header(2**40) + TAIL,
}


@pytest.mark.parametrize("compression", [None, "GZIP"])
@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_gives_file_and_offset_after_the_rows_before_it(tmp_path, cause, compression):
    good = ONE * 3000
    (tmp_path / "a.data").write_bytes(COMPRESS[compression](good + DAMAGE[cause]))
    rows = iter(read(tmp_path / "a.data", compression_type=compression))
    assert [next(rows)[0].item() for _ in range(3000)] == [1] * 3000
    with pytest.raises(DataError, match=rf"record 3000 of .*a\.data \(offset {len(good)}.*{cause}"):
        next(rows)


@pytest.mark.parametrize("cause", ["length does", "cut short", "file is", "limit is"])
def test_counting_reports_a_damaged_frame(tmp_path, cause):
    (damage,) = (each for name, each in DAMAGE.items() if name.startswith(cause))
    (tmp_path / "a").write_bytes(ONE + damage)
    with pytest.raises(DataError, match=f"record 1 .*{cause}"):
        read(tmp_path / "a").get_dataset_size()


@pytest.mark.parametrize("compression", ["GZIP", "ZLIB"])
def test_a_compressed_stream_that_lacks_its_end_is_damaged(tmp_path, compression):
    (tmp_path / "a").write_bytes(COMPRESS[compression](TAIL)[:-3])
    with pytest.raises(DataError, match=r"record 2 .* cut short"):
        rows_of(read(tmp_path / "a", compression_type=compression))


@pytest.mark.parametrize("cause", DAMAGE)
def test_skipping_moves_on_to_the_next_file(tmp_path, cause):
    (tmp_path / "0.data").write_text("not a record file")
    (tmp_path / "1.data").write_bytes(records(range(50)) + DAMAGE[cause])
    (tmp_path / "2.data").write_bytes(records(range(50, 60)))
    data = read(tmp_path / "*.data", on_error="skip")
    rows = data.batch(7).create_tuple_iterator(num_epochs=1)
    assert np.concatenate([row[0] for row in rows]).ravel().tolist() == list(range(60))
    assert rows.skipped.total == 2
    assert "1.data" in rows.skipped.reasons[1]
    assert len(data) == 60
    options = {"num_shards": 2, "shard_id": 1, "shard_equal_rows": True, "on_error": "skip"}
    assert numbers_in(read(tmp_path / "*.data", **options)) == list(range(30, 60))


def test_skipping_everything_is_an_error(tmp_path):
    (tmp_path / "a").write_text("not a record file")
    with pytest.raises(DataError, match="no valid data"):
        rows_of(read(tmp_path / "a", on_error="skip"))


def test_memory_is_a_small_part_of_a_long_file(tmp_path):
    content = record({"value": [bytes(20000)]}) * 500
    (tmp_path / "a").write_bytes(gzip.compress(content, 1) * 40)
    batches = read(tmp_path / "a", compression_type="GZIP", num_parallel_workers=2).batch(10)
    next(iter(batches))
    tracemalloc.start()
    try:
        count = sum(1 for _ in batches)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert count == 2000
    assert peak < 40 * len(content) / 4


def test_a_cpu_with_no_crc_instruction_reads_the_same(tmp_path):
    path = write_records(tmp_path / "a", [{"value": list(range(size))} for size in range(1, 20)])
    code = (
        "import sys, feedline as ds;"
        "print([row[0].tolist() for row in ds.TFRecordDataset(sys.argv[1], shuffle=False)])"
    )
    env = {**os.environ, "NUMBA_CPU_NAME": "generic"}
    printed = subprocess.check_output([sys.executable, "-c", code, path], env=env, text=True)
    assert json.loads(printed) == [list(range(size)) for size in range(1, 20)]
