"""Workers that read a remote cache, object storage and the formats of large datasets."""

import io
import os
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cache_support import private_address, running_tls_server
from engine_support import assert_same_rows, column_of, rows_of
from storage_support import bucket, endpoint  # noqa: F401

import feedline as ds
from feedline_cache.client import Table
from feedline_conformance.samples import SampleData

pytestmark = [pytest.mark.ray, pytest.mark.usefixtures("on_ray")]


@pytest.fixture(scope="module")
def server():
    with private_address() as address, running_tls_server(address) as started:
        yield started


def new_cache(server, session=None):
    return ds.DatasetCache(session or server.call("create_session"), **server.options)


@ds.transforms.not_random
def with_pid(value):
    return value, os.getpid()


@pytest.mark.parametrize("kind", ["mappable", "stream"])
def test_workers_fill_and_read_a_remote_cache(kind, server, locally, tmp_path, monkeypatch):
    (text := tmp_path / "rows.txt").write_text("\n".join(map(str, range(300))))
    session = server.call("create_session")

    def read():
        source = ds.range(300)
        if kind == "stream":
            source = ds.TextFileDataset(text, shuffle=False).rename("text", "value")
        cache = new_cache(server, session)
        rows = rows_of(source.map(with_pid, "value", ["value", "pid"], cache=cache))
        return rows, cache.get_stat()

    with monkeypatch.context() as patch:
        patch.setattr(Table, "read", lambda *_: pytest.fail("the driver read the cache"))
        patch.setattr(Table, "write", lambda *_: pytest.fail("the driver wrote to the cache"))
        filled, cold = read()
        again, warm = read()
    assert [int(row["value"]) for row in filled] == list(range(300))
    assert os.getpid() not in {int(row["pid"]) for row in filled}
    assert (cold.num_mem_cached, cold.misses, warm.misses, warm.hits) == (300, 300, 300, 300)
    assert_same_rows(again, filled)
    with locally():
        assert_same_rows(read()[0], filled)


def test_workers_store_what_only_the_driver_can_read(server):
    cache = new_cache(server)
    source = ds.GeneratorDataset(list(range(50)), ["value"], shuffle=True, cache_key="fifty")
    data = source.map(with_pid, "value", ["value", "pid"], cache=cache)
    for _ in range(2):
        assert sorted(column_of(data)) == list(range(50))
    assert (cache.get_stat().misses, cache.get_stat().hits) == (50, 50)
    assert os.getpid() not in column_of(data, "pid")


def test_workers_read_s3_with_the_drivers_settings(bucket, tmp_path):  # noqa: F811
    samples = SampleData(tmp_path)
    images, records = samples.image_folder(), samples.mindrecord()
    url = bucket.upload(tmp_path)

    def at(path):
        return f"{url}/{path.relative_to(tmp_path)}"

    folder = ds.ImageFolderDataset(at(images.path), shuffle=False, decode=True)
    assert_same_rows(rows_of(folder), images.decoded)
    assert_same_rows(rows_of(ds.MindDataset(at(records.path), shuffle=False)), records.rows)


def write_parquet(path, count):
    pq.write_table(pa.table({"cls": np.arange(count)}), path, row_group_size=40)
    return ds.ParquetDataset


def write_tar(path, count):
    with tarfile.open(path, "w") as archive:
        for number in range(count):
            member = tarfile.TarInfo(f"{number}.cls")
            member.size = len(content := str(number).encode())
            archive.addfile(member, io.BytesIO(content))
    return ds.WebDataset


@pytest.mark.parametrize("write", [write_parquet, write_tar])
@pytest.mark.parametrize("in_bucket", [False, True])
def test_large_datasets_formats(write, in_bucket, bucket, locally, tmp_path):  # noqa: F811
    source = write(path := tmp_path / "shard", 200)
    ds.config.set_seed(4)
    data = source(bucket.put("shard", path.read_bytes()) if in_bucket else path)
    with locally():
        expected = column_of(data, "cls")
    assert sorted(expected) == list(range(200))
    assert column_of(data, "cls") == expected
