import numpy as np
import pytest
from PIL import Image
from vision_support import assert_close, assert_identical, extent, mapped, mapped_rows, noise

from feedline import vision
from feedline.vision import Inter

# The name of a transform, its arguments, and how far a resampled edge may lie from its box.
CASES = [
    ("RandomHorizontalFlip", (), 0),
    ("RandomVerticalFlip", (), 0),
    ("RandomCrop", ((14, 18),), 0),
    ("RandomCrop", ((20, 60), (1, 2, 3, 4), True), 0),
    ("Resize", (60, Inter.NEAREST), 1),
    ("RandomResizedCrop", ((70, 90), (0.1, 1), (0.5, 2), Inter.NEAREST), 1),
]


def scene(seed):
    """An image with up to three rectangles, each in its own channel, and their boxes."""
    rng = np.random.default_rng(seed)
    image = np.zeros((*rng.integers(24, 40, 2), 3), np.uint8)
    boxes = [(*rng.integers(0, 14, 2), *rng.integers(2, 10, 2), c) for c in range(seed % 4)]
    for x, y, width, height, channel in boxes:
        image[y : y + height, x : x + width, channel] = 255
    return image, np.array(boxes, np.float32).reshape(-1, 5)


@pytest.mark.parametrize(("name", "options", "tolerance"), CASES)
def test_boxes_frame_their_objects_afterwards(name, options, tolerance):
    images, boxes = zip(*map(scene, range(80)), strict=True)
    transform = getattr(vision, f"{name}WithBBox")(*options)
    for row in mapped_rows(transform, image=images, boxes=boxes):
        assert (row["boxes"].dtype, row["boxes"].shape[1]) == (np.float32, 5)
        assert row["boxes"][:, 4].tolist() == [c for c in range(3) if row["image"][..., c].any()]
        for x, y, width, height, channel in row["boxes"]:
            found = extent(row["image"][..., int(channel)])
            assert_close(found, (y, x, height, width), tolerance)
    assert_identical(boxes[3], scene(3)[1])


@pytest.mark.parametrize(("name", "options", "tolerance"), CASES)
def test_pil_images_and_integer_boxes_are_taken(name, options, tolerance):
    image, boxes = scene(3)
    result, moved = getattr(vision, f"{name}WithBBox")(*options)(
        Image.fromarray(image), boxes.astype(np.int64)
    )
    assert (result.mode, moved.dtype) == ("RGB", np.float32)


def test_rows_may_differ_in_their_extra_fields():
    boxes = [np.float32([[1, 1, 2, 2, *range(extra)]]) for extra in (0, 1, 2, 0, 1, 2)]
    flip = vision.RandomHorizontalFlipWithBBox(1)
    rows = mapped_rows(flip, image=[noise(9, 9, 3)] * 6, boxes=boxes)
    assert [row["boxes"].tolist() for row in rows] == [[[6, *box[0, 1:]]] for box in boxes]


@pytest.mark.parametrize(("name", "options", "tolerance"), CASES)
def test_unfit_boxes_are_refused(name, options, tolerance):
    transform, image = getattr(vision, f"{name}WithBBox")(*options), noise(30, 30, 3)
    with pytest.raises(RuntimeError, match=r"\[20.0, 5.0, 28.0, 9.0\] is out of .* bounds"):
        transform(image, np.float32([[1, 1, 2, 2], [20, 5, 28, 9]]))
    with pytest.raises(RuntimeError, match=r"\(n, 4 or more\)"):
        transform(image, np.float32([1, 1, 2, 2]))
    with pytest.raises(RuntimeError, match="two input columns"):
        mapped(transform, [image])
