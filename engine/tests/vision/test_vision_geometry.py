import cv2
import numpy as np
import pytest
from engine_support import rows_before_error
from PIL import Image
from vision_support import (
    assert_close,
    assert_identical,
    coordinates,
    dataset_of,
    extent,
    mapped,
    mapped_rows,
    noise,
    photo,
)

from feedline import vision
from feedline.vision import Border, Inter

OPENCV = {
    Inter.NEAREST: cv2.INTER_NEAREST,
    Inter.LINEAR: cv2.INTER_LINEAR,
    Inter.CUBIC: cv2.INTER_CUBIC,
    Inter.AREA: cv2.INTER_AREA,
}
PILLOW = {Inter.PILCUBIC: Image.Resampling.BICUBIC, Inter.ANTIALIAS: Image.Resampling.LANCZOS}


@pytest.mark.parametrize("filter", Inter)
@pytest.mark.parametrize("shape", [(20, 31), (20, 31, 1), (20, 31, 3), (20, 31, 4), (20, 31, 6)])
def test_resize_treats_each_channel_as_its_library_does(filter, shape):
    image = noise(*shape)
    planes = [plane.copy() for plane in np.moveaxis(np.atleast_3d(image), 2, 0)]
    if filter in PILLOW:
        planes = [np.array(Image.fromarray(each).resize((9, 7), PILLOW[filter])) for each in planes]
    else:
        planes = [cv2.resize(each, (9, 7), interpolation=OPENCV[filter]) for each in planes]
    resized = vision.Resize((7, 9), filter)(image)
    assert resized.dtype == np.uint8
    assert_close(resized, np.dstack(planes).reshape(7, 9, *shape[2:]), filter == Inter.CUBIC)


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_resize_keeps_any_dtype(dtype):
    image = (noise(8, 12, 3) % (2 if dtype == "?" else 128)).astype(dtype)
    assert_identical(vision.Resize((4, 6), Inter.NEAREST)(image), image[::2, ::2])
    means = image.astype(float).reshape(4, 2, 6, 2, 3).mean(axis=(1, 3))
    assert_close(vision.Resize((4, 6))(image), means, 0.5)
    for filter in Inter:
        assert vision.Resize((5, 5), filter)(image).dtype == dtype


def test_large_class_ids_survive_nearest_resizing():
    ids = noise(8, 8, dtype=np.int64) + 2**40
    assert_identical(vision.Resize(4, Inter.NEAREST)(ids), ids[::2, ::2])


@pytest.mark.parametrize(
    ("shape", "size"), [((30, 50), (8, 13)), ((50, 30), (13, 8)), ((9, 9), (8, 8))]
)
def test_an_int_sets_the_short_side_and_the_long_one_is_floored(shape, size):
    assert vision.Resize(8)(noise(2, *shape, 3)).shape == (2, *size, 3)


def test_random_crop_reaches_every_place_of_the_padded_image_equally():
    image = noise(5, 6, 3) | 1
    whole = np.pad(image, [(2, 2), (1, 1), (0, 0)])
    places = {whole[y : y + 5, x : x + 6].tobytes(): (y, x) for y in range(5) for x in range(3)}
    crops = mapped(vision.RandomCrop((5, 6), padding=(1, 2)), np.array([image] * 3000))
    counts = np.unique([places[crop.tobytes()] for crop in crops], axis=0, return_counts=True)[1]
    assert len(counts) == 15
    assert 150 < counts.min() <= counts.max() < 250


def test_pad_if_needed_adds_the_deficit_on_both_sides():
    crops = mapped(vision.RandomCrop((6, 3), pad_if_needed=True), np.ones((200, 4, 5), np.uint8))
    assert {extent(crop) for crop in crops} == {(top, 0, 4, 3) for top in range(3)}


def test_rows_before_an_image_that_is_too_small_arrive():
    images = [noise(9, 9, 3)] * 5 + [noise(4, 9, 3), noise(9, 9, 3)]
    rows, error = rows_before_error(dataset_of(image=images).map(vision.RandomCrop(5)))
    assert len(rows) == 5
    assert "(4, 9)" in str(error)


@pytest.mark.parametrize(
    "transform",
    [
        vision.RandomCrop(9, 3, padding_mode=Border.EDGE),
        vision.RandomHorizontalFlip(),
        vision.RandomVerticalFlip(),
        vision.RandomResizedCrop(9, interpolation=Inter.NEAREST),
        vision.RandomRotation(60),
        vision.RandomAffine(30, (-0.2, 0.2, -0.1, 0.1), (0.8, 1.2), 10),
    ],
)
def test_an_image_and_its_mask_move_together(transform):
    images = np.array([noise(14, 17, 3)] * 30)
    rows = mapped_rows(transform, image=images, mask=images[..., 1].astype(np.int32))
    assert_identical([row["mask"] for row in rows], np.int32([r["image"][..., 1] for r in rows]))
    assert len({row["mask"].tobytes() for row in rows}) > 1


def test_flips_happen_as_often_as_asked():
    flipped = mapped(vision.RandomVerticalFlip(0.2), np.array([coordinates(2, 2)] * 2000))
    assert 340 < sum(int(image[0, 0, 0]) for image in flipped) < 460


