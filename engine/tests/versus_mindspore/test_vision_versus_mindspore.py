import cv2
import numpy as np
import pytest
from PIL import Image
from vision_support import assert_close, assert_identical, encoded, noise, photo

from feedline import vision

pytestmark = pytest.mark.mindspore
theirs = pytest.importorskip("mindspore.dataset").vision

IMAGE = photo(37, 52) // 2 + noise(37, 52, 3) // 3 + 11
FLOATS = np.float32(IMAGE / 255)
BOXES = np.float32([[3, 4, 10, 12, 7], [40.5, 20, 10, 10, 8]])

# A transform as a function of either module, and the largest difference allowed on uint8.
GEOMETRY = {
    "Resize": (lambda v: v.Resize(23), 0),
    "Resize up": (lambda v: v.Resize((50, 81)), 0),
    "Resize nearest": (lambda v: v.Resize((20, 70), v.Inter.NEAREST), 0),
    "Resize area": (lambda v: v.Resize(15, v.Inter.AREA), 0),
    "Resize cubic": (lambda v: v.Resize(30, v.Inter.BICUBIC), 1),
    "CenterCrop": (lambda v: v.CenterCrop((20, 21)), 0),
    "CenterCrop large": (lambda v: v.CenterCrop((40, 55)), 0),
    "Crop": (lambda v: v.Crop((3, 5), (10, 20)), 0),
    "Pad": (lambda v: v.Pad((1, 2), (9, 8, 7)), 0),
    "Pad edge": (lambda v: v.Pad((1, 2, 3, 4), padding_mode=v.Border.EDGE), 0),
    "Pad reflect": (lambda v: v.Pad(60, padding_mode=v.Border.REFLECT), 0),
    "Pad symmetric": (lambda v: v.Pad(60, padding_mode=v.Border.SYMMETRIC), 0),
    "RandomCrop": (lambda v: v.RandomCrop((41, 54), (1, 2), fill_value=5), 0),
    "RandomResizedCrop": (lambda v: v.RandomResizedCrop(20, (1, 1), (52 / 37, 52 / 37)), 0),
    "HorizontalFlip": (lambda v: v.HorizontalFlip(), 0),
    "VerticalFlip": (lambda v: v.VerticalFlip(), 0),
    "HWC2CHW": (lambda v: v.HWC2CHW(), 0),
    "Rotate": (lambda v: v.Rotate(30, v.Inter.BILINEAR, center=(5, 9), fill_value=4), 0),
    "Rotate expand": (lambda v: v.Rotate(-50, expand=True), 0),
    "Affine": (lambda v: v.Affine(25, (0.1, -0.05), 1.2, (10, 20), v.Inter.BILINEAR, 4), 0),
    "GaussianBlur": (lambda v: v.GaussianBlur((3, 5), (1.0, 2.0)), 0),
    "GaussianBlur default": (lambda v: v.GaussianBlur(5), 0),
}
COLOUR = {
    "Resize PILCUBIC": (lambda v: v.Resize(20, v.Inter.PILCUBIC), 0),
    "AdjustBrightness": (lambda v: v.AdjustBrightness(1.3), 0),
    "AdjustContrast": (lambda v: v.AdjustContrast(1.3), 0),
    "AdjustSaturation": (lambda v: v.AdjustSaturation(1.3), 0),
    "AdjustSharpness": (lambda v: v.AdjustSharpness(1.7), 1),
    "AdjustHue": (lambda v: v.AdjustHue(-0.2), 1),
    "AdjustGamma": (lambda v: v.AdjustGamma(0.7, 1.1), 0),
    "Invert": (lambda v: v.Invert(), 0),
    "Solarize": (lambda v: v.Solarize((60, 120)), 0),
    "Posterize": (lambda v: v.Posterize(3), 0),
    "AutoContrast": (lambda v: v.AutoContrast(), 0),
    "AutoContrast cutoff": (lambda v: v.AutoContrast(8.0, [90, 91]), 0),
    "Equalize": (lambda v: v.Equalize(), 0),
    "Erase": (lambda v: v.Erase(30, 3, 20, 5, (1, 2, 3)), 0),
    "Normalize": (lambda v: v.Normalize([120, 110, 100.3], [58.3, 57, 50]), 0),
    # MindSpore multiplies by 1/255, and rounds a multiply and add only once.
    "ToTensor": (lambda v: v.ToTensor(), 1e-7),
    "Rescale": (lambda v: v.Rescale(1 / 255, -0.3), 1e-7),
}
ALL = GEOMETRY | COLOUR
ON_PIL = {
    **{name: ALL[name][0] for name in ALL if name.startswith(("Pad", "Auto", "Inv", "Equ"))},
    **{f"Adjust{each}": ALL[f"Adjust{each}"][0] for each in ("Brightness", "Contrast", "Gamma")},
    "AdjustSaturation": ALL["AdjustSaturation"][0],
    "AdjustHue": lambda v: v.AdjustHue(0.2),
    "Resize": lambda v: v.Resize(23),
    "Resize ANTIALIAS": lambda v: v.Resize(23, v.Inter.ANTIALIAS),
    "CenterCrop": lambda v: v.CenterCrop((22, 21)),
    "RandomRotation": lambda v: v.RandomRotation((30, 30), v.Inter.BILINEAR, True, None, (1, 2, 3)),
    "Grayscale": lambda v: v.Grayscale(3),
}


