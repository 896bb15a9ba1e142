import numpy as np
import pytest
from PIL import Image
from vision_support import assert_close, assert_identical, extent, mapped, mapped_rows, noise

from feedline import vision
from feedline.vision import ImageBatchFormat


@pytest.mark.parametrize("given", [np.array, Image.fromarray])
def test_erase_paints_a_copy_and_stops_at_the_edge(given):
    expected = noise(8, 9, 3)
    image = given(expected.copy())
    result = vision.Erase(6, 1, 5, 2, (1, 2, 3), inplace=True)(image)
    assert_identical(image, expected)
    expected[6:, 1:3] = 1, 2, 3
    assert type(result) is type(image)
    assert_identical(result, expected)


@pytest.mark.parametrize("is_hwc", [True, False])
def test_cutout_covers_every_pixel_equally_often(is_hwc):
    images = np.ones((4000, 8, 10, 3) if is_hwc else (4000, 3, 8, 10), np.uint8)
    holes = np.array(mapped(vision.CutOut(4, is_hwc=is_hwc), images)) == 0
    holes = holes.all(axis=-1 if is_hwc else 1)
    assert images.all()
    assert holes.sum(axis=(1, 2)).max() == 16
    assert_close(holes.mean(axis=0), np.full((8, 10), 16 / (11 * 13)), 0.02)


def test_cutout_makes_several_patches():
    images = mapped(vision.CutOut(1, 3), np.ones((50, 30, 30), np.uint8))
    assert max((image == 0).sum() for image in images) == 3


def test_random_erasing_paints_one_rectangle_of_the_asked_size_as_often_as_asked():
    erase = vision.RandomErasing(0.7, (0.1, 0.2), (2, 3), value=(1, 2, 3))
    images = [each for each in mapped(erase, np.zeros((600, 3, 40, 60), "f4")) if each.any()]
    top, left, height, width = np.array([extent(image[0]) for image in images]).T
    assert 380 < len(images) < 460
    assert_close(np.sum(images, axis=(2, 3)), np.outer(height * width, [1, 2, 3]), 0)
    assert_close([min(height * width / 2400), max(height * width / 2400)], [0.1, 0.2], 0.015)
    assert_close([min(width / height), max(width / height)], [2, 3], 0.2)
    assert (top.min(), left.min(), max(top + height), max(left + width)) == (0, 0, 40, 60)


def test_random_erasing_paints_noise_to_suit_the_dtype():
    erase = vision.RandomErasing(1, value="random", is_hwc=True)
    floats = np.array(mapped(erase, np.zeros((50, 20, 20, 3), np.float32)))
    assert_close([floats[floats != 0].mean(), floats[floats != 0].std()], [0, 1], 0.05)
    levels = np.array(mapped(erase, np.zeros((50, 20, 20, 3), np.uint8)))
    assert_close(levels[levels != 0].mean(), 128, 4)


def test_random_erasing_gives_up_when_nothing_fits():
    assert_identical(vision.RandomErasing(1, (2, 3))(noise(3, 9, 9)), noise(3, 9, 9))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("label_shape", [(6, 6), (6, 1, 6)])
@pytest.mark.parametrize(
    ("mix", "shape"),
    [
        (vision.MixUpBatch(0.8), (12, 16, 3)),
        (vision.CutMixBatch(ImageBatchFormat.NHWC), (12, 16, 3)),
        (vision.CutMixBatch(ImageBatchFormat.NCHW, 0.5), (3, 12, 16)),
    ],
)
def test_mixed_labels_say_how_much_of_each_image_there_is(mix, shape, label_shape, dtype):
    levels = np.arange(6) * 50
    batch = np.broadcast_to(levels.reshape(6, 1, 1, 1), (6, *shape)).astype(dtype)
    one_hot = np.eye(6, dtype=np.int32).reshape(label_shape)
    rows = mapped_rows(mix, image=np.array([batch] * 20), label=np.array([one_hot] * 20))
    for row in rows:
        assert (row["image"].dtype, row["image"].shape) == (dtype, batch.shape)
        assert (row["label"].dtype, row["label"].shape) == (np.float32, label_shape)
        labels = row["label"].reshape(6, 6)
        assert_close(labels.sum(axis=1), np.ones(6), 1e-6)
        assert_close(row["image"].mean(axis=(1, 2, 3)), labels @ levels, 0.501)
    assert len({row["label"].tobytes() for row in rows}) == 20


def test_cutmix_with_no_chance_changes_nothing():
    images, labels = noise(4, 8, 8, 3), np.eye(4, dtype=np.float32)
    mixed = vision.CutMixBatch(ImageBatchFormat.NHWC, prob=0)(images, labels)
    assert_identical(mixed[0], images)
    assert_identical(mixed[1], labels)
