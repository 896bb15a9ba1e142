import hashlib
import io
import struct

import cv2
import numpy as np
import pytest
import simplejpeg
from engine_support import rows_of
from PIL import Image, ImageFile, ImageOps
from vision_support import assert_close, assert_identical, encoded, mapped, noise, photo

import feedline as ds
from feedline import vision

JPEGS = {
    "4:4:4": lambda image: encoded(image, "JPEG", subsampling=0),
    "4:2:2": lambda image: encoded(image, "JPEG", subsampling=1),
    "4:2:0": lambda image: encoded(image, "JPEG", subsampling=2),
    "4:4:0": lambda image: as_bytes(simplejpeg.encode_jpeg(image, colorsubsampling="440")),
    "4:1:1": lambda image: as_bytes(simplejpeg.encode_jpeg(image, colorsubsampling="411")),
    "grey": lambda image: encoded(image[..., 0], "JPEG"),
    "progressive": lambda image: encoded(image, "JPEG", progressive=True),
    "restarts": lambda image: encoded(image, "JPEG", restart_marker_blocks=3),
    "junk in header": lambda image: with_junk_before(b"\xff\xdb", encoded(image, "JPEG")),
    "junk at end": lambda image: with_junk_before(b"\xff\xd9", encoded(image, "JPEG")),
    "trailer": lambda image: as_bytes(encoded(image, "JPEG").tobytes() + b"more\0"),
}
DECODERS = [vision.Decode(), vision.RandomCropDecodeResize(8, scale=(0.01, 0.02))]


def as_bytes(data):
    return np.frombuffer(data, np.uint8)


def with_junk_before(marker, file):
    return as_bytes(file.tobytes().replace(marker, b"junk" * 8 + marker, 1))


def by_pillow(file):
    return np.array(Image.open(io.BytesIO(file)).convert("RGB"))


def with_orientation(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def test_a_real_photo_has_the_digest_of_mindspores_golden(real_data):
    file = next((real_data / "mindspore").rglob("testImageNetData/train/class1/*"))
    pixels = vision.Decode()(file.read_bytes())
    assert hashlib.md5(pixels.tobytes()).hexdigest() == "f64b000bb0253d61039bad0637120b77"


@pytest.mark.parametrize("kind", JPEGS)
def test_every_kind_of_jpeg_decodes_as_pillow_decodes_it(kind):
    file = JPEGS[kind](photo(45, 61))
    assert_identical(vision.Decode()(file), by_pillow(file))


@pytest.mark.parametrize("kind", [*JPEGS, "png"])
def test_decoding_part_of_a_file_gives_the_pixels_of_a_full_decode(kind):
    image = noise(70, 41, 3)
    files = [encoded(image, "PNG") if kind == "png" else JPEGS[kind](image)] * 150
    options = {"size": 70, "scale": (0.01, 1), "interpolation": vision.Inter.NEAREST}
    apart = mapped([vision.Decode(), vision.RandomResizedCrop(**options)], files)
    assert_identical(mapped(vision.RandomCropDecodeResize(**options), files), apart)


def test_partial_decoding_is_exact_on_real_photos(real_data):
    files = [np.fromfile(path, np.uint8) for path in sorted(real_data.glob("photos/*/*"))]
    apart = mapped([vision.Decode(), vision.RandomResizedCrop(96)], files)
    assert_identical(mapped(vision.RandomCropDecodeResize(96), files), apart)


@pytest.mark.parametrize("format", ["PNG", "BMP", "TIFF", "WEBP", "PPM"])
@pytest.mark.parametrize("given", [np.array, bytes])
def test_lossless_formats_come_back_exactly_from_uint8_or_bytes(format, given):
    image = noise(9, 13, 3)
    image[0] = image[-1] = 0  # So that files end in NUL.
    file = encoded(image, format, **({"lossless": True} if format == "WEBP" else {}))
    assert_identical(vision.Decode()(given(file)), image)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("mode", "format"), [("L", "PNG"), ("LA", "PNG"), ("RGBA", "PNG"), ("1", "PNG"), ("P", "GIF")]
)
def test_any_mode_becomes_rgb(mode, format):
    image = Image.fromarray(noise(9, 13, 4)).convert("RGB" if mode == "P" else mode).convert(mode)
    assert_identical(vision.Decode()(encoded(image, format)), image.convert("RGB"))