def compare(make, tolerance, *values):
    ours, expected = (
        make(module)(*[each.copy() for each in values]) for module in (vision, theirs)
    )
    for one, other in zip(ours, expected, strict=True) if len(values) > 1 else [(ours, expected)]:
        assert np.asarray(one).dtype == np.asarray(other).dtype
        assert_close(one, other, tolerance)


@pytest.mark.parametrize("name", ALL)
def test_uint8_images(name):
    compare(*ALL[name], IMAGE)


@pytest.mark.parametrize("name", [*GEOMETRY, "ToTensor", "AutoContrast", "Equalize"])
def test_grey_images(name):
    compare(*ALL[name], IMAGE[..., 0])


@pytest.mark.parametrize(
    "name",
    [*GEOMETRY, "AdjustBrightness", "AdjustContrast", "AdjustSaturation", "AdjustGamma", "Invert"],
)
def test_float_images(name):
    compare(ALL[name][0], 1e-5, FLOATS)


@pytest.mark.parametrize(
    "name", ["Resize", "CenterCrop", "RandomResizedCrop", "HorizontalFlip", "Rotate", "Normalize"]
)
def test_batches(name):
    compare(*ALL[name], np.array([IMAGE, IMAGE[::-1]]))


@pytest.mark.parametrize("name", ON_PIL)
def test_pil_images(name):
    compare(ON_PIL[name], 0, Image.fromarray(IMAGE))


@pytest.mark.parametrize("given", [np.array, Image.fromarray])
def test_the_long_side_is_rounded_alike(given):
    for height in range(7, 200, 3):
        compare(lambda v: v.Resize(21), 0, given(np.zeros((height, 49), np.uint8)))


@pytest.mark.parametrize(
    "make",
    [
        lambda v: v.ResizeWithBBox((74, 26)),
        lambda v: v.RandomHorizontalFlipWithBBox(1.0),
        lambda v: v.RandomVerticalFlipWithBBox(1.0),
        lambda v: v.RandomCropWithBBox((41, 54), (1, 2)),
        lambda v: v.RandomResizedCropWithBBox(20, (1, 1), (52 / 37, 52 / 37)),
    ],
)
def test_boxes(make):
    compare(make, 1e-5, IMAGE, BOXES)


def test_real_photos_decode_alike(real_data):
    for path in real_data.glob("photos/*/*"):
        compare(lambda v: v.Decode(), 0, np.fromfile(path, np.uint8))


@pytest.mark.parametrize(
    ("mode", "format"),
    [
        ("L", "JPEG"),
        ("CMYK", "JPEG"),
        ("RGBA", "PNG"),
        ("P", "PNG"),
        ("RGB", "BMP"),
        ("RGB", "TIFF"),
    ],
)
def test_other_files_decode_alike(mode, format):
    image = Image.fromarray(np.dstack([IMAGE, IMAGE[::-1, :, 0]]))
    image = Image.frombytes(mode, image.size, image.tobytes()) if mode == "CMYK" else image
    compare(lambda v: v.Decode(), 0, encoded(image.convert(mode), format))


def test_16_bit_files_decode_alike():
    compare(lambda v: v.Decode(), 0, cv2.imencode(".png", np.uint16(IMAGE) * 251)[1].ravel())


def test_only_feedline_decodes_gif(tmp_path, monkeypatch):
    # MindSpore saves the image that it refuses in the working directory.
    monkeypatch.chdir(tmp_path)
    file = encoded(IMAGE[..., 0], "GIF")
    assert_identical(vision.Decode()(file)[..., 0], IMAGE[..., 0])
    with pytest.raises(RuntimeError):
        theirs.Decode()(file)


def test_only_mindspores_rotate_reverses_its_fill_colour():
    corners = [v.Rotate(45, fill_value=(1, 2, 3))(IMAGE)[0, 0].tolist() for v in (vision, theirs)]
    assert corners == [[1, 2, 3], [3, 2, 1]]
