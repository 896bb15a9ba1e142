"""A fast dataset engine with the API of `mindspore.dataset`, free of any framework."""

from feedline import config, errors, transforms, vision
from feedline.blocks.sparse import SparseTensor
from feedline.dataset import Dataset, zip
from feedline.device.queue import DeviceQueue
from feedline.draws import rng
from feedline.operators.batch import BatchInfo
from feedline.samplers.base import Sampler
from feedline.samplers.builtin import (
    DistributedSampler,
    PKSampler,
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
    SubsetSampler,
    WeightedRandomSampler,
)
from feedline.sources.base import Shuffle
from feedline.sources.cifar import Cifar10Dataset, Cifar100Dataset
from feedline.sources.image_folder import ImageFolderDataset

range = Dataset.range

__all__ = [
    "BatchInfo",
    "Cifar10Dataset",
    "Cifar100Dataset",
    "Dataset",
    "DeviceQueue",
    "DistributedSampler",
    "ImageFolderDataset",
    "PKSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "Shuffle",
    "SparseTensor",
    "SubsetRandomSampler",
    "SubsetSampler",
    "WeightedRandomSampler",
    "config",
    "errors",
    "range",
    "rng",
    "transforms",
    "vision",
    "zip",
]
