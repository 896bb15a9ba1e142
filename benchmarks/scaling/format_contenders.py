"""One contender of formats.py, which reads an epoch whenever a request arrives on stdin.

A contender returns a function that yields (labels, contents): a batch of tokens as one array, or
any number of files as a sequence of buffers. None shuffles.
"""

import importlib
import json
import os
import sys
import time
from unittest import mock

LEAST_SECONDS = 0.5
TOKEN_BATCH, FILE_BATCH = 1024, 100
IMPORTS = {
    "feedline": ["feedline", "numba", "pyarrow.parquet", "pyarrow.compute"],
    "ray_data": ["ray.data"],
    "streaming": ["datasets"],
    "mapped": ["datasets"],
    "webdataset": ["webdataset"],
    "bare": ["pyarrow.parquet"],
}


def feedline(workload, files):
    import feedline as ds

    if workload == "tokens":
        data = ds.ParquetDataset(files, shuffle=False).batch(TOKEN_BATCH)
        return lambda: ((labels, tokens) for labels, _, tokens in data)
    if workload == "images":
        data = ds.ParquetDataset(files, shuffle=False)
    else:
        data = ds.WebDataset(files, ["cls", "bin"], shuffle=False)
    if workload == "small":
        data = data.batch(FILE_BATCH)
        return lambda: ((labels.tolist(), contents) for labels, contents in data)
    return lambda: (([label.item()], [content]) for label, content in data)


def from_arrow(workload, tables):
    """Arrow batches are the quickest form that Ray Data and `datasets` offer."""
    import pyarrow as pa

    for table in tables:
        for batch in table.to_batches() if isinstance(table, pa.Table) else [table]:
            if workload == "tokens":
                batch["weight"].to_numpy()
                tokens = batch["tokens"].flatten().to_numpy().reshape(len(batch), -1)
                yield batch["label"].to_numpy(), tokens
            elif workload == "images":
                files = batch["image"].field("bytes")
                yield batch["label"].to_pylist(), [each.as_buffer() for each in files]
            else:
                yield batch["cls"].to_pylist(), batch["bin"].to_pylist()


def batch_size(workload):
    return TOKEN_BATCH if workload == "tokens" else FILE_BATCH


def ray_data(workload, files):
    import ray

    read = ray.data.read_parquet if files[0].endswith("parquet") else ray.data.read_webdataset
    data, options = read(files), {"batch_size": batch_size(workload), "batch_format": "pyarrow"}
    return lambda: from_arrow(workload, data.iter_batches(**options))


def streaming(workload, files, streaming=True):
    import datasets

    builder = "parquet" if files[0].endswith("parquet") else "webdataset"
    data = datasets.load_dataset(builder, data_files=files, split="train", streaming=streaming)
    if streaming and builder == "webdataset":
        # This reader makes a dict of each sample, and asking it for Arrow batches raises.
        return lambda: (([sample["cls"]], [sample["bin"]]) for sample in data)
    data = data.with_format("arrow")
    return lambda: from_arrow(workload, data.iter(batch_size(workload)))


def mapped(workload, files):
    return streaming(workload, files, streaming=False)


def webdataset(workload, files):
    import webdataset as wds

    data = wds.DataPipeline(wds.SimpleShardList(files), wds.tarfile_to_samples())
    return lambda: (([int(sample["cls"])], [sample["bin"]]) for sample in data)


def bare(workload, files):
    import pyarrow.parquet as pq

    size = batch_size(workload)
    return lambda: from_arrow(
        workload, (batch for file in files for batch in pq.ParquetFile(file).iter_batches(size))
    )


def consume(workload, epoch):
    """Rows, and sums that show whether two contenders read the same."""
    rows = labelled = size = ends = 0
    for labels, contents in epoch():
        rows += len(labels)
        if workload == "tokens":
            labelled += int(labels.sum())
            size, ends = size + contents.size, ends + int(contents[:, -1].sum())
        else:
            labelled += sum(labels)
            size += sum(map(len, contents))
            ends += sum(int(each[len(each) // 2]) & 0xFF for each in contents)
    return [rows, labelled, size, ends]


def main():
    name = sys.argv[1]
    # Peers print to stdout, so replies get a descriptor of their own.
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    for module in IMPORTS[name]:
        importlib.import_module(module)
    if name == "ray_data":
        options = {"include_dashboard": False, "_node_ip_address": "127.0.0.1"}
        # Even with no dashboard, this server would query cloud providers' metadata addresses.
        with mock.patch("ray._private.node.Node.start_api_server"):
            sys.modules["ray"].init("local", logging_level="ERROR", **options)
    print("ready", file=replies)
    for line in sys.stdin:
        workload, files, cold = json.loads(line)
        began, rows = time.perf_counter(), 0
        if cold:
            epoch = globals()[name](workload, files)
        while not rows or (not cold and time.perf_counter() - began < LEAST_SECONDS):
            work = consume(workload, epoch)
            rows += work[0]
        print(json.dumps([rows / (time.perf_counter() - began), work]), file=replies)


if __name__ == "__main__":
    main()