def boxes_chosen(height, width, count, **options):
    crop = vision.RandomResizedCrop((height, width), interpolation=Inter.NEAREST, **options)
    crops = np.array(mapped(crop, np.array([coordinates(height, width)] * count)), int)
    return np.hstack([crops[:, 0, 0, :2], crops[:, -1, -1, :2] - crops[:, 0, 0, :2] + 1]).T


def test_random_resized_crop_spans_its_scales_ratios_and_places():
    top, left, height, width = boxes_chosen(100, 120, 500, scale=(0.1, 0.3), ratio=(0.5, 2))
    areas, ratios = height * width / 12000, np.log2(width / height)
    assert_close([areas.min(), areas.mean(), areas.max()], [0.1, 0.2, 0.3], 0.015)
    assert_close([ratios.min(), ratios.mean(), ratios.max()], [-1, 0, 1], 0.08)
    assert (top.min(), left.min(), max(top + height), max(left + width)) == (0, 0, 100, 120)


def test_random_resized_crop_falls_back_to_the_largest_centred_box():
    assert boxes_chosen(30, 100, 1, scale=(1, 1)).T.tolist() == [[0, 30, 30, 40]]
    assert boxes_chosen(100, 30, 1, scale=(1, 1)).T.tolist() == [[30, 0, 40, 30]]


@pytest.mark.parametrize("given", [np.array, Image.fromarray])
def test_rotate_turns_anticlockwise_and_affine_clockwise(given):
    image, square = noise(6, 9, 3), noise(7, 7, 3)
    assert_identical(vision.Rotate(90, expand=True)(given(image)), np.rot90(image))
    assert_identical(vision.RandomRotation((-90, -90))(given(square)), np.rot90(square, -1))
    assert_identical(vision.Affine(90, (0, 0), 1, 0)(given(square)), np.rot90(square, -1))
    corner = np.asarray(vision.Rotate(45, fill_value=(1, 2, 3))(given(square)))[0, 0]
    assert corner.tolist() == [1, 2, 3]


def test_rotate_equals_opencv_about_any_centre():
    matrix = cv2.getRotationMatrix2D((5, 9), 30, 1)
    expected = cv2.warpAffine(photo(), matrix, (64, 48), flags=cv2.INTER_LINEAR)
    assert_identical(vision.Rotate(30, Inter.BILINEAR, center=(5, 9))(photo()), expected)


@pytest.mark.parametrize("given", [np.array, Image.fromarray])
@pytest.mark.parametrize(
    ("motion", "moved"),
    [
        ({"translate": (0.25, -0.125)}, (11, 26, 8, 8)),
        ({"scale": 2}, (12, 12, 16, 16)),
        ({"shear": 45}, (16, 12, 8, 15)),
        ({"shear": (0, 45)}, (12, 16, 15, 8)),
    ],
)
def test_affine_moves_a_square_as_told(motion, moved, given):
    image = np.pad(np.full((8, 8), 255, np.uint8), 16)
    still = {"degrees": 0, "translate": (0, 0), "scale": 1, "shear": 0}
    assert_close(
        extent(np.asarray(vision.Affine(**still | motion)(given(image)))), moved, "shear" in motion
    )


def test_random_affine_gives_each_interval_to_its_own_parameter():
    fixed = vision.RandomAffine((25, 25), (0.1, 0.1, -0.2, -0.2), (1.2, 1.2), (10, 10, 20, 20))
    assert_identical(fixed(photo()), vision.Affine(25, (0.1, -0.2), 1.2, (10, 20))(photo()))
    dots = np.array([np.pad(np.ones((1, 1), np.uint8), 10)] * 300)
    moved = mapped(vision.RandomAffine(0, (-2 / 21, 3 / 21)), dots)
    assert {extent(dot)[:2] for dot in moved} == {(10, x) for x in range(8, 14)}


@pytest.fixture
def three_opencv_threads():
    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    yield cv2.getNumThreads()
    cv2.setNumThreads(before)


def test_opencvs_pool_is_off_only_while_workers_use_opencv(three_opencv_threads):
    def note_threads(image):
        seen.add(cv2.getNumThreads())
        return image

    seen = set()
    mapped([vision.Resize(5), note_threads], noise(50, 9, 9, 3))
    with pytest.raises(RuntimeError, match="Decode"):
        vision.Resize(5)(noise(9))
    assert cv2.getNumThreads() == three_opencv_threads
    # With Grand Central Dispatch, OpenCV reports the number of CPUs whatever was set.
    assert seen == {1} or "GCD" in cv2.getBuildInformation()


@pytest.mark.parametrize(
    "crop",
    [
        vision.Crop((3, 5), 99),
        vision.CenterCrop(151),
        vision.RandomCrop(99),
        vision.RandomCrop(160, 9),
    ],
)
def test_large_images_held_one_by_one_are_cropped_as_those_in_one_array(crop):
    images = noise(6, 160, 170, 3)
    steps = [crop, vision.RandomHorizontalFlip()]
    assert_identical(mapped(steps, list(images)), mapped(steps, images))
