import os

import cloudpickle
import numpy as np
import pytest
from vision_support import assert_close, assert_identical, extent, mapped, mapped_rows, noise

from feedline import transforms, vision

pytestmark = pytest.mark.extras
# Albumentations otherwise asks the network for its latest version when it is imported.
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
A = pytest.importorskip("albumentations")


def recipe():
    noisy = A.OneOf([A.GaussNoise(), A.RandomBrightnessContrast()], p=1)
    return vision.from_albumentations(A.Compose([A.RandomCrop(16, 16), A.HorizontalFlip(), noisy]))


def test_a_deterministic_transform_gives_its_own_result():
    image, transform = noise(20, 30, 3), A.Resize(9, 11)
    expected = transform(image=image)["image"]
    assert_identical(mapped(vision.from_albumentations(transform), image[None])[0], expected)
    by_pil = mapped([vision.ToPIL(), vision.from_albumentations(transform)], image[None])
    assert_identical(by_pil[0], expected)


def test_rows_are_seeded_whatever_the_worker_count():
    images = np.array([noise(24, 24, 3)] * 120)
    alone = mapped(recipe(), images, workers=1)
    assert_identical(mapped(recipe(), images, workers=4), alone)
    assert len({each.tobytes() for each in alone}) == 120
    assert not np.array_equal(mapped(recipe(), images, seed=2), alone)


def test_the_wrapper_travels_to_other_processes_with_its_mark():
    step, images = transforms.not_random(recipe()), noise(5, 24, 24, 3)
    expected = mapped(step, images)
    copy = cloudpickle.loads(cloudpickle.dumps(step))
    assert copy.random is False
    assert_identical(mapped(copy, images), expected)


@pytest.mark.parametrize("label_fields", [None, ["classes"]])
def test_masks_boxes_and_labels_follow_the_image(label_fields):
    mask = np.zeros((40, 40), np.uint8)
    mask[2:8, 3:9], mask[30:36, 25:37] = 1, 2
    boxes = np.float32([[3, 2, 6, 6, 1], [25, 30, 12, 6, 2]])
    step = vision.from_albumentations(
        A.Compose(
            [A.RandomCrop(20, 20), A.HorizontalFlip()],
            bbox_params=A.BboxParams("coco", label_fields=label_fields, min_area=0.5),
        )
    )
    columns = {"image": np.dstack([mask] * 3), "mask": mask, "box": boxes, "id": np.int32([1, 2])}
    rows = mapped_rows(step, **{name: [value] * 60 for name, value in columns.items()})
    for row in rows:
        assert_identical(row["mask"], row["image"][..., 0])
        assert_identical(row["id"], np.int32(row["box"][:, 4]))
        assert set(row["id"].tolist()) == set(row["mask"].ravel().tolist()) - {0}
        for x, y, width, height, label in row["box"]:
            assert_close(extent(row["mask"] == label), (y, x, height, width), 1e-3)
    assert {row["box"].shape for row in rows} == {(0, 5), (1, 5)}


def test_boxes_need_bbox_params_and_odd_columns_are_refused():
    with pytest.raises(RuntimeError, match="bbox_params"):
        mapped_rows(recipe(), image=[noise(24, 24, 3)], box=[np.float32([[1, 1, 2, 2]])])
    with pytest.raises(RuntimeError, match="input column 2 has shape"):
        mapped_rows(recipe(), image=[noise(24, 24, 3)], mask=[noise(20, 20)])