def test_a_bmp_stored_from_the_top_down_is_upright():
    image = noise(9, 13, 3)
    file = bytearray(encoded(image[::-1], "BMP"))
    struct.pack_into("<i", file, 22, -9)
    assert_identical(vision.Decode()(bytes(file)), image)


def test_cmyk_and_ycck_jpegs_have_the_right_colours():
    image = photo()
    cmyk = encoded(Image.fromarray(image).convert("CMYK"), "JPEG", quality=98)
    light = np.dstack([image, np.full(image.shape[:2], 255, np.uint8)])
    ycck = simplejpeg.encode_jpeg(light, quality=98, colorspace="CMYK")
    assert simplejpeg.decode_jpeg_header(ycck)[2] == "YCCK"
    for file in (cmyk, ycck):
        assert_close(vision.Decode()(file), image, 8)


def test_a_png_named_jpeg_decodes(tmp_path):
    (tmp_path / "cats").mkdir()
    encoded(photo(), "PNG").tofile(tmp_path / "cats" / "a.JPEG")
    assert_identical(rows_of(ds.ImageFolderDataset(tmp_path, decode=True))[0]["image"], photo())


@pytest.mark.parametrize("decode", DECODERS)
@pytest.mark.parametrize("kind", ["4:2:0", "progressive", "restarts", "junk in header"])
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.98])
def test_a_truncated_jpeg_is_an_error_even_if_pillow_is_lenient(decode, kind, kept, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    file = JPEGS[kind](noise(96, 96, 3))
    for _ in range(5):
        with pytest.raises(RuntimeError, match="truncated"):
            decode(file[: int(len(file) * kept)])


def test_a_truncated_jpeg_is_an_error_even_with_an_end_marker():
    file = encoded(noise(96, 96, 3), "JPEG").tobytes()
    with pytest.raises(RuntimeError, match="truncated"):
        vision.Decode()(file[: len(file) // 2] + b"\xff\xd9")


@pytest.mark.parametrize("decode", DECODERS)
def test_an_end_marker_within_the_header_is_an_error(decode):
    file = encoded(photo(), "JPEG").tobytes()
    with pytest.raises(RuntimeError, match="within its header"):
        decode(file.replace(b"\xff\xda", b"junk\xff\xd9\0\2\xff\xda", 1))


def test_a_truncated_file_is_named_or_skipped(tmp_path):
    (tmp_path / "cats").mkdir()
    files = [encoded(photo(seed=seed), "JPEG") for seed in range(3)]
    for name, file in zip("abc", (files[0], files[1][:-200], files[2]), strict=True):
        file.tofile(tmp_path / "cats" / f"{name}.jpg")
    source = ds.ImageFolderDataset(tmp_path, shuffle=False)
    with pytest.raises(RuntimeError, match=r"b\.jpg.*truncated"):
        rows_of(source.map(vision.Decode()))
    kept = rows_of(source.map(vision.Decode(), on_error="skip"))
    assert_identical([row["image"] for row in kept], [by_pillow(files[0]), by_pillow(files[2])])


@pytest.mark.parametrize("decode", DECODERS)
@pytest.mark.parametrize(
    ("value", "message"),
    [
        (b"<html>", "not a readable"),
        (np.zeros(0, np.uint8), "0 bytes"),
        (encoded(noise(50, 50, 3), "PNG")[:-900], "truncated"),
        (encoded(noise(50, 50, 3), "BMP")[:-900], "truncated"),
        (photo(), "decoded already"),
        ("a.jpg", "bytes or 1-D uint8"),
    ],
)
def test_what_is_no_image_file_is_refused(decode, value, message):
    with pytest.raises(RuntimeError, match=message):
        decode(value)


@pytest.mark.parametrize("format", ["png", "tiff", "pgm"])
def test_16_bit_grey_is_scaled_or_kept(format):
    depth = np.linspace(0, 65535, 60).astype(np.uint16).reshape(6, 10)
    file = cv2.imencode(f".{format}", depth)[1].ravel()
    assert_identical(vision.Decode()(file), np.dstack([(depth // 256).astype(np.uint8)] * 3))
    assert_identical(vision.Decode(unchanged=True)(file), depth)


@pytest.mark.parametrize("format", ["png", "tiff"])
def test_16_bit_colour_is_scaled_or_kept(format):
    image = noise(6, 10, 3, dtype=np.uint16) * 256 + noise(6, 10, 3, seed=1)
    file = cv2.imencode(f".{format}", image[..., ::-1])[1].ravel()
    assert_identical(vision.Decode()(file), (image // 256).astype(np.uint8))
    assert_identical(vision.Decode(unchanged=True)(file), image)


def test_a_float_tiff_is_kept_or_refused_but_never_clipped():
    heights = noise(4, 5, dtype=np.float32) * 9.5
    assert_identical(vision.Decode(unchanged=True)(encoded(heights, "TIFF")), heights)
    with pytest.raises(RuntimeError, match="unchanged=True"):
        vision.Decode()(encoded(heights, "TIFF"))


@pytest.mark.filterwarnings("error")
def test_a_palette_png_gives_its_colours_or_its_class_ids():
    ids, palette = np.array([[0, 1, 20], [255, 7, 0]], np.uint8), noise(256, 3)
    mask = Image.fromarray(ids)
    mask.putpalette(palette.tobytes())
    file = encoded(mask, "PNG", transparency=bytes(range(256)))
    assert_identical(vision.Decode()(file), palette[ids])
    assert_identical(vision.Decode(unchanged=True)(file), ids)
    kept = vision.Decode(to_pil=True, unchanged=True)(file)
    assert_identical(kept, ids)
    assert kept.getpalette() == palette.ravel().tolist()


@pytest.mark.parametrize(
    "file", [encoded(photo()[..., 0], "JPEG"), encoded(noise(5, 6, 4), "PNG")], ids=["L", "RGBA"]
)
def test_unchanged_keeps_the_files_channels(file):
    assert_identical(vision.Decode(unchanged=True)(file), Image.open(io.BytesIO(file)))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_ignored_unless_asked_for(format, orientation):
    stored = Image.fromarray(by_pillow(encoded(photo(), format)))
    file = encoded(photo(), format, exif=with_orientation(orientation))
    assert_identical(vision.Decode()(file), stored)
    assert_identical(vision.Decode(to_pil=True)(file), stored)
    whole = vision.RandomCropDecodeResize((48, 64), scale=(1, 1), ratio=(4 / 3, 4 / 3))
    assert_identical(whole(file), stored)
    stored.getexif()[0x0112] = orientation
    assert_identical(vision.Decode(apply_exif=True)(file), ImageOps.exif_transpose(stored))


def test_a_box_still_frames_its_object_in_a_photo_with_an_exif_rotation():
    image = np.zeros((32, 64, 3), np.uint8)
    image[8:16, 40:56] = 255
    file = encoded(image, "JPEG", exif=with_orientation(6))
    boxes = np.array([[40, 8, 16, 8]], np.float32)
    steps = vision.RandomHorizontalFlipWithBBox(1)
    flipped, ((x, y, width, height),) = steps(vision.Decode()(file), boxes)
    assert flipped[int(y) : int(y + height), int(x) : int(x + width)].min() > 240


def test_to_pil_gives_the_same_pixels_as_an_rgb_image():
    file = JPEGS["grey"](photo())
    image = vision.Decode(to_pil=True)(file)
    assert image.mode == "RGB"
    assert_identical(image, by_pillow(file))


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("options", [{}, {"lossless": True}, {"exif": with_orientation(1)}])
def test_the_pixel_limit_can_be_set(format, options):
    file = encoded(photo(10, 20), format, **options)
    assert vision.Decode(max_pixels=200)(file).shape == (10, 20, 3)
    with pytest.raises(RuntimeError, match="10x20 pixels, above the limit of 199"):
        vision.Decode(max_pixels=199)(file)


@pytest.mark.parametrize("decode", DECODERS)
def test_a_header_that_claims_a_huge_image_is_refused(decode):
    file = bytearray(encoded(photo(), "JPEG"))
    struct.pack_into(">HH", file, file.index(b"\xff\xc0") + 5, 60000, 60000)
    with pytest.raises(RuntimeError, match="max_pixels"):
        decode(bytes(file))
