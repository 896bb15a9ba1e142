"""Images and results that are too large are refused before memory is taken for them."""

import struct
import subprocess
import sys
import zlib

import numpy as np
import pytest
from vision_support import encoded, noise

from feedline import vision

# Within Pillow's own limit, so that ours is the one that acts.
SIDE = 12_000
UNDER_A_CAP = """
import pathlib, resource, sys
import numpy as np, psutil
from feedline import vision as v

image = np.zeros((1, 20_000, 3), np.uint8)
v.Pad(1)(v.Resize((4, 4))(image))
room = psutil.Process().memory_info().vms + (200 << 20)
resource.setrlimit(resource.RLIMIT_AS, (room, room))
files = [path.read_bytes() for path in pathlib.Path(sys.argv[1]).iterdir()]
cases = [(step, file) for file in files for step in (v.Decode(), v.RandomCropDecodeResize(8))]
steps = [v.Resize(500), v.RandomResizedCrop(12_000), v.CenterCrop(2**31 - 1), v.Pad(2**31 - 1)]
steps += [v.RandomCrop(12_000, pad_if_needed=True), v.Rotate(45, expand=True)]
cases += [(step, each) for step in steps for each in (image, v.ToPIL()(image))]
for step, value in cases:
    try:
        step(value)
    except RuntimeError as error:
        print(error)
"""


def claiming_a_huge_size(format):
    file = bytearray(encoded(noise(3, 5, 3), format, lossless=True))
    if format == "JPEG":
        struct.pack_into(">HH", file, file.index(b"\xff\xc0") + 5, SIDE, SIDE)
    elif format == "PNG":
        struct.pack_into(">II", file, 16, SIDE, SIDE)
        struct.pack_into(">I", file, 29, zlib.crc32(file[12:29]))
    elif format == "GIF":
        struct.pack_into("<HH", file, 6, SIDE, SIDE)
    elif format == "WEBP":
        struct.pack_into("<I", file, 21, SIDE - 1 | SIDE - 1 << 14)
    elif format == "BMP":
        struct.pack_into("<II", file, 18, SIDE, SIDE)
    elif format == "TIFF":
        struct.pack_into("<I", file, 18, SIDE)
        struct.pack_into("<I", file, 30, SIDE)
    else:
        return file.replace(b"5 3", b"%d %d" % (SIDE, SIDE), 1)
    return file


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces RLIMIT_AS")
def test_every_format_and_every_growing_step_stops_at_the_pixel_limit(tmp_path):
    formats = ["JPEG", "PNG", "GIF", "WEBP", "BMP", "TIFF", "PPM"]
    for format in formats:
        (tmp_path / format).write_bytes(claiming_a_huge_size(format))
    command = [sys.executable, "-c", UNDER_A_CAP, tmp_path]
    lines = subprocess.check_output(command, text=True, timeout=120).splitlines()
    assert [line for line in lines if "above the limit of 134217728" not in line] == []
    assert len(lines) == 2 * len(formats) + 2 * 6


@pytest.mark.parametrize(
    "make",
    [
        vision.Pad,
        vision.CenterCrop,
        lambda huge: vision.RandomCrop(4, huge),
        lambda huge: vision.Crop((huge, huge), 4),
        lambda huge: vision.Erase(huge, 0, huge, 1),
    ],
)
def test_lengths_whose_sums_would_overflow_are_refused(make):
    with pytest.raises(ValueError, match="2147483647"):
        make(2**62)


def test_an_image_above_the_limit_can_still_be_made_smaller():
    image = np.zeros((SIDE, SIDE), np.uint8)
    assert vision.Resize(4, vision.Inter.NEAREST)(image).shape == (4, 4)
