import numpy as np
import pytest
from engine_support import assert_same_rows, rows_of
from storage_support import bucket, endpoint  # noqa: F401
from tables_support import pixels, write_parquet

import feedline as ds

pytestmark = pytest.mark.remote


def test_parquet(tmp_path, bucket):  # noqa: F811
    rows = [{"id": n, "tokens": [n] * (1 + n % 3)} for n in range(30)]
    for start in (0, 10, 20):
        columns = {name: [row[name] for row in rows[start : start + 10]] for name in rows[0]}
        write_parquet(tmp_path / f"{start}.parquet", columns, row_group_size=4)
    data = ds.ParquetDataset(f"{bucket.upload(tmp_path)}/*.parquet", shuffle=False)
    assert_same_rows(rows_of(data), rows)


@pytest.mark.parametrize("suffix", ["tar", "tar.gz"])
def test_shards_of_the_webdataset_library(tmp_path, bucket, suffix):  # noqa: F811
    import webdataset

    rows = [
        {"__key__": f"k{n}", "cls": n, "npy": np.arange(n), "png": pixels(n), "txt": "é" * n}
        for n in range(9)
    ]
    with webdataset.ShardWriter(f"{tmp_path}/%03d.{suffix}", maxcount=3, verbose=0) as writer:
        for row in rows:
            writer.write(row)
    pattern = f"{bucket.upload(tmp_path)}/{{000..002}}.{suffix}"
    assert_same_rows(rows_of(ds.WebDataset(pattern, shuffle=False, decode=True)), rows)
