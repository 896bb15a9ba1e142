"""What is measured, and who takes part."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import inputs


@dataclass(frozen=True)
class Contender:
    """`function` in `contenders/<module>.py`, called with the input folder and `options`."""

    label: str
    module: str
    function: str
    options: dict[str, object] = field(default_factory=dict)
    # The headline ratio is against the fastest contender that is a baseline.
    baseline: bool = False


@dataclass(frozen=True)
class Workload:
    title: str
    write_inputs: Callable[[Path, Path | None], None]
    # The first is the one being judged.
    contenders: list[Contender]


def _peers(function: str) -> list[Contender]:
    """Each peer at each worker count that can be its best."""
    return [
        Contender(
            f"{name}, {workers} worker{'s' * (workers != 1)}",
            module,
            function,
            {"workers": workers},
            True,
        )
        for name, module, counts in [
            ("DataLoader", "with_torch", (0, 2)),
            ("MindSpore", "with_mindspore", (1, 2)),
        ]
        for workers in counts
    ]


WORKLOADS = {
    "cifar": Workload(
        "CIFAR-10: resize, rescale, normalize, CHW",
        inputs.write_cifar,
        [
            Contender("feedline", "with_feedline", "cifar"),
            *_peers("cifar"),
            Contender("DataLoader, by hand", "with_torch", "cifar_by_hand"),
            Contender("Bare loop", "bare", "cifar"),
        ],
    ),
    "photos": Workload(
        "Cached 256x256 photos: crop, flip, normalize, CHW",
        inputs.copy_photos,
        [
            Contender("feedline", "with_feedline", "photos"),
            *_peers("photos"),
            Contender("DataLoader, by hand", "with_torch", "photos_by_hand"),
            Contender("Bare loop", "bare", "photos"),
        ],
    ),
    "cached-rows": Workload(
        "Cached CIFAR-10 rows, as stored",
        inputs.write_cifar,
        [
            Contender("feedline", "with_feedline", "cached_rows"),
            *_peers("cached_rows"),
            Contender("DataLoader, by hand", "with_torch", "cached_rows_by_hand"),
            Contender("Bare loop", "bare", "cached_rows"),
        ],
    ),
    "fill": Workload(
        "Photos: filling a new cache in each epoch, against no cache",
        inputs.copy_photos,
        [
            Contender("feedline, filling", "with_feedline", "photos_filling"),
            Contender("feedline, no cache", "with_feedline", "photos_uncached", baseline=True),
        ],
    ),
    "text": Workload(
        "Short text rows, one at a time: a warm cache against none",
        inputs.write_text,
        [
            Contender("feedline, cached", "with_feedline", "text", {"cached": True}),
            Contender("feedline, no cache", "with_feedline", "text", {"cached": False}, True),
        ],
    ),
}
