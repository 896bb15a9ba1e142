"""Image transforms. Images are HWC RGB arrays, and sizes are (height, width)."""

from feedline.vision.decode import Decode
from feedline.vision.pointwise import Normalize, Rescale
from feedline.vision.resize import Inter, Resize
from feedline.vision.windows import HWC2CHW, RandomCrop, RandomHorizontalFlip

__all__ = [
    "HWC2CHW",
    "Decode",
    "Inter",
    "Normalize",
    "RandomCrop",
    "RandomHorizontalFlip",
    "Rescale",
    "Resize",
]
