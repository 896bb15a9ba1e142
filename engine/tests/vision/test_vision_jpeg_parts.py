"""Decoding part of a JPEG, and finding damage that libjpeg would not report."""

import io
import struct
from contextlib import suppress

import cv2
import numpy as np
import pytest
import simplejpeg
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from vision_support import assert_identical, encoded, mapped, noise, photo

from feedline import vision
from feedline.vision.decoding.jpeg.header import header_of
from feedline.vision.decoding.jpeg.scan import Scan
from feedline.vision.images import Box

SAMPLINGS = {"444": 0x111111, "422": 0x211111, "420": 0x221111, "440": 0x121111, "411": 0x411111}
QUICK = settings(max_examples=400, derandomize=True, deadline=None, database=None)


def jpeg(image, sampling="420", quality=90, optimize=0, restarts=0, progressive=0):
    options = {
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR: SAMPLINGS[sampling],
        cv2.IMWRITE_JPEG_QUALITY: quality,
        cv2.IMWRITE_JPEG_OPTIMIZE: optimize,
        cv2.IMWRITE_JPEG_RST_INTERVAL: restarts,
        cv2.IMWRITE_JPEG_PROGRESSIVE: progressive,
    }
    return cv2.imencode(".jpg", image, np.ravel(list(options.items())).tolist())[1].tobytes()


def scan_of(file):
    data = memoryview(file)
    return Scan.of(data, header_of(data))


