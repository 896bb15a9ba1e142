"""Writes Parquet files and tar shards."""

import io
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image


def write_parquet(path, columns, metadata=None, **options):
    pq.write_table(pa.table(columns, metadata=metadata), path, **options)
    return path


def write_tar(path, members, mode="w", format=tarfile.PAX_FORMAT):
    with tarfile.open(path, mode, format=format) as archive:
        for name, content in members:
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return path


def pixels(number):
    return np.random.default_rng(number).integers(0, 256, (4, 5, 3), np.uint8)


def png(number):
    Image.fromarray(pixels(number)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def npy(array):
    np.save(file := io.BytesIO(), array)
    return file.getvalue()
