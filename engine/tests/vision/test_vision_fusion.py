"""Random chains, run fused in a pipeline, against plain NumPy, OpenCV and Pillow."""

import random

import cv2
import numpy as np
import pytest
from engine_support import rows_of
from PIL import Image
from vision_support import assert_identical, dataset_of, mapped, noise

import feedline as ds
from feedline import transforms, vision
from feedline.vision import Border, Inter

MEAN, STD = np.float32([120, 110.5, 90]), np.float32([58, 57.5, 60])


def padded(image, left, top, right, bottom, mode="constant", fill=(0, 0, 0)):
    widths = [(top, bottom), (left, right)]
    if mode != "constant":
        return np.pad(image, widths + [(0, 0)] * (image.ndim - 2), mode)
    if image.ndim == 2:
        return np.pad(image, widths, constant_values=fill[0])
    return np.dstack(
        [padded(image[..., c], left, top, right, bottom, mode, fill[c:]) for c in range(3)]
    )


def centre(image, height, width):
    down, across = max(height - image.shape[0], 0), max(width - image.shape[1], 0)
    image = padded(image, across - across // 2, down - down // 2, across // 2, down // 2)
    top, left = (image.shape[0] - height) // 2, (image.shape[1] - width) // 2
    return image[top : top + height, left : left + width]


def random_step(choose, has_channels):
    """A transform and its reference for one image. Images stay at least 3 by 3."""
    sides = [choose.randrange(12) for _ in range(4)]
    size = choose.randrange(3, 16), choose.randrange(3, 16)
    border, fill = choose.choice(list(Border)), tuple(choose.randrange(256) for _ in range(3))
    steps = [
        (vision.HorizontalFlip(), lambda x: x[:, ::-1]),
        (vision.VerticalFlip(), lambda x: x[::-1]),
        (vision.RandomHorizontalFlip(1), lambda x: x[:, ::-1]),
        (vision.RandomVerticalFlip(0), lambda x: x),
        (vision.Crop((0, 0), 3), lambda x: x[:3, :3]),
        (vision.CenterCrop(size), lambda x: centre(x, *size)),
        (vision.Pad(sides, fill, border), lambda x: padded(x, *sides, border.value, fill)),
        (vision.Pad(sides[:2]), lambda x: padded(x, *sides[:2] * 2)),
        (vision.Resize(size), lambda x: cv2.resize(np.ascontiguousarray(x), size[::-1])),
        (vision.Invert(), lambda x: 255 - x),
        (vision.Solarize(99), lambda x: np.where(x >= 99, 255 - x, x)),
        (vision.Rescale(0.3, 2), lambda x: np.float32(x) * np.float32(0.3) + np.float32(2)),
        (transforms.TypeCast(np.float32), np.float32),
        (vision.Erase(1, 2, 4, 99, 7), lambda x: erased(x, 7)),
    ]
    if has_channels:
        steps.append((vision.Normalize(MEAN, STD), lambda x: (x - MEAN) / STD))
    return choose.choice(steps)


def erased(image, value):
    image = image.copy()
    image[1:5, 2:] = value
    return image


def random_ending(choose):
    return choose.choice(
        [
            [],
            [(vision.HWC2CHW(), lambda x: x if x.ndim == 2 else x.transpose(2, 0, 1))],
            [(vision.ToTensor(), lambda x: np.atleast_3d(x).transpose(2, 0, 1) / np.float32(255))],
        ]
    )


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("layout", ["uniform", "ragged", "grey", "ragged grey", "clips"])
def test_fused_chains_equal_their_steps_done_one_by_one(layout, dtype):
    choose = random.Random(layout)
    for trial in range(25):
        channels = () if "grey" in layout else (3,)
        if "ragged" in layout:
            sizes = [(choose.randrange(3, 14), choose.randrange(3, 14)) for _ in range(9)]
            images = [noise(*size, *channels, dtype=dtype, seed=trial) for size in sizes]
        else:
            frames = (2,) if layout == "clips" else ()
            images = noise(9, *frames, 7, 10, *channels, dtype=dtype, seed=trial)
        steps = [random_step(choose, channels) for _ in range(choose.randrange(1, 6))]
        steps += random_ending(choose)
        expected = list(images)
        for _, reference in steps:
            each = (lambda x, f=reference: np.stack(list(map(f, x)))) if layout == "clips" else None
            expected = list(map(each or reference, expected))
        dataset = dataset_of(image=images)
        for transform, _ in steps:
            dataset = dataset.map(transform)
        for row, wanted in zip(rows_of(dataset), expected, strict=True):
            assert_identical(row["image"], wanted)
        if "ragged" not in layout:
            assert_identical(rows_of(dataset.batch(9))[0]["image"], expected)


@pytest.mark.parametrize("border", Border)
def test_cifar_images_are_padded_like_any_others(tmp_path, border):
    records = noise(40, 3073)
    records[:, 0] %= 10
    records.tofile(tmp_path / "data_batch_1.bin")
    images = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
    source = ds.Cifar10Dataset(tmp_path, shuffle=False)
    rows = rows_of(
        source.map([vision.HorizontalFlip(), vision.Pad((1, 2, 3, 4), (9, 8, 7), border)])
    )
    expected = [padded(each[:, ::-1], 1, 2, 3, 4, border.value, (9, 8, 7)) for each in images]
    assert_identical([row["image"] for row in rows], expected)
    crop = vision.RandomCrop(32, 4, fill_value=(9, 8, 7), padding_mode=border)
    expected = mapped(crop, images.copy())
    assert_identical([row["image"] for row in rows_of(source.map(crop))], expected)


def test_random_chains_do_not_depend_on_fusion_or_workers():
    chain = [
        vision.RandomCrop(12, padding=3, padding_mode=Border.REFLECT),
        vision.RandomHorizontalFlip(),
        vision.RandAugment(),
        vision.RandomColorAdjust(0.4, 0.4, 0.4, 0.1),
        vision.RandomAffine(20, (-0.1, 0.1)),
        vision.RandomResizedCrop(10),
        vision.RandomVerticalFlip(),
        vision.CutOut(3),
        vision.ToTensor(),
        vision.Normalize([0.5, 0.4, 0.3], [0.2, 0.3, 0.4], is_hwc=False),
        vision.RandomErasing(value="random"),
    ]
    images = noise(200, 12, 12, 3)
    fused = mapped(chain, images, workers=1)
    apart = [step for transform in chain for step in (transform, np.copy)]
    assert_identical(mapped(apart, images, workers=4), fused)
    assert not np.array_equal(mapped(chain, images, seed=2), fused)


@pytest.mark.parametrize("mode", ["RGB", "L", "P", "RGBA", "1", "F"])
@pytest.mark.parametrize(
    ("transform", "reference"),
    [
        (vision.HorizontalFlip(), lambda x: x.transpose(Image.Transpose.FLIP_LEFT_RIGHT)),
        (vision.RandomVerticalFlip(1), lambda x: x.transpose(Image.Transpose.FLIP_TOP_BOTTOM)),
        (vision.Crop((1, 2), (3, 4)), lambda x: x.crop((2, 1, 6, 4))),
        (vision.CenterCrop((6, 8)), lambda x: x.crop((2, 2, 10, 8))),
        (vision.Pad((1, 2)), lambda x: x.crop((-1, -2, 14, 11))),
        (vision.Resize(6), lambda x: x.resize((8, 6), Image.Resampling.BILINEAR)),
        (vision.Resize((4, 5), Inter.AREA), lambda x: x.resize((5, 4), Image.Resampling.BOX)),
        (vision.Rotate(30, expand=True), lambda x: x.rotate(30, expand=True)),
        (vision.Affine(0, (3 / 13, 0), 1, 0), lambda x: x.crop((-3, 0, 10, 9))),
    ],
)
def test_a_pil_image_stays_one_with_its_mode_and_palette(transform, reference, mode):
    image = Image.fromarray(noise(9, 13, 3)).convert(mode)
    result, expected = transform(image), reference(image)
    assert (result.mode, result.getpalette()) == (mode, image.getpalette())
    assert_identical(result, expected)


def test_pil_images_pass_through_a_pipeline():
    images = noise(5, 9, 13, 3)
    chain = [vision.ToPIL(), vision.Resize((4, 5)), vision.HorizontalFlip(), vision.ToTensor()]
    resized = [Image.fromarray(each).resize((5, 4), Image.Resampling.BILINEAR) for each in images]
    expected = np.array(resized)[:, :, ::-1].transpose(0, 3, 1, 2) / np.float32(255)
    assert_identical(mapped(chain, images), expected)
    assert_identical(mapped([vision.ToPIL(), vision.ToNumpy()], images), images)
