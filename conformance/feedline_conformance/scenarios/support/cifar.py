"""The training pipeline of upstream's device queue tests."""

from dataclasses import replace

from ...goldens.reference import CIFAR_MEAN, CIFAR_STD
from ...protocol.pipeline import Pipeline, Transform
from ...samples import Sample, SampleData

BATCH_SIZE = 64


def cifar_file(data: SampleData, rows: int = 12, kind: str = "cifar10") -> Sample:
    """The first rows of a file of the real size, which is the only size that some readers take."""
    whole: Sample = getattr(data, kind)(rows=10_000)
    return replace(whole, rows=whole.rows[:rows], options={"num_samples": rows})


def training_batches(cifar: Pipeline) -> Pipeline:
    images = [
        Transform.of("Resize", 32),
        Transform.of("Rescale", 1 / 255, 0.0),
        Transform.of("Normalize", CIFAR_MEAN, CIFAR_STD),
        Transform.of("HWC2CHW"),
    ]
    labelled = cifar.map("label", Transform.of("TypeCast", "int32"))
    return labelled.map("image", *images).batch(BATCH_SIZE, drop_remainder=True)
