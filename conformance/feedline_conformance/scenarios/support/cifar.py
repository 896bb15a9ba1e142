"""The training pipeline of upstream's device queue tests."""

from ...goldens.reference import CIFAR_MEAN, CIFAR_STD
from ...protocol.pipeline import Pipeline, Transform

BATCH_SIZE = 64


def training_batches(cifar: Pipeline) -> Pipeline:
    images = [
        Transform.of("Resize", 32),
        Transform.of("Rescale", 1 / 255, 0.0),
        Transform.of("Normalize", CIFAR_MEAN, CIFAR_STD),
        Transform.of("HWC2CHW"),
    ]
    labelled = cifar.map("label", Transform.of("TypeCast", "int32"))
    return labelled.map("image", *images).batch(BATCH_SIZE, drop_remainder=True)
