import inspect
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from vision_support import noise

import feedline as ds
from feedline import vision
from feedline.vision import ImageBatchFormat, Inter

# A valid value for each argument that has no default.
REQUIRED = {
    **dict.fromkeys(["size", "padding", "length", "kernel_size", "bits", "threshold"], 3),
    **dict.fromkeys(["top", "left", "height", "width", "degrees", "scale", "shear", "gamma"], 1),
    **dict.fromkeys(["rescale", "shift"], 1),
    **dict.fromkeys(["coordinates", "translate"], (0, 0)),
    **dict.fromkeys(["mean", "std"], (1,)),
    "image_batch_format": ImageBatchFormat.NHWC,
}
CLASSES = [each for each in map(vision.__dict__.get, vision.__all__) if hasattr(each, "identity")]


def example(kind):
    parameters = inspect.signature(kind).parameters.values()
    needed = [each.name for each in parameters if each.default is each.empty]
    return kind(*[0.5 if name.endswith("_factor") else REQUIRED[name] for name in needed])


@pytest.mark.parametrize("kind", CLASSES)
def test_identity_is_the_arguments_and_randomness_is_declared(kind):
    transform = pickle.loads(pickle.dumps(example(kind)))
    name, described = json.loads(json.dumps(transform.identity()))
    assert (name, set(described)) == (kind.__name__, set(inspect.signature(kind).parameters))
    assert transform.random == name.startswith(("Rand", "Cut", "MixUp"))


@pytest.mark.parametrize(
    "kind",
    [
        each
        for each in CLASSES
        if not any(word in each.__name__ for word in ("Decode", "BBox", "Batch"))
        and each not in (vision.Normalize, vision.Rescale, vision.ToNumpy)
    ],
)
def test_an_undecoded_file_is_refused(kind):
    with pytest.raises(RuntimeError, match=f"{kind.__name__} .* is Decode missing"):
        example(kind)(noise(500))


@pytest.mark.parametrize(
    ("kind", "values", "error", "message"),
    [
        (vision.Resize, [0], ValueError, "size"),
        (vision.Resize, [2.5], TypeError, "size"),
        (vision.Resize, [(1, 2, 3)], ValueError, "size"),
        (vision.Resize, [3, "linear"], TypeError, "interpolation"),
        (vision.Decode, [1], TypeError, "to_pil"),
        (vision.Pad, [(1, 2, 3)], ValueError, "padding"),
        (vision.Pad, [-1], ValueError, "padding"),
        (vision.Pad, [1, 256], ValueError, "fill_value"),
        (vision.Pad, [1, 0, "edge"], TypeError, "padding_mode"),
        (vision.Crop, [(-1, 0), 3], ValueError, "coordinates"),
        (vision.RandomResizedCrop, [3, (1, 0.5)], ValueError, "scale"),
        (vision.RandomResizedCrop, [3, (0, 1), (0, 1)], ValueError, "ratio"),
        (vision.RandomVerticalFlip, [1.5], ValueError, "prob"),
        (vision.RandomRotation, [-5], ValueError, "degrees"),
        (vision.Rotate, [float("nan")], ValueError, "degrees"),
        (vision.Rotate, [5, Inter.ANTIALIAS], ValueError, "resample"),
        (vision.RandomAffine, [5, (0.2, 0.1)], ValueError, "translate"),
        (vision.RandomColorAdjust, [0, 0, 0, 0.6], ValueError, "hue"),
        (vision.GaussianBlur, [4], ValueError, "odd"),
        (vision.Grayscale, [2], ValueError, "1 or 3"),
        (vision.AutoContrast, [50], ValueError, "cutoff"),
        (vision.RandAugment, [2, 31], ValueError, "magnitude"),
        (vision.RandomErasing, [1, (0, 1), (1, 2), "noise"], ValueError, "value"),
        (vision.MixUpBatch, [0], ValueError, "alpha"),
        (vision.ToTensor, [str], TypeError, "output_type"),
        (vision.from_albumentations, [abs], TypeError, "Albumentations"),
    ],
)
def test_bad_arguments_are_named(kind, values, error, message):
    with pytest.raises(error, match=message):
        kind(*values)


@pytest.mark.parametrize(
    ("transform", "values", "message"),
    [
        (vision.Crop((5, 0), 6), [noise(10, 10, 3)], "exceeds the image"),
        (vision.Pad(1, (1, 2, 3)), [noise(5, 5, 4)], "4 channels"),
        (vision.Pad(1), [noise(0, 5, 3)], "no pixels"),
        (vision.ToPIL(), [noise(5, 5, 3, dtype=np.float32)], "uint8"),
        (vision.Posterize(2), [noise(5, 5, dtype=np.float32)], "uint8"),
        (vision.RandAugment(), [noise(5, 5, 3, dtype=np.float32)], "uint8"),
        (vision.AdjustHue(0.1), [noise(3, 9, 9)], "channels on the last axis"),
        (vision.RandomErasing(), [noise(9, 9, 3)], "is_hwc=True"),
        (vision.Normalize([0] * 3, [1] * 3), [noise(3, 9, 9)], "is_hwc=False"),
        (vision.CutOut(4), [noise(3, 9, 9)], "is_hwc"),
        (vision.MixUpBatch(), [noise(9, 9, 3), np.eye(9)], "after batch"),
        (vision.MixUpBatch(), [noise(2, 9, 9, 3), np.arange(2)], "OneHot"),
        (vision.CutMixBatch(ImageBatchFormat.NHWC), [noise(2, 3, 9, 9), np.eye(2)], "format"),
    ],
)
def test_unfit_images_are_explained(transform, values, message):
    with pytest.raises(RuntimeError, match=message):
        transform(*values)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32])
def test_batching_encoded_images_suggests_decode(dtype):
    rows = [(np.zeros(length, dtype),) for length in (5, 7)]
    with pytest.raises(RuntimeError, match="differ in shape") as error:
        list(ds.GeneratorDataset(rows, ["image"]).batch(2))
    assert ("Decode" in str(error.value)) == (dtype is np.uint8)


def test_importing_loads_no_heavy_library():
    heavy = "{'cv2', 'PIL', 'numba', 'simplejpeg', 'torch', 'albumentations'}"
    code = f"import sys, feedline.vision; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
