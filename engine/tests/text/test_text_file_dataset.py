import tracemalloc

import pytest
from engine_support import column_of, rows_before_error

import feedline as ds
from feedline.errors import DataError
from feedline.sources.text import lines


def texts(files, **options):
    return column_of(ds.TextFileDataset(files, shuffle=False, **options), "text")


@pytest.mark.usefixtures("any_chunk_size")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_line_ends_and_byte_order_marks_reach_no_value(write, end, mark):
    path = write(mark + end.join(["one", "", " ", "早上好 🙂", mark + "joined\u2028on", "last"]))
    assert texts(path) == ["one", " ", "早上好 🙂", "joined\u2028on", "last"]
    assert ds.TextFileDataset(path).get_dataset_size() == 5


@pytest.mark.parametrize("encoding", ["utf-16", "gbk", "utf-8-sig"])
def test_encoding_names_another_encoding(write, encoding):
    assert texts(write("早上\r\n好\r\n", encoding=encoding), encoding=encoding) == ["早上", "好"]


@pytest.mark.usefixtures("any_chunk_size")
def test_a_wrong_encoding_names_its_line_after_the_rows_before_it(write):
    path = write("a\n\nb\ncafé\nc\n", encoding="cp1252")
    rows, error = rows_before_error(ds.TextFileDataset(path, shuffle=False))
    assert rows == [["a"], ["b"]]
    assert f"{path}, line 4: not utf-8" in str(error)
    assert "encoding=" in str(error)


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be"])
def test_utf16_is_not_misread_as_utf8(write, encoding):
    with pytest.raises(DataError, match=r"line 1: .*encoding="):
        texts(write("ab\r\ncd\r\n", encoding=encoding))


def test_a_file_that_is_not_utf16_is_named(write):
    with pytest.raises(DataError, match=r"data\.txt is not utf-16 text"):
        texts(write("abc"), encoding="utf-16")


@pytest.mark.parametrize("encoding", ["klingon", "base64"])
def test_an_unknown_encoding_is_refused_at_once(write, encoding):
    with pytest.raises(ValueError, match="encoding"):
        ds.TextFileDataset(write("a"), encoding=encoding)


def test_a_line_past_the_limit_is_refused(write, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_CHARACTERS", 8)
    monkeypatch.setattr(lines, "MOST_ROW_CHARACTERS", 100)
    rows, error = rows_before_error(
        ds.TextFileDataset(write("x" * 99 + "\n" + "y" * 500), shuffle=False)
    )
    assert rows == [["x" * 99]]
    assert "line 2: longer than the limit of 100" in str(error)


def test_files_are_concatenated_and_shards_are_runs_that_wrap(write, tmp_path):
    write("c\nd\ne\n", "2.txt"), write("a\nb", "1.txt"), write("", "3.txt")
    files = tmp_path / "*.txt"
    assert texts(files, num_parallel_workers=2) == list("abcde")
    assert texts(files, num_shards=2, shard_id=1) == list("dea")
    assert texts(files, num_shards=2, shard_id=1, pad_shards=False) == list("cde")
    assert texts(files, num_samples=3) == list("abc")


def test_the_default_shuffles_and_keeps_every_row(write):
    written = [f"{number:03}" for number in range(200)]
    ds.config.set_seed(1)
    read = column_of(ds.TextFileDataset(write("\n".join(written))), "text")
    assert read != written
    assert sorted(read) == written


def test_each_iterator_sees_the_file_afresh(write):
    data = ds.TextFileDataset(write("old"))
    assert column_of(data, "text") == ["old"]
    path = write("new")
    assert column_of(data, "text") == ["new"]
    write("\n\n")
    with pytest.raises(DataError, match="no valid data"):
        column_of(data, "text")
    path.unlink()
    with pytest.raises(DataError, match="cannot read"):
        column_of(data, "text")


def test_memory_does_not_grow_with_the_file(write, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_CHARACTERS", 20_000)
    path = write(("x" * 99 + "\n") * 100_000)
    data = ds.TextFileDataset(path, shuffle=False, num_parallel_workers=1).batch(100)
    next(iter(data))
    tracemalloc.start()
    try:
        assert sum(len(batch) for (batch,) in data) == 100_000
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < path.stat().st_size / 3
