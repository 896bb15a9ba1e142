"""What holds for a table in a server and in this process alike."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cache_support import DEADLINE, assert_numbered, numbered, ragged, read_rows, wait_until
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from feedline_cache import CacheError, CacheFullError, RequestError
from feedline_cache.client import LocalSession, RemoteSession, RowArray, Table, TableSpec
from feedline_cache.client import table as table_module

WIDE = 12_500  # 100,000 bytes a row, so that ten fit in 1 MiB


def mappable(session, rows, version=None, **options):
    return Table(session, TableSpec("table", version or {}, rows=rows, **options))


def stream(session, files, **options):
    return Table(session, TableSpec("stream", {}, files=files, **options))


@settings(derandomize=True, deadline=None, max_examples=40, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_rows_of_any_shape_dtype_and_rank_come_back(data):
    dtypes = st.sampled_from(["?", "u1", "<i2", ">i4", "f2", "f8", "c16"])
    blocks = []
    for dtype, rank in data.draw(st.lists(st.tuples(dtypes, st.integers(0, 3)), min_size=1)):
        shapes = arrays.array_shapes(min_dims=rank, max_dims=rank, min_side=0, max_side=3)
        blocks.append(data.draw(st.lists(arrays.arrays(dtype, shapes), min_size=1, max_size=4)))
    written = [row for block in blocks for row in block]
    numbers = np.array(data.draw(st.permutations(range(len(written)))))
    table, start = mappable(LocalSession(), len(written)), 0
    for block in blocks:
        packed = ragged(block)
        packed = packed._replace(buffer=packed.buffer.astype(block[0].dtype))
        table.write(numbers[start : start + len(block)], {"x": packed})
        start += len(block)
    for found, row in zip(read_rows(table, numbers), written, strict=True):
        assert (found.dtype, found.shape, found.tobytes()) == (row.dtype, row.shape, row.tobytes())


def test_a_second_client_reads_views_of_one_read_only_mapping(session):
    labels = RowArray.stacked(np.array([70, 20, 50], np.int8))
    mappable(session, 9).write(np.array([7, 2, 5]), numbered([7, 2, 5]) | {"label": labels})
    reader = mappable(session, 9)
    assert np.flatnonzero(reader.holds(np.arange(9))).tolist() == [2, 5, 7]
    assert_numbered(reader, [5, 7, 2, 5])
    assert read_rows(reader, [2, 7], "label") == [20, 70]
    first, again = read_rows(reader, [5]) + read_rows(reader, [5])
    assert not first.flags.writeable
    assert isinstance(session, RemoteSession) or first.ctypes.data == again.ctypes.data
    with pytest.raises(CacheError, match="Row 3 is not in the cache"):
        reader.read(np.array([2, 3]))


def test_the_first_commit_wins(session):
    table = mappable(session, 3)
    table.write(np.array([1]), numbered([1]))
    table.write(np.array([0, 1, 2, 0]), numbered([0, 99, 2, 98]))
    assert_numbered(table, [0, 1, 2])
    assert table.stat().num_mem_cached == 3


def test_a_block_that_lies_about_its_buffer_or_holds_objects_is_refused(session):
    table = mappable(session, 1)
    with pytest.raises(ValueError, match="outside its buffer"):
        table.write(np.array([0]), {"x": RowArray(np.zeros(3), np.array([1]), np.array([[3]]))})
    with pytest.raises(TypeError, match="object"):
        table.write(np.array([0]), {"x": RowArray.stacked(np.array([None]))})
    assert table.stored_rows == 0


def test_views_outlive_the_growth_and_closing_of_their_table(session):
    width = 5 << 20
    table = mappable(session, 4)
    table.write(np.array([1]), numbered([1]))
    (early,) = read_rows(table, [1])
    table.write(np.array([2, 3]), numbered([2, 3], width))
    assert_numbered(table, [3], width)
    table.close()
    assert early.tolist() == [1] * 4


def test_a_full_mappable_table_keeps_what_fits_and_the_rest_is_computed(session):
    table, rows = mappable(session, 25, size=1), np.arange(25)
    table.write(rows, numbered(rows, WIDE))
    stat = table.stat()
    assert (stat.num_mem_cached, stat.num_disk_cached, table.full) == (10, 0, True)
    assert 1_000_000 <= stat.mem_bytes <= 1 << 20
    assert [each.tolist() for each in table.missing(rows)] == [list(range(10, 25))]
    assert_numbered(table, range(10), WIDE)


def test_rows_over_the_limit_spill_to_a_file_with_no_name(session):
    table, rows = mappable(session, 25, size=1, spilling=True), np.arange(25)
    table.write(rows, numbered(rows, WIDE))
    stat = table.stat()
    assert (stat.num_mem_cached, stat.num_disk_cached) == (10, 15)
    assert stat.disk_bytes >= 1_500_000
    assert_numbered(table, [24, 0, 11, 9], WIDE)


def test_a_full_stream_is_out_of_memory(session):
    with pytest.raises(RequestError, match="filler"):
        stream(session, 1, size=1).append(1, numbered([0]))
    table = stream(session, 1)
    assert table.become_filler()
    with pytest.raises(CacheFullError, match="Out of memory"):
        table.append(25, numbered(range(25), WIDE))
    assert not table.complete


def test_a_full_disk_is_a_recompute_or_a_clear_error(monkeypatch):
    session = LocalSession()

    def refuse(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    table, lines = (make(session, 1, size=1, spilling=True) for make in (mappable, stream))
    lines.become_filler()
    big = numbered([0], 20 * WIDE)
    with monkeypatch.context() as patch:
        patch.setattr(os, "pwrite", refuse)
        table.write(np.array([0]), big)
        with pytest.raises(CacheFullError, match=r"No space left.*--spilldir"):
            lines.append(1, big)
    assert (table.stored_rows, table.full, lines.stored_rows) == (0, True, 0)
    table.retry()
    table.write(np.array([0]), big)
    assert_numbered(table, [0], 20 * WIDE)


def test_a_size_beyond_the_memory_cap_is_refused(session):
    with pytest.raises(CacheError, match="does not fit"):
        mappable(session, 1, size=2**64 - 1)


def test_a_stream_shows_its_rows_and_file_ends_while_it_fills(session):
    filler, reader = stream(session, 3), stream(session, 3)
    assert filler.become_filler()
    assert not reader.become_filler()
    filler.append(2, numbered(range(2)))
    assert (reader.stored_rows, reader.file_ends().tolist()) == (2, [])
    filler.end_file()
    filler.end_file()
    filler.append(5000, numbered(range(2, 5002)))
    assert (reader.stored_rows, reader.complete) == (5002, False)
    assert reader.file_ends().tolist() == [2, 2]
    assert_numbered(reader, [5001, 0])
    filler.resign()
    assert reader.become_filler()
    reader.end_file()
    assert (filler.stored_rows, filler.complete) == (5002, True)
    assert filler.file_ends().tolist() == [2, 2, 5002]


def test_fillers_share_the_work_and_count_hits_and_misses(session, monkeypatch):
    monkeypatch.setattr(table_module, "PATIENCE_SECONDS", DEADLINE)
    rows, computed = np.arange(200), []

    def fill(_):
        table = mappable(session, len(rows))
        for block in np.split(rows, 20):
            for todo in table.missing(block):
                computed.extend(todo.tolist())
                table.write(todo, numbered(todo))
            assert_numbered(table, block)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(4)))
    assert sorted(computed) == rows.tolist()
    stat = mappable(session, len(rows)).stat()
    assert (stat.num_mem_cached, stat.misses, stat.hits) == (200, 200, 600)


def test_a_stalled_filler_is_waited_for_only_briefly(session, monkeypatch):
    monkeypatch.setattr(table_module, "PATIENCE_SECONDS", 0.01)
    stalled = mappable(session, 4).missing(np.array([0, 1]))
    assert next(stalled).tolist() == [0, 1]
    todo = mappable(session, 4).missing(np.arange(4))
    assert [each.tolist() for each in todo] == [[2, 3], [0, 1]]


def test_a_new_version_replaces_only_the_unused_tables_of_its_identity():
    session, versions = LocalSession(), [{"code": code, "files": "a"} for code in "abc"]

    def rows_found(version):
        table = mappable(session, 1, version)
        found = table.stored_rows
        table.write(np.array([0]), numbered([0]))
        return found

    in_use = mappable(session, 1, versions[0])
    assert [rows_found(version) for version in versions[:2]] == [0, 0]
    in_use.close()
    assert [rows_found(version) for version in versions[:2]] == [1, 1]
    assert mappable(session, 1, versions[2]).changed == ["code"]
    assert rows_found(versions[0]) == 0


def test_a_version_that_its_client_has_moved_on_from_goes_with_its_last_user(server):
    session = server.session()
    old = mappable(session, 1, {"code": "a"})
    old.write(np.array([0]), numbered([0]))
    mappable(session, 1, {"code": "b"}, replaces={"code": "a"})
    assert [cache["num_mem_cached"] for cache in server.caches(session.key)] == [1, 0]
    assert_numbered(old, [0])
    old.close()
    wait_until(lambda: [cache["num_mem_cached"] for cache in server.caches(session.key)] == [0])


def test_rows_that_nobody_vouched_for_go_with_their_writer():
    session = LocalSession()
    table, lines = mappable(session, 4), stream(session, 2)
    table.write(np.array([3]), numbered([3]), checked=False)
    table.vouch()
    table.write(np.array([0]), numbered([99]), checked=False)
    table.write(np.array([1]), numbered([1]))
    lines.become_filler()
    for row, checked in enumerate([True, True, False, True]):
        lines.append(1, numbered([row]), checked)
        if row in (0, 3):
            lines.end_file()
    table.close()
    lines.close()
    assert [todo.tolist() for todo in mappable(session, 4).missing(np.arange(4))] == [[0, 2]]
    lines = stream(session, 2)
    assert (lines.stored_rows, lines.file_ends().tolist()) == (2, [1])


def test_rows_in_doubt_stay_for_their_readers_and_reach_no_newcomer():
    session = LocalSession()
    writer, reader = mappable(session, 1), mappable(session, 1)
    writer.write(np.array([0]), numbered([0]), checked=False)
    writer.close()
    assert mappable(session, 1).stored_rows == 0
    assert_numbered(reader, [0])
