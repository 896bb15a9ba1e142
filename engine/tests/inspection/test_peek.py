from pathlib import Path

import numpy as np
import pytest
from image_files_support import coco_annotation, write_coco
from PIL import Image

import feedline as ds
from feedline import vision
from feedline.inspection.peeking.peek import Peek
from feedline.inspection.peeking.pictures import colour_of
from feedline.inspection.peeking.sheet import GAP, SIDE, Cell, draw_sheet


def cells(data, count=4, corners=False):
    return Peek(data._plan, count).cells(corners)


def of_arrays(**columns):
    return ds.NumpySlicesDataset(columns, shuffle=False)


@pytest.mark.parametrize("batches", [[], [3], [2, 2]])
@pytest.mark.parametrize(
    "steps",
    [
        [],
        [vision.Decode()],
        [vision.Decode(to_pil=True)],
        [vision.Decode(), vision.HWC2CHW()],
        [vision.Decode(), vision.ToTensor()],
        [vision.Decode(), vision.Rescale(1, 0)],
        [vision.Decode(), vision.Normalize([120, 90, 30], [60, 20, 70]), vision.HWC2CHW()],
    ],
)
def test_every_form_of_an_image_shows_the_same_pixels(tmp_path, steps, batches):
    written = np.random.default_rng(0).integers(0, 256, (4, 24, 32, 3), np.uint8)
    (tmp_path / "cat").mkdir()
    for row, pixels in enumerate(written):
        Image.fromarray(pixels).save(tmp_path / "cat" / f"{row}.bmp")
    data = ds.ImageFolderDataset(tmp_path, shuffle=False)
    data = data.map(steps) if steps else data
    for size in batches:
        data = data.batch(size)
    found = cells(data)
    np.testing.assert_array_equal([cell.pictures[0] for cell in found], written)
    assert [cell.caption for cell in found] == [[f"#{row}  label: 0 (cat)"] for row in range(4)]


@pytest.mark.parametrize("shape", [(12, 12), (12, 12, 1), (1, 12, 12)])
def test_grey_images(shape):
    grey = np.arange(144, dtype=np.uint8)
    (cell,) = cells(of_arrays(image=grey.reshape(1, *shape)).batch(1))
    np.testing.assert_array_equal(cell.pictures[0], np.dstack([grey.reshape(12, 12)] * 3))


@pytest.mark.parametrize("encoded", [False, True])
def test_a_mask_gets_a_colour_for_each_class(tmp_path, encoded):
    mask = np.repeat([0, 1, 2], 48).reshape(12, 12)
    if encoded:
        Image.fromarray(mask.astype(np.uint8)).save(tmp_path / "mask.png")
        mask = np.fromfile(tmp_path / "mask.png", np.uint8)
    (cell,) = cells(of_arrays(image=np.zeros((1, 12, 12, 3), np.uint8), target=mask[None]))
    assert cell.pictures[1][::4, 0].tolist() == [[0, 0, 0], [*colour_of(1)], [*colour_of(2)]]
    assert cell.caption == ["#0  image | target"]


@pytest.mark.parametrize(
    ("box", "corners"),
    [([16, 32, 32, 16], False), ([16, 32, 48, 48], True), ([0.25, 0.5, 0.5, 0.25], False)],
)
def test_a_box_is_drawn_where_it_lies_and_padding_is_not(box, corners):
    data = of_arrays(image=np.zeros((1, 64, 64, 3), np.uint8), bbox=np.array([[box, [0] * 4]]))
    tile = np.asarray(draw_sheet(cells(data, corners=corners)))[GAP : GAP + SIDE, GAP : GAP + SIDE]
    down, across = np.nonzero(tile.any(axis=2))
    assert (across.min(), down.min(), across.max(), down.max()) == (64, 128, 192, 192)


def test_boxes_carry_the_names_of_their_classes(tmp_path):
    files = write_coco(tmp_path, [coco_annotation(30, 0), coco_annotation(30, 1)])
    (cell,) = cells(ds.CocoDataset(*files))
    assert [(box.label, box.left, box.right) for box in cell.boxes] == [
        ("cat", 0, 2),
        ("sky", 1, 3),
    ]
    assert cell.caption == ["#0  2 boxes: cat, sky"]


def test_values_that_are_not_finite_are_counted():
    image = np.full((1, 8, 8, 3), 0.5, np.float32)
    image[0, 0, 0] = np.nan, np.inf, -np.inf
    seen = Peek(of_arrays(image=image)._plan, 1)
    assert seen.columns()[0].values == "0.5 to 0.5, 3 not finite"
    assert seen.cells(False)[0].pictures[0][1, 1].tolist() == [128] * 3


def test_the_command_lists_columns_and_names_a_damaged_file(feedline, script, photos):
    (photos / "cat" / "02.png").write_bytes((photos / "cat" / "02.png").read_bytes()[:200])
    script("def make(): return ds.ImageFolderDataset('photos', shuffle=False).repeat()")
    done = feedline("peek", "pipe.py:make", "--rows", 5, "-o", "sheet")
    assert "image files decoded (40-48, 50, 3); unreadable: #1" in done.text
    assert "label int32 () 0 (cat)" in done.text
    with Image.open("sheet") as sheet:
        assert (sheet.format, sheet.width) == ("PNG", 2 * SIDE + 3 * GAP)


def test_a_dataset_without_images_has_columns_and_no_sheet(feedline, script):
    script(r"""
        def make():
            columns = {"[b]text": ["[/x] \x1b[2J"] * 16, "tokens": np.ones((16, 16, 16), np.int64)}
            return ds.NumpySlicesDataset({**columns, "x": np.ones((16, 16), np.float32)}).batch(16)
    """)
    done = feedline("peek", "pipe.py:make")
    assert r"[b]text str (16,) '[/x] \x1b[2J'" in done.text
    assert "tokens int64 (16, 16, 16)" in done.text
    assert "No image in the first 16 rows" in done.text
    assert not Path("feedline-peek.png").exists()


def test_real_annotations(real_data):
    data = ds.VOCDataset(real_data / "mindspore/dataset/testVOC2012", "Detection", shuffle=False)
    counts = [len(row[1]) for row in data]
    assert [len(cell.boxes) for cell in cells(data, 16)] == counts


def test_a_caption_beyond_ascii_stays_legible():
    def drawn(caption):
        return draw_sheet([Cell([np.zeros((8, 8, 3), np.uint8)], [], [caption])]).tobytes()

    assert drawn("café") == drawn("cafe")
    assert drawn("猫") != drawn("犬")
