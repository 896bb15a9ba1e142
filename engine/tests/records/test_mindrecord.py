import os
import random

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from mindrecord_support import (
    ALL_TYPES,
    HEADER_BYTES,
    PAGE_BYTES,
    as_read,
    packed_integers,
    row_of_all_types,
    write_mindrecord,
)

import feedline as ds
from feedline.errors import ArgumentConflictError, ColumnError, DataError

ROWS = [row_of_all_types(number) for number in range(24)]
FILE_IDS = [list(range(first, first + 6)) for first in range(0, 24, 6)]


@pytest.fixture
def parts(tmp_path):
    """Four files of one dataset, with the ids 0..23."""
    names = [f"part{file}" for file in range(4)]
    return [
        write_mindrecord(tmp_path / name, ALL_TYPES, ROWS[6 * file :][:6], siblings=names)
        for file, name in enumerate(names)
    ]


def ids(files, **options):
    return column_of(ds.MindDataset(files, ["id"], **{"shuffle": False, **options}), "id")


def test_the_tests_writer_packs_integers_as_mindspore_does():
    packed = "00000005 06c0 01 fe 2c01 70110100 0000000000010000"
    assert packed_integers([1, -2, 300, 70000, 2**40]) == bytes.fromhex(packed)


@pytest.mark.parametrize("version", ["2.0", "3.0"])
@pytest.mark.parametrize("names", [list(ALL_TYPES), ["tokens"], ["data", "id"], ["name"]])
def test_rows_come_back_as_written(tmp_path, version, names):
    rows = [{name: row[name] for name in names} for row in ROWS]
    schema = {name: ALL_TYPES[name] for name in names}
    path = write_mindrecord(tmp_path / "a", schema, rows, version)
    assert_same_rows(rows_of(ds.MindDataset(path, shuffle=False)), list(map(as_read, rows)))


def test_the_real_file_holds_the_images_beside_it(real_data):
    folder = real_data / "mindspore" / "mindrecord" / "testTwoImageData"
    rows = rows_of(ds.MindDataset(folder / "twobytes.mindrecord"))
    assert len({row["id"].item() for row in rows}) == 5
    for row in rows:
        for name, data in (("file_name", "img_data"), ("label_name", "label_data")):
            (image,) = folder.rglob(os.path.basename(row[name].item()))
            assert row[data].tobytes() == image.read_bytes()


def test_a_path_reads_all_files_and_a_list_only_its_own(parts):
    assert ids(parts[2]) == list(range(24))
    assert ids([parts[2], parts[0]]) == FILE_IDS[2] + FILE_IDS[0]


def test_the_default_shuffles_whole_rows_of_the_listed_columns(parts):
    ds.config.set_seed(0)
    names = ["tokens", "id", "data", "name"]
    rows = rows_of(ds.MindDataset(parts[0], names))
    order = [row["id"].item() for row in rows]
    assert order != sorted(order) == list(range(24))
    assert order == ids(parts[0], shuffle=ds.Shuffle.GLOBAL)
    assert_same_rows(rows, [as_read(ROWS[number], names) for number in order])


@pytest.mark.parametrize(
    ("mode", "undo"),
    [(ds.Shuffle.FILES, sorted), (ds.Shuffle.INFILE, lambda runs: list(map(sorted, runs)))],
)
def test_file_shuffles_change_one_level_in_each_epoch(parts, mode, undo):
    ds.config.set_seed(0)
    epochs = ids_by_epoch(ds.MindDataset(parts[0], ["id"], shuffle=mode))
    assert len({str(epoch) for epoch in epochs}) > 2
    assert all(undo(np.reshape(epoch, (4, 6)).tolist()) == FILE_IDS for epoch in epochs)


def ids_by_epoch(data):
    return [[row[0].item() for row in data] for _ in range(5)]


@pytest.mark.parametrize("mode", [True, *ds.Shuffle])
def test_unseeded_shards_cover_the_rows_once(parts, mode):
    shards = [ids(parts[0], shuffle=mode, num_shards=3, shard_id=shard) for shard in range(3)]
    assert sorted(np.ravel(shards)) == list(range(24))


def test_shards_are_strided(parts):
    assert ids(parts[0], num_shards=5, shard_id=4) == [4, 9, 14, 19, 0]
    assert ids(parts[0], num_shards=5, shard_id=4, pad_shards=False) == [4, 9, 14, 19]
    assert ids(parts[0], num_shards=5, shard_id=4, num_samples=2) == [4, 9]


def test_samplers_choose_rows(parts):
    assert ids(parts[0], shuffle=None, sampler=[23, 0, 0, 1]) == [23, 0, 0, 1]
    by_name = ds.PKSampler(2, class_column="name")
    assert ids(parts[0], shuffle=None, sampler=by_name) == [0, 3, 1, 4, 2, 5]
    with pytest.raises(ArgumentConflictError):
        ds.MindDataset(parts[0], shuffle=ds.Shuffle.FILES, sampler=[0])


