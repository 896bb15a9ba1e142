import colorsys
import itertools

import cv2
import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps
from vision_support import assert_close, assert_identical, mapped, noise, photo

from feedline import vision

IMAGE = photo(24, 30) // 2 + noise(24, 30, 3) // 4 + 20
LUMA = np.array([0.299, 0.587, 0.114])
# Each transform, Pillow's version of it, and how far the two libraries' rounding may differ.
BY_PILLOW = [
    (vision.AdjustBrightness(1.4), lambda x: ImageEnhance.Brightness(x).enhance(1.4), 1),
    (vision.AdjustContrast(0.6), lambda x: ImageEnhance.Contrast(x).enhance(0.6), 1),
    (vision.AdjustSaturation(1.7), lambda x: ImageEnhance.Color(x).enhance(1.7), 2),
    (vision.AdjustSharpness(1.8), lambda x: ImageEnhance.Sharpness(x).enhance(1.8), 2),
    (
        vision.AdjustGamma(0.7, 1.1),
        lambda x: x.point(lambda v: int(255.999 * 1.1 * (v / 255) ** 0.7)),
        0,
    ),
    (vision.Invert(), ImageOps.invert, 0),
    (vision.Solarize(100), lambda x: ImageOps.solarize(x, 100), 0),
    (vision.Posterize(3), lambda x: ImageOps.posterize(x, 3), 0),
    (vision.AutoContrast(), ImageOps.autocontrast, 1),
    (vision.AutoContrast(7, [90, 91]), lambda x: ImageOps.autocontrast(x, 7, [90, 91]), 1),
    (vision.RandomGrayscale(1), lambda x: x.convert("L").convert(x.mode), 1),
]


@pytest.mark.parametrize("image", [IMAGE, IMAGE[..., 0]], ids=["RGB", "L"])
@pytest.mark.parametrize(("transform", "reference", "tolerance"), BY_PILLOW)
def test_pil_images_equal_pillow_and_arrays_differ_by_rounding(
    transform, reference, tolerance, image
):
    expected = reference(Image.fromarray(image))
    result = transform(Image.fromarray(image))
    assert result.mode == expected.mode
    assert_identical(result, expected)
    assert transform(image).dtype == np.uint8
    assert_close(transform(image), expected, tolerance)


