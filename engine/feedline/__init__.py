"""A fast dataset engine with the API of `mindspore.dataset`, free of any framework."""

from feedline import config, errors, text, transforms, vision
from feedline.blocks.sparse import SparseTensor
from feedline.caching.cache import DatasetCache
from feedline.caching.indexable import cached
from feedline.dataset import Dataset, zip
from feedline.device.queue import DeviceQueue
from feedline.device.stats import QueueStats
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
from feedline.sources.generator import GeneratorDataset
from feedline.sources.images.celeba import CelebADataset
from feedline.sources.images.cifar import Cifar10Dataset, Cifar100Dataset
from feedline.sources.images.coco import CocoDataset
from feedline.sources.images.folder import ImageFolderDataset
from feedline.sources.images.manifest import ManifestDataset
from feedline.sources.images.mnist import MnistDataset
from feedline.sources.images.voc import VOCDataset
from feedline.sources.memory.numpy_slices import NumpySlicesDataset
from feedline.sources.memory.random_rows import RandomDataset
from feedline.sources.mindrecord.dataset import MindDataset
from feedline.sources.parquet.dataset import ParquetDataset
from feedline.sources.schema import Schema
from feedline.sources.text.clue import CLUEDataset
from feedline.sources.text.csv import CSVDataset
from feedline.sources.text.text_file import TextFileDataset
from feedline.sources.tfrecord.dataset import TFRecordDataset
from feedline.sources.webdataset.dataset import WebDataset

range = Dataset.range

__all__ = [
    "BatchInfo",
    "CLUEDataset",
    "CSVDataset",
    "CelebADataset",
    "Cifar10Dataset",
    "Cifar100Dataset",
    "CocoDataset",
    "Dataset",
    "DatasetCache",
    "DeviceQueue",
    "DistributedSampler",
    "GeneratorDataset",
    "ImageFolderDataset",
    "ManifestDataset",
    "MindDataset",
    "MnistDataset",
    "NumpySlicesDataset",
    "PKSampler",
    "ParquetDataset",
    "QueueStats",
    "RandomDataset",
    "RandomSampler",
    "Sampler",
    "Schema",
    "SequentialSampler",
    "Shuffle",
    "SparseTensor",
    "SubsetRandomSampler",
    "SubsetSampler",
    "TFRecordDataset",
    "TextFileDataset",
    "VOCDataset",
    "WebDataset",
    "WeightedRandomSampler",
    "cached",
    "config",
    "errors",
    "range",
    "rng",
    "text",
    "transforms",
    "vision",
    "zip",
]
