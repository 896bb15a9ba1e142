"""Which public names have no case."""

import enum
from collections.abc import Iterator
from types import ModuleType

import feedline

from .features import FEATURES

# Nothing here handles rows on its own. Caches have workloads in benchmarks/compare.py.
NOT_TIMED = {
    *("BatchInfo", "Dataset", "DeviceQueue", "QueueStats", "Schema", "SparseTensor", "rng"),
    *("DatasetCache", "cached", "text.Vocab", "transforms.not_random", "vision.not_random"),
    *("Dataset.explain", "Dataset.num_classes", "Dataset.output_shapes", "Dataset.output_types"),
    # Its rows pass through MindSpore's own GeneratorDataset, which sets the pace.
    "Dataset.to_mindspore",
}
SYNONYMS = {
    "range": "Dataset.range",
    "zip": "Dataset.zip",
    "Dataset.to_device": "Dataset.device_que",
}


def _public_names() -> Iterator[str]:
    for module in (feedline, feedline.text, feedline.transforms, feedline.vision):
        for name in module.__all__:
            if not isinstance(getattr(module, name), ModuleType | enum.EnumType):
                yield f"{module.__name__}.{name}".removeprefix("feedline.")
    methods = (name for name in dir(feedline.Dataset) if not name.startswith(("_", "get_")))
    yield from (f"Dataset.{name}" for name in methods)


def names_without_a_case() -> list[str]:
    timed = {feature.name.split()[0] for feature in FEATURES}
    return sorted({SYNONYMS.get(name, name) for name in _public_names()} - timed - NOT_TIMED)