@pytest.mark.parametrize("transform", [each[0] for each in BY_PILLOW] + [vision.Equalize()])
def test_batches_and_single_channels_give_the_same_pixels(transform):
    frames = np.array([IMAGE, IMAGE[::-1] // 2])
    assert_identical(transform(frames), [transform(frame) for frame in frames])
    assert_identical(transform(IMAGE[..., :1]), transform(IMAGE[..., 0])[..., None])


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_float_images_are_blended_without_rounding_or_clipping(dtype):
    image = (IMAGE / 255).astype(dtype)
    grey = (image @ LUMA)[..., None]
    for transform, expected in [
        (vision.AdjustBrightness(2), 2 * image),
        (vision.AdjustContrast(2), 2 * image - grey.mean()),
        (vision.AdjustSaturation(2), 2 * image - grey),
        (vision.AdjustGamma(2, 1.5), ((1.5 * image) ** 2).clip(0, 1)),
        (vision.Grayscale(), grey),
    ]:
        assert transform(image).dtype == dtype
        assert_close(transform(image), expected, 2e-3 if dtype == np.float16 else 1e-6)


@pytest.mark.parametrize("turns", [-0.5, -0.2, 0.3])
def test_hue_moves_round_the_wheel(turns):
    def turned(pixel):
        hue, saturation, value = colorsys.rgb_to_hsv(*pixel)
        return colorsys.hsv_to_rgb((hue + turns) % 1, saturation, value)

    expected = np.apply_along_axis(turned, 2, IMAGE.astype(float))
    transform = vision.AdjustHue(turns)
    assert_close(transform(IMAGE.astype(np.float32)), expected, 1e-2)
    assert_close(transform(IMAGE), expected, 10)
    assert_close(transform(Image.fromarray(IMAGE)), expected, 10)


def test_solarize_takes_an_interval():
    assert vision.Solarize((2, 3))(np.uint8([[1, 2, 3, 4]])).tolist() == [[1, 253, 252, 4]]


def test_grayscale_has_the_channels_asked_for():
    assert_close(vision.Grayscale(3)(IMAGE), np.dstack([IMAGE @ LUMA] * 3), 0.51)
    assert vision.Grayscale()(IMAGE).shape == (24, 30, 1)
    assert_identical(
        vision.Grayscale()(Image.fromarray(IMAGE)), Image.fromarray(IMAGE).convert("L")
    )


def test_equalize_is_each_librarys_own():
    planes = [cv2.equalizeHist(IMAGE[..., channel].copy()) for channel in range(3)]
    assert_identical(vision.Equalize()(IMAGE), np.dstack(planes))
    image = Image.fromarray(IMAGE)
    assert_identical(vision.Equalize()(image), ImageOps.equalize(image))


@pytest.mark.parametrize("transform", [vision.AutoContrast(), vision.AutoContrast(5, 9)])
def test_auto_contrast_leaves_a_flat_image_alone(transform):
    assert_identical(transform(np.full((4, 4, 3), 9, np.uint8)), np.full((4, 4, 3), 9, np.uint8))


@pytest.mark.parametrize("given", [np.array, Image.fromarray])
def test_gaussian_blur_takes_width_before_height(given):
    expected = cv2.GaussianBlur(IMAGE, (3, 7), 1, sigmaY=2)
    assert_identical(vision.GaussianBlur((3, 7), (1, 2))(given(IMAGE)), expected)
    assert_identical(vision.GaussianBlur(5)(given(IMAGE)), cv2.GaussianBlur(IMAGE, (5, 5), 1.1))


def test_colour_jitter_is_the_four_adjustments_in_any_order():
    steps = [
        vision.AdjustBrightness(1.5),
        vision.AdjustContrast(0.5),
        vision.AdjustSaturation(1.8),
        vision.AdjustHue(0.2),
    ]
    expected = {
        mapped(list(order), IMAGE[None])[0].tobytes() for order in itertools.permutations(steps)
    }
    jitter = vision.RandomColorAdjust((1.5, 1.5), (0.5, 0.5), (1.8, 1.8), (0.2, 0.2))
    assert {each.tobytes() for each in mapped(jitter, np.array([IMAGE] * 300))} == expected


def test_colour_jitter_draws_factors_from_its_interval_and_by_default_does_nothing():
    levels = np.ravel(mapped(vision.RandomColorAdjust(0.4), np.full((900, 1, 1), 100, np.uint8)))
    assert (levels.min(), levels.max()) == (60, 140)
    assert_identical(vision.RandomColorAdjust()(IMAGE), IMAGE)


@pytest.mark.parametrize("convert", [[], [vision.ToPIL()]], ids=["array", "PIL"])
def test_rand_augment_draws_from_its_fourteen_operations(convert):
    def warp(degrees=0, translate=(0, 0), shear=0):
        return vision.Affine(degrees, translate, 1, shear, fill_value=5)

    steps = [warp(), vision.Posterize(6), vision.Solarize(127.5), vision.AutoContrast()]
    steps.append(vision.Equalize())
    for sign in (1, -1):
        shear, move = sign * np.degrees(0.15), sign * 75 / 331
        steps += [warp(shear=shear), warp(shear=(0, shear)), warp(sign * 15)]
        steps += [warp(translate=(move, 0)), warp(translate=(0, move))]
        steps += [
            getattr(vision, f"Adjust{quality}")(1 + sign * 0.45)
            for quality in ("Brightness", "Saturation", "Contrast", "Sharpness")
        ]
    expected = {mapped([*convert, step], IMAGE[None])[0].tobytes() for step in steps}
    augment = vision.RandAugment(1, magnitude=15, fill_value=5)
    results = mapped([*convert, augment], np.array([IMAGE] * 400))
    assert len(expected) == 23
    assert {each.tobytes() for each in results} == expected


def test_rand_augment_applies_as_many_operations_as_asked():
    images = np.array([IMAGE] * 200)
    assert_identical(mapped(vision.RandAugment(0), images), images)
    assert len({each.tobytes() for each in mapped(vision.RandAugment(2), images)}) > 100