def test_padded_samples_fill_the_last_shards(parts):
    sample, names = row_of_all_types(99), list(ALL_TYPES)
    options = {"shuffle": False, "num_shards": 2, "shard_id": 1, "padded_sample": sample}
    rows = rows_of(ds.MindDataset(parts[0], names, num_padded=4, **options))
    assert_same_rows(rows, [as_read(row, names) for row in [*ROWS[1::2], sample, sample]])
    rows[-1]["box"][...] = 0
    assert_same_rows(rows[-2:-1], [as_read(sample, names)])
    with pytest.raises(DataError, match="do not divide into 2 shards"):
        rows_of(ds.MindDataset(parts[0], names, num_padded=3, **options))


def test_bad_padding_is_refused(parts):
    with pytest.raises(ArgumentConflictError, match="num_padded"):
        ds.MindDataset(parts[0], ["id"], padded_sample={"id": 1})
    with pytest.raises(ValueError, match=r"lacks \['id'\]"):
        ds.MindDataset(parts[0], ["id"], padded_sample={}, num_padded=1)
    with pytest.raises(DataError, match=r"padded_sample\['id'\]"):
        ids(parts[0], padded_sample={"id": [1, 2]}, num_padded=1)


def test_missing_and_mismatched_files_are_named(parts, tmp_path):
    with pytest.raises(ColumnError, match="'label'"):
        rows_of(ds.MindDataset(parts[0], ["label"]))
    other = write_mindrecord(tmp_path / "other", {"id": {"type": "int64"}}, [{"id": 1}])
    with pytest.raises(DataError, match=r"other and .*part0 differ"):
        ids([parts[0], other])
    parts[1].rename(tmp_path / "new")
    with pytest.raises(ValueError, match="part1 does not exist"):
        ds.MindDataset(parts[1])
    with pytest.raises(DataError, match=r"new\.db"):
        ds.MindDataset(tmp_path / "new")
    with pytest.raises(DataError, match=r"part1.*pass a list"):
        ids(parts[0])
    (tmp_path / "part1.db").rename(tmp_path / "new.db")
    with pytest.raises(DataError, match="must keep their names"):
        ids([tmp_path / "new"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: b"", "as MindRecord"),
        (lambda content: b"some other format", "no header"),
        (lambda content: content[:-1], "cut short"),
        (lambda content: content.replace(b'"3.0"', b'"4.0"'), "version"),
        (lambda content: content.replace(b"score", b"SCORE", 1), "row 0 .*SCORE"),
    ],
)
def test_a_damaged_file_is_named(parts, change, cause):
    parts[0].write_bytes(change(parts[0].read_bytes()))
    with pytest.raises(DataError, match=cause) as raised:
        rows_of(ds.MindDataset(parts[:1], shuffle=False))
    assert str(parts[0]) in str(raised.value)


def test_rows_before_a_bad_one_arrive(tmp_path):
    rows = [*ROWS[:20], {**ROWS[20], "box": np.float32([1, 2, 3])}]
    read = iter(ds.MindDataset(write_mindrecord(tmp_path / "a", ALL_TYPES, rows), shuffle=False))
    assert len([next(read) for _ in range(20)]) == 20
    with pytest.raises(DataError, match=r"row 20 of .*'box' has 3 values"):
        next(read)


def test_a_rewritten_file_is_read_afresh_and_one_cut_mid_run_is_an_error(parts):
    data = ds.MindDataset(parts[:1], ["id"], shuffle=False)
    assert column_of(data, "id") == FILE_IDS[0]
    write_mindrecord(parts[0], ALL_TYPES, ROWS[20:])
    epochs = data.create_tuple_iterator(num_epochs=2)
    assert [row[0].item() for row in epochs] == [20, 21, 22, 23]
    os.truncate(parts[0], HEADER_BYTES)
    with pytest.raises(DataError, match=r"part0.*changed"):
        next(epochs)


@pytest.mark.filterwarnings("ignore:overflow encountered in cast")
def test_mutated_files_give_rows_or_a_data_error(tmp_path):
    path = write_mindrecord(tmp_path / "a", ALL_TYPES, ROWS[:4])
    content, draw, refused = path.read_bytes(), random.Random(0), 0
    used = [range(900), range(HEADER_BYTES, HEADER_BYTES + 250)]
    used.append(range(HEADER_BYTES + PAGE_BYTES, len(content)))
    for _ in range(400):
        at = draw.choice(draw.choice(used))
        path.write_bytes(content[:at] + draw.choice([b"\0", b"\xff", b"9"]) + content[at + 1 :])
        try:
            rows_of(ds.MindDataset([path]))
        except DataError:
            refused += 1
    assert 100 < refused < 400
