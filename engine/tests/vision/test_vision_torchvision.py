import functools

import numpy as np
import pytest
from PIL import Image
from vision_support import assert_close, assert_identical, extent, mapped, mapped_rows, noise

from feedline import vision

pytestmark = pytest.mark.torchvision
v1 = pytest.importorskip("torchvision.transforms")
v2 = pytest.importorskip("torchvision.transforms.v2")
torch = pytest.importorskip("torch")

IMAGE = noise(24, 30, 3)
RANDOM = {
    "v1": v1.Compose([v1.RandomResizedCrop(12), v1.ColorJitter(0.4, 0.4), v1.ToTensor()]),
    "v1 tensors": v1.Compose([v1.RandomAffine(30), v1.RandAugment(), v1.RandomPerspective()]),
    "v2": v2.Compose([v2.RandomOrder([v2.RandomCrop(20), v2.RandomPhotometricDistort()])]),
    "choice": v2.RandomChoice(
        [v2.TrivialAugmentWide(), v2.AugMix(), v2.ElasticTransform(9.0, 1.0)]
    ),
    "noise": v2.Compose(
        [v2.ToDtype(torch.float32, True), v2.GaussianNoise(), v2.RandomErasing(value="random")]
    ),
    "own": lambda x: x + torch.randint_like(x, 9) + torch.rand_like(x, dtype=torch.float32),
}


@pytest.mark.parametrize("version", [v1, v2])
def test_a_recipe_for_pil_images_gives_its_own_tensor(version):
    to_tensor = (
        [v1.ToTensor()] if version is v1 else [v2.ToImage(), v2.ToDtype(torch.float32, True)]
    )
    recipe = version.Compose([version.Resize(9), *to_tensor, version.Normalize([0.5], [0.2])])
    expected = recipe(Image.fromarray(IMAGE))
    assert_identical(mapped(vision.from_torchvision(recipe), IMAGE[None])[0], expected)


@pytest.mark.parametrize("version", [v1, v2])
@pytest.mark.parametrize("image", [IMAGE, IMAGE[..., 0], np.float32(IMAGE), Image.fromarray(IMAGE)])
def test_other_transforms_keep_the_images_kind_and_layout(version, image):
    (flipped,) = vision.from_torchvision(version.RandomHorizontalFlip(1))(image)
    assert isinstance(flipped, np.ndarray) == isinstance(image, np.ndarray)
    assert_identical(flipped, np.asarray(image)[:, ::-1])


def test_transforms_that_would_pass_over_a_pil_image_get_a_tensor():
    scaled = mapped(vision.from_torchvision(v2.ToDtype(torch.float32, True)), IMAGE[None])
    assert_close(scaled[0], IMAGE / 255, 1e-6)


def test_several_crops_are_stacked():
    (crops,) = mapped(vision.from_torchvision(v2.FiveCrop(8)), IMAGE[None])
    assert crops.shape == (5, 8, 8, 3)
    assert_identical(crops[0], IMAGE[:8, :8])


@pytest.mark.parametrize("name", RANDOM)
def test_rows_are_seeded_for_any_worker_count_and_torchs_generator_is_untouched(name):
    step, images = vision.from_torchvision(RANDOM[name]), np.array([IMAGE] * 40)
    state = torch.get_rng_state()
    alone = mapped(step, images, workers=1)
    assert_identical(mapped(step, images, workers=4), alone)
    assert torch.equal(torch.get_rng_state(), state)
    assert len({each.tobytes() for each in alone}) > 25
    assert not np.array_equal(mapped(step, images, seed=2), alone)


def test_transforms_that_draw_from_pythons_generator_are_refused():
    with pytest.raises(ValueError, match=r"v2\.RandomChoice"):
        vision.from_torchvision(v1.Compose([v1.RandomChoice([v1.Grayscale()])]))


@pytest.mark.parametrize("count", [1, 2])
def test_masks_boxes_and_labels_follow_the_image(count):
    boxes = np.float32([[3, 2, 6, 6, 1], [25, 30, 12, 6, 2]][:count])
    mask = np.zeros((40, 40), np.int32)
    for x, y, width, height, label in boxes.astype(int):
        mask[y : y + height, x : x + width] = label
    steps = [v2.RandomCrop(20), v2.RandomVerticalFlip(), v2.SanitizeBoundingBoxes()]
    rows = mapped_rows(
        vision.from_torchvision(v2.Compose(steps)),
        image=[np.uint8(np.dstack([mask] * 3))] * 60,
        mask=[mask] * 60,
        box=[boxes] * 60,
        name=[np.array(["", "cat", "dog"])[1 : count + 1]] * 60,
    )
    for row in rows:
        assert_identical(row["mask"], np.int32(row["image"][..., 0]))
        present = sorted(set(row["mask"].ravel().tolist()) - {0})
        assert row["name"].tolist() == [("", "cat", "dog")[each] for each in present]
        found = [[*extent(row["mask"] == each), each] for each in present]
        assert row["box"][:, [1, 0, 3, 2, 4]].tolist() == found
    assert {len(row["box"]) for row in rows} == {0, 1}


class OwnFlip(v2.RandomHorizontalFlip):
    pass


@pytest.mark.parametrize(
    "bare",
    [
        v1.RandomHorizontalFlip(1),
        v2.Compose([v2.RandomHorizontalFlip(1)]),
        OwnFlip(1),
        v2.functional.horizontal_flip,
        functools.partial(v1.functional.hflip),
    ],
)
def test_a_bare_transform_refuses_arrays_and_takes_pil_images(bare):
    with pytest.raises(RuntimeError, match=r"vision\.from_torchvision"):
        mapped(bare, IMAGE[None])
    assert_identical(mapped([vision.ToPIL(), bare], IMAGE[None])[0], IMAGE[:, ::-1])