@st.composite
def files_and_boxes(draw):
    height, width = draw(st.integers(1, 75)), draw(st.integers(1, 75))
    image = draw(st.sampled_from([noise(height, width, 3), photo(height, width)]))
    image = draw(st.sampled_from([image, image, image[..., 0], image // 128 * 255, image * 0]))
    sampling, quality = draw(st.sampled_from(list(SAMPLINGS))), st.sampled_from([5, 75, 100])
    restarts = draw(st.sampled_from([0, 0, 1, 2, 7]))
    file = jpeg(image, sampling, draw(quality), draw(st.integers(0, 1)), restarts)
    top, left = (side - draw(st.integers(1, side)) for side in (height, width))
    size = draw(st.integers(1, height - top)), draw(st.integers(1, width - left))
    return file, Box(top, left, *size)


@QUICK
@given(files_and_boxes())
def test_a_cut_has_the_pixels_of_the_whole_file(case):
    file, (top, left, height, width) = case
    whole = np.array(Image.open(io.BytesIO(file)).convert("RGB"))
    part = scan_of(file).cut(case[1])
    pixels = simplejpeg.decode_jpeg(part.data)[top - part.box.top :, left - part.box.left :]
    assert_identical(pixels[:height, :width], whole[top : top + height, left : left + width])
    assert part.box.width <= width + 72


@QUICK
@given(files_and_boxes(), st.integers(1, 63))
def test_a_cut_with_fewer_coefficients_is_a_sound_file(case, kept):
    file, box = case
    part = scan_of(file).cut(box, kept)
    assert simplejpeg.decode_jpeg(part.data, strict=True).shape[:2] == part.box[2:]


@QUICK
@given(files_and_boxes(), st.randoms(use_true_random=True))
def test_whatever_a_file_says_a_cut_is_made_or_declined(case, random):
    """With NUMBA_BOUNDSCHECK=1 this also shows that the kernel stays within its buffers."""
    for _ in range(10):
        file, (top, left, height, width) = bytearray(case[0]), case[1]
        for _ in range(random.randint(1, 4)):
            at = random.randrange(2, len(file))
            file[at : at + random.choice([1, 1, 1, 0, 50])] = random.choice(
                [random.randbytes(1), random.randbytes(1), b"\xff", b"\0", b"\xff\0" * 40]
            )
        scan = None
        with suppress(ValueError):
            scan = scan_of(bytes(file))
        if scan and scan.header.height >= top + height and scan.header.width >= left + width:
            part = scan.cut(case[1], random.choice([3, 64]))
            assert part is None or scan_of(part.data).is_sound()


@pytest.mark.parametrize("sampling", SAMPLINGS)
@pytest.mark.parametrize("options", [{}, {"restarts": 5}, {"progressive": 1}], ids=str)
def test_the_fused_transform_equals_its_two_steps(sampling, options):
    files = [np.frombuffer(jpeg(noise(171, 203, 3), sampling, **options), np.uint8)] * 12
    whole = mapped(vision.Decode(), files)
    apart = mapped(vision.RandomResizedCrop(64, (0.01, 0.6)), whole)
    assert_identical(mapped(vision.RandomCropDecodeResize(64, (0.01, 0.6)), files), apart)


@pytest.mark.parametrize("restarts", [0, 4])
def test_a_file_cut_short_below_the_box_is_still_refused(restarts):
    file = jpeg(noise(300, 300, 3), restarts=restarts)
    assert scan_of(file).cut(Box(0, 0, 8, 8))
    assert not scan_of(file[:-20]).cut(Box(0, 0, 8, 8))
    with pytest.raises(RuntimeError, match="truncated"):
        vision.RandomCropDecodeResize(8, (0.001, 0.002))(file[:-20])


@pytest.mark.parametrize("options", [{}, {"restarts": 5}, {"progressive": 1}], ids=str)
@pytest.mark.parametrize("size", [16, 60, 150])
def test_reduced_scale_stays_close_to_the_exact_crop(options, size):
    files = [np.frombuffer(jpeg(photo(403, 501), **options), np.uint8)] * 10
    exact = np.array(mapped(vision.RandomCropDecodeResize(size), files), float)
    reduced = mapped(vision.RandomCropDecodeResize(size, reduced_scale=True), files)
    errors = np.abs(exact - reduced).mean(axis=(1, 2, 3))
    assert 0 < errors.min() <= errors.max() < 5


def unusual(kind):
    """A sound file that libjpeg's strict mode cannot be left to judge."""
    image = Image.fromarray(noise(64, 64, 3))
    options = {"progressive": "progressive" in kind, "restart_marker_rows": "restarts" in kind}
    file = encoded(image.convert("CMYK") if "CMYK" in kind else image, "JPEG", **options).tobytes()
    if "junk" in kind:
        return file.replace(b"\xff\xdb", b"junk\xff\xdb", 1)
    if "comment" in kind:
        return file[:-2] + b"\xff\xfe\0\4hi" + file[-2:]
    if "version" in kind:
        return file.replace(b"JFIF\0\1", b"JFIF\0\7", 1)
    if "padded" in kind:
        at = file.index(b"\xff\xd0" if "restarts" in kind else b"\xff\xc4", file.index(b"\xff\xda"))
        return file[:at] + bytes(20) + file[at:]
    return file


UNUSUAL = ["CMYK", "CMYK comment", "junk", "version", "padded restarts", "padded progressive"]
UNUSUAL += [
    "CMYK progressive",
    "CMYK restarts",
    "junk progressive",
    "junk restarts",
    "CMYK comment",
]


@pytest.mark.parametrize("kind", UNUSUAL)
@pytest.mark.parametrize(
    "decode", [vision.Decode(), vision.RandomCropDecodeResize(64, (1, 1), (1, 1))]
)
def test_a_hole_in_a_scan_is_found_though_the_file_is_unusual(kind, decode):
    file = unusual(kind)
    expected = np.array(Image.open(io.BytesIO(file)).convert("RGB"))
    assert np.abs(decode(file).astype(int) - expected).max() <= ("CMYK" in kind)
    with pytest.raises(RuntimeError, match="damaged"):
        decode(file[:-260] + file[-60:])


def test_a_jpeg_without_huffman_tables_takes_the_standard_ones():
    file = jpeg(noise(200, 200, 3))
    bare = file[: file.index(b"\xff\xc4")] + file[file.index(b"\xff\xda") :]
    crop = vision.RandomCropDecodeResize(16, (0.05, 0.1))
    files = [[np.frombuffer(each, np.uint8)] * 3 for each in (bare, file)]
    assert_identical(mapped(crop, files[0]), mapped(crop, files[1]))


def test_a_jpeg_with_endless_scans_is_refused():
    file = jpeg(photo(), progressive=1)
    last = file[file.rindex(b"\xff\xda") : -2]
    with pytest.raises(RuntimeError, match="610 scans, above the limit of 500"):
        vision.Decode()(file[:-2] + last * 600 + file[-2:])
    assert_identical(vision.Decode()(file + last * 600), vision.Decode()(file))


def test_a_second_frame_header_cannot_hide_a_huge_size():
    file = jpeg(photo())
    at = file.index(b"\xff\xc0")
    huge = file[at : at + 5] + struct.pack(">HH", 60000, 60000) + file[at + 9 : at + 19]
    with pytest.raises(RuntimeError, match="frame header"):
        vision.Decode()(file[:at] + huge + file[at:])
