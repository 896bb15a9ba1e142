"""What is measured, and who takes part."""

import argparse
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import inputs
from recipe import CPUS
from targets import AHEAD_OF_HAND_TUNED, NEARLY_LINEAR, Overhead, Target

# Each has a module `contenders/with_<peer>.py`, and an interpreter of its own.
PEERS = {"torch": "DataLoader", "mindspore": "MindSpore", "tfdata": "tf.data", "dali": "DALI"}


@dataclass(frozen=True)
class Contender:
    """`function` in `contenders/<module>.py`, called with the input folder and `options`."""

    label: str
    # "feedline", "feedline, reduced", "peer", "hand-tuned" or "bare".
    role: str
    module: str
    function: str
    options: dict[str, Any] = field(default_factory=dict)

    @property
    def part(self) -> int:
        """One whose epoch would take many seconds reads `1 / part` of the input."""
        return self.options.get("part", 1)

    @property
    def form(self) -> object:
        """Equal for contenders that differ only in their worker count."""
        return (self.module, self.function) if "workers" in self.options else self.label


@dataclass(frozen=True)
class Workload:
    short_title: str
    work: str
    write_inputs: inputs.Writer
    contenders: list[Contender]
    targets: Sequence[Target] = ()

    @property
    def title(self) -> str:
        return f"{self.short_title}: {self.work}"


def _feedline(function: str, detail: str = "", role: str = "feedline", **options: Any) -> Contender:
    return Contender(f"feedline{detail}", role, "with_feedline", function, options)


def _peer(peer: str, function: str, detail: str = "", **options: Any) -> Contender:
    return Contender(PEERS[peer] + detail, "peer", f"with_{peer}", function, options)


def with_workers(peer: str, function: str, counts: Iterable[int], **more: Any) -> list[Contender]:
    return [
        _peer(peer, function, f", {count} worker{'s' * (count != 1)}", workers=count, **more)
        for count in sorted(set(counts))
    ]


def _tuned(peer: str, function: str, detail: str = "by hand") -> Contender:
    return Contender(f"{PEERS[peer]}, {detail}", "hand-tuned", f"with_{peer}", function)


def _bare(function: str, detail: str = "", module: str = "bare_records") -> Contender:
    return Contender(f"Bare loop{detail}", "bare", module, function)


def _in_memory(function: str, tfdata_tuning: str) -> list[Contender]:
    return [
        _feedline(function),
        *with_workers("torch", function, (0, CPUS)),
        *with_workers("mindspore", function, (1, CPUS)),
        _peer("tfdata", function),
        _tuned("torch", f"{function}_by_hand"),
        _tuned("tfdata", f"{function}_by_batch", tfdata_tuning),
        _bare(function, module="bare"),
    ]


WORKLOADS = {
    "cifar": Workload(
        "CIFAR-10",
        "resize, rescale, normalize, CHW",
        inputs.write_cifar,
        _in_memory("cifar", "batch then map"),
        [Target(20), AHEAD_OF_HAND_TUNED],
    ),
    "photos": Workload(
        "Photos",
        "decode a random crop, resize to 224, flip, normalize, CHW",
        inputs.copy_photos,
        [
            _feedline("photos"),
            _feedline("photos", ", reduced scale", "feedline, reduced", reduced_scale=True),
            *with_workers("torch", "photos", (CPUS, CPUS + 1)),
            *with_workers("mindspore", "photos", [CPUS]),
            _peer("tfdata", "photos"),
            *with_workers("dali", "photos", (CPUS, 2 * CPUS)),
            _bare("photos", ", full decode", "bare"),
        ],
        [Target(1.5), Target(2, subject="feedline, reduced")],
    ),
    "cached-photos": Workload(
        "Cached photos",
        "crop 256 to 224, flip, normalize, CHW",
        inputs.copy_photos,
        _in_memory("cached_photos", "batch then normalize"),
        [Target(10), AHEAD_OF_HAND_TUNED],
    ),
    "cached-3kb": Workload(
        "Cached 3 KB rows",
        "shuffled, batch 64",
        inputs.write_cifar,
        _in_memory("small_rows", "gather a batch"),
        [Target(2.5), AHEAD_OF_HAND_TUNED],
    ),
    "cached-921kb": Workload(
        "Cached 921 KB rows",
        "shuffled, batch 8",
        inputs.copy_fewer_photos,
        _in_memory("large_rows", "gather a batch"),
        [Target(0.9), Target(5, label="MindSpore"), AHEAD_OF_HAND_TUNED],
    ),
    "tfrecord": Workload(
        "TFRecord",
        "128 int64, 16 floats and a label, batch 256",
        inputs.write_tfrecords,
        [
            _feedline("tfrecord"),
            *with_workers("mindspore", "tfrecord", (1, CPUS), part=16),
            *with_workers("tfdata", "tfrecord", (1, CPUS)),
            _bare("tfrecord", ", no CRCs"),
        ],
        [Target(4)],
    ),
    "csv": Workload(
        "CSV",
        "4 ints and 4 floats, batch 256",
        inputs.write_csv,
        [
            _feedline("csv"),
            *with_workers("torch", "csv", (0, CPUS)),
            *with_workers("mindspore", "csv", (1, CPUS), part=16),
            _peer("tfdata", "csv", ", CsvDataset"),
            _peer("tfdata", "csv_by_batch", ", batch then decode_csv"),
            _bare("csv"),
        ],
        [Target(8)],
    ),
    "trivial": Workload(
        "Trivial function",
        "`x + 1` in Python for each row, batch 256",
        inputs.write_many_numbers,
        [
            _feedline("trivial"),
            *with_workers("torch", "trivial", (0, CPUS)),
            *with_workers("mindspore", "trivial", (1, CPUS), part=64),
            _peer("tfdata", "trivial", part=64),
            _bare("trivial"),
        ],
        [Overhead(0.5, "bare"), Target(1)],
    ),
    "gil-bound": Workload(
        "GIL-bound function",
        "about 200 µs of Python for each row, in processes",
        inputs.write_few_numbers,
        [
            _feedline("gil_bound"),
            *with_workers("torch", "gil_bound", (CPUS, CPUS + 1)),
            *with_workers("mindspore", "gil_bound", [CPUS], part=2),
            _peer("tfdata", "gil_bound", part=2),
            _bare("gil_bound", ", one core"),
            _bare("gil_bound_in_processes", ", a process for each core"),
        ],
        [NEARLY_LINEAR, Target(1, label="DataLoader")],
    ),
    "fill": Workload(
        "Filling a cache",
        "the cached photos with an empty cache in each epoch, against no cache",
        inputs.copy_photos,
        [_feedline("photos_filling"), _feedline("photos_uncached", ", no cache", "bare")],
    ),
    "text": Workload(
        "Cached text",
        "short lines, one at a time, against no cache",
        inputs.write_text,
        [_feedline("text", cached=True), _feedline("text", ", no cache", "bare", cached=False)],
    ),
}
# The others compare feedline with itself.
HEADLINE = [name for name, workload in WORKLOADS.items() if workload.targets]


def add_workloads_argument(parser: argparse.ArgumentParser) -> None:
    def workload(name: str) -> str:
        if name not in WORKLOADS:
            raise argparse.ArgumentTypeError(f"{name} is not one of {', '.join(WORKLOADS)}")
        return name

    parser.add_argument("workloads", nargs="*", type=workload, help=", ".join(WORKLOADS))
