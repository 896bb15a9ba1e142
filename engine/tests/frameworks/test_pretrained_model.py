import numpy as np
import pytest

import feedline as ds
from feedline import vision

pytestmark = pytest.mark.torchvision


@pytest.mark.parametrize(
    ("filter", "equivalent"),
    [("ANTIALIAS", "BILINEAR"), ("ANTIALIAS", "LANCZOS"), ("PILCUBIC", "BICUBIC")],
)
def test_resnet18_scores_as_it_does_through_torchvision(real_data, filter, equivalent):
    """Against torchvision's default, and filter against same filter."""
    torch, torchvision, timm = map(pytest.importorskip, ["torch", "torchvision", "timm"])
    model = timm.create_model("hf-hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    recipe = timm.data.resolve_model_data_config(model)
    side, mean, std = recipe["input_size"][-1], recipe["mean"], recipe["std"]
    resized = int(side / recipe["crop_pct"])

    steps = torchvision.transforms
    reference = steps.Compose(
        [
            steps.Resize(resized, steps.InterpolationMode[equivalent]),
            steps.CenterCrop(side),
            steps.ToTensor(),
            steps.Normalize(mean, std),
        ]
    )
    photos = torchvision.datasets.ImageFolder(real_data / "photos", reference)
    ours = ds.ImageFolderDataset(real_data / "photos", shuffle=False, decode=True).map(
        [
            vision.Resize(resized, vision.Inter[filter]),
            vision.CenterCrop(side),
            vision.ToTensor(),
            vision.Normalize(mean, std, is_hwc=False),
        ]
    )
    # Each folder is named for its ImageNet class.
    classes = np.array(photos.classes, int)

    @torch.inference_mode()
    def correct(loader):
        return sum((model(x).argmax(1).numpy() == classes[y.numpy()]).sum() for x, y in loader)

    expected = correct(torch.utils.data.DataLoader(photos, batch_size=16))
    found = correct(ours.batch(16).to_torch())
    print(f"top-1 of {len(photos)}: {found} through feedline, {expected} through torchvision")
    assert expected > len(photos) / 2
    assert abs(found - expected) <= 2
