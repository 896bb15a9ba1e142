"""Reads Parquet files and tar shards beside other libraries, and prints Markdown tables.

Each contender has a process of its own, and they take turns. Cold is a first epoch with its set-up,
after imports and Ray's start; files are in the page cache throughout.
"""

import argparse
import io
import json
import os
import statistics
import subprocess
import sys
import tarfile
import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

FILES = 4
TITLES = {
    "tokens": "Parquet: two numbers and 128 tokens, in batches of 1,024",
    "images": "Parquet: Hugging Face's image column, undecoded",
    "small": "Tar: a label and 200 bytes",
    "photos": "Tar: a label and a photo, undecoded",
}
# For each contender, its label and whether it is a library that reads the files as they are.
CONTENDERS = {
    "feedline": ("feedline", False),
    "ray_data": ("Ray Data", True),
    "streaming": ("`datasets`, streaming", True),
    "webdataset": ("`webdataset`", True),
    "mapped": ("`datasets`, converted to mapped Arrow files", False),
    "bare": ("A bare PyArrow loop", False),
}
ONLY = {"webdataset": ("small", "photos"), "bare": ("tokens", "images")}
OFFLINE = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_DATA_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_OFFLINE": "1",
    "HF_DATASETS_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_DATASETS_DISABLE_PROGRESS_BARS": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
}


def write_file(
    workload: str, path: Path, photos: list[bytes], numbers: np.random.Generator
) -> None:
    rows = {"tokens": 50_000, "small": 2_500}.get(workload, 400)
    labels = numbers.integers(0, 1000, rows)
    if workload == "tokens":
        tokens = (numbers.zipf(1.2, rows * 128) % 50_000).astype(np.int32)
        lists = pa.ListArray.from_arrays(np.arange(rows + 1, dtype=np.int32) * 128, tokens)
        table = pa.table({"label": labels, "weight": numbers.random(rows), "tokens": lists})
        pq.write_table(table, path, row_group_size=10_000)
        return
    contents = [
        numbers.bytes(200) if workload == "small" else photos[row % len(photos)]
        for row in range(rows)
    ]
    if workload == "images":
        images = [{"bytes": each, "path": f"{row}.jpg"} for row, each in enumerate(contents)]
        table = pa.table({"label": labels, "image": images})
        # As `datasets` writes images.
        pq.write_table(table, path, row_group_size=100, compression="none", use_dictionary=False)
        return
    with tarfile.open(path, "w", format=tarfile.USTAR_FORMAT) as archive:
        for row, (label, content) in enumerate(zip(labels, contents, strict=True)):
            # Under another extension, some contenders would decode the photos.
            for extension, data in (("cls", b"%d" % label), ("bin", content)):
                header = tarfile.TarInfo(f"{path.stem}-{row}.{extension}")
                header.size = len(data)
                archive.addfile(header, io.BytesIO(data))


def ask(child: subprocess.Popen[str], request: list[object]) -> tuple[float, list[int]]:
    print(json.dumps(request), file=child.stdin, flush=True)
    if not (line := child.stdout.readline()):
        raise SystemExit(f"{child.args} failed")
    return json.loads(line)


def measure(workload: str, files: list[str], children: dict, rounds: int) -> None:
    names = [name for name in children if workload in ONLY.get(name, TITLES)]
    rates, work = {name: [] for name in names}, None
    for turn in range(1 + rounds):
        for name in names:
            rate, done = ask(children[name], [workload, files, turn == 0])
            if done != (work := work or done):
                raise SystemExit(f"{name} did other work: {done} against {work}")
            rates[name].append(rate)
    warm = {name: statistics.median(each[1:]) for name, each in rates.items()}
    print(f"\n### {TITLES[workload]}\n")
    print("| Contender | Cold rows/s | Warm rows/s | feedline's ratio, warm |\n|---|--:|--:|--:|")
    for name in names:
        figures = f"{rates[name][0]:,.0f} | {warm[name]:,.0f} | {warm['feedline'] / warm[name]:.2f}"
        print(f"| {CONTENDERS[name][0]} | {figures} |")
    best = max((name for name in names if CONTENDERS[name][1]), key=warm.get)
    ratio = warm["feedline"] / warm[best]
    print(f"\nWarm: {ratio:.2f} times the fastest peer ({CONTENDERS[best][0]}).", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-python", required=True, help="has ray[data], datasets, webdataset")
    parser.add_argument("--photos", type=Path, required=True, help="a folder of JPEG files")
    parser.add_argument("--workloads", nargs="+", choices=TITLES, default=TITLES)
    parser.add_argument("--without", nargs="+", choices=list(CONTENDERS)[1:], default=[])
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    photos = [path.read_bytes() for path in sorted(options.photos.rglob("*.[jJ][pP]*[gG]"))]
    if not photos:
        raise SystemExit(f"{options.photos} holds no JPEG file")
    with ExitStack() as stack:
        folder, children = stack.enter_context(tempfile.TemporaryDirectory()), {}
        for name in (name for name in CONTENDERS if name not in options.without):
            python = sys.executable if name in ("feedline", "bare") else options.peer_python
            child = subprocess.Popen(
                [python, Path(__file__).with_name("format_contenders.py"), name],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                text=True,
                env=os.environ | OFFLINE | {"HF_HOME": folder, "RAY_TMPDIR": folder},
            )
            children[name] = stack.enter_context(child)
        for child in children.values():
            child.stdout.readline()
        for workload in options.workloads:
            suffix = "tar" if workload in ONLY["webdataset"] else "parquet"
            files = [Path(folder, f"{workload}-{number}.{suffix}") for number in range(FILES)]
            for number, path in enumerate(files):
                write_file(workload, path, photos, np.random.default_rng(number))
            measure(workload, list(map(str, files)), children, options.rounds)


if __name__ == "__main__":
    main()
