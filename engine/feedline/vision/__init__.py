"""Image transforms. Images are HWC RGB arrays or PIL images, and sizes are (height, width)."""

from feedline.transforms.function import not_random
from feedline.vision.adjust import (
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
from feedline.vision.boxes import (
    RandomCropWithBBox,
    RandomHorizontalFlipWithBBox,
    RandomResizedCropWithBBox,
    RandomVerticalFlipWithBBox,
    ResizeWithBBox,
)
from feedline.vision.conversions import ToNumpy, ToPIL, ToTensor
from feedline.vision.crop import CenterCrop, Crop, Pad, RandomCrop
from feedline.vision.decode import Decode
from feedline.vision.erase import CutOut, Erase, RandomErasing
from feedline.vision.mix import CutMixBatch, MixUpBatch
from feedline.vision.modes import Border, ImageBatchFormat, Inter
from feedline.vision.pointwise import Normalize, Rescale
from feedline.vision.rand_augment import RandAugment
from feedline.vision.resize import RandomCropDecodeResize, RandomResizedCrop, Resize
from feedline.vision.tones import AdjustBrightness, AdjustGamma, Invert, Posterize, Solarize
from feedline.vision.warp import Affine, RandomAffine, RandomRotation, Rotate
from feedline.vision.windows import (
    HWC2CHW,
    HorizontalFlip,
    RandomHorizontalFlip,
    RandomVerticalFlip,
    VerticalFlip,
)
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
