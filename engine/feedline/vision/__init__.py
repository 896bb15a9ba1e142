"""Image transforms. Images are HWC RGB arrays or PIL images, and sizes are (height, width)."""

from feedline.transforms.function import not_random
from feedline.vision.colours.adjust import (
    AdjustContrast,
    AdjustHue,
    AdjustSaturation,
    AdjustSharpness,
    AutoContrast,
    Equalize,
    GaussianBlur,
    Grayscale,
    RandomColorAdjust,
    RandomGrayscale,
)
from feedline.vision.colours.tones import AdjustBrightness, AdjustGamma, Invert, Posterize, Solarize
from feedline.vision.conversions import ToNumpy, ToPIL, ToTensor
from feedline.vision.decoding.decode import Decode, RandomCropDecodeResize
from feedline.vision.geometry.boxes import (
    RandomCropWithBBox,
    RandomHorizontalFlipWithBBox,
    RandomResizedCropWithBBox,
    RandomVerticalFlipWithBBox,
    ResizeWithBBox,
)
from feedline.vision.geometry.crop import CenterCrop, Crop, Pad, RandomCrop
from feedline.vision.geometry.resize import RandomResizedCrop, Resize
from feedline.vision.geometry.warp import Affine, RandomAffine, RandomRotation, Rotate
from feedline.vision.geometry.windows import (
    HWC2CHW,
    HorizontalFlip,
    RandomHorizontalFlip,
    RandomVerticalFlip,
    VerticalFlip,
)
from feedline.vision.modes import Border, ImageBatchFormat, Inter
from feedline.vision.pointwise import Normalize, Rescale
from feedline.vision.regularisers.erase import CutOut, Erase, RandomErasing
from feedline.vision.regularisers.mix import CutMixBatch, MixUpBatch
from feedline.vision.regularisers.rand_augment import RandAugment
from feedline.vision.wrappers.albumentations import from_albumentations
from feedline.vision.wrappers.torchvision import from_torchvision

__all__ = [
    "HWC2CHW",
    "AdjustBrightness",
    "AdjustContrast",
    "AdjustGamma",
    "AdjustHue",
    "AdjustSaturation",
    "AdjustSharpness",
    "Affine",
    "AutoContrast",
    "Border",
    "CenterCrop",
    "Crop",
    "CutMixBatch",
    "CutOut",
    "Decode",
    "Equalize",
    "Erase",
    "GaussianBlur",
    "Grayscale",
    "HorizontalFlip",
    "ImageBatchFormat",
    "Inter",
    "Invert",
    "MixUpBatch",
    "Normalize",
    "Pad",
    "Posterize",
    "RandAugment",
    "RandomAffine",
    "RandomColorAdjust",
    "RandomCrop",
    "RandomCropDecodeResize",
    "RandomCropWithBBox",
    "RandomErasing",
    "RandomGrayscale",
    "RandomHorizontalFlip",
    "RandomHorizontalFlipWithBBox",
    "RandomResizedCrop",
    "RandomResizedCropWithBBox",
    "RandomRotation",
    "RandomVerticalFlip",
    "RandomVerticalFlipWithBBox",
    "Rescale",
    "Resize",
    "ResizeWithBBox",
    "Rotate",
    "Solarize",
    "ToNumpy",
    "ToPIL",
    "ToTensor",
    "VerticalFlip",
    "from_albumentations",
    "from_torchvision",
    "not_random",
]
