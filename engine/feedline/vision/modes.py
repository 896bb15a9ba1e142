"""The enumerations that image transforms take."""

import enum


class Inter(enum.IntEnum):
    """Resampling filters. ANTIALIAS (Lanczos) and PILCUBIC are Pillow's, and antialias."""

    NEAREST = 0
    ANTIALIAS = 1
    BILINEAR = LINEAR = 2
    BICUBIC = CUBIC = 3
    AREA = 4
    PILCUBIC = 5


class Border(enum.StrEnum):
    """What lies beyond an image's edge, as in `np.pad`."""

    CONSTANT = "constant"
    EDGE = "edge"
    REFLECT = "reflect"
    SYMMETRIC = "symmetric"


class ImageBatchFormat(enum.IntEnum):
    """The order of a batch's axes."""

    NHWC = 0
    NCHW = 1
