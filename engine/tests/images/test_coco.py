from pathlib import Path

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from image_files_support import boxes, coco_annotation, encoded, marks, write, write_coco

import feedline as ds
from feedline.errors import DataError

# Image 0 (id 30) has annotation 1, image 1 (id 10) none, and image 2 (id 20) has 0 and 2.
ANNOTATIONS = [coco_annotation(20, 0), coco_annotation(30, 1), coco_annotation(20, 2)]
DETECTION = {
    "bbox": [boxes(1, 1.5, 2, 3), boxes(), boxes(0, 1.5, 2, 3, 2, 1.5, 2, 3)],
    "category_id": [marks(90), marks(), marks(7, 7)],
    "iscrowd": [marks(0), marks(), marks(0, 0)],
}
COLUMNS = {
    "Detection": DETECTION,
    "Panoptic": {**DETECTION, "area": [marks(101), marks(), marks(100, 102)]},
    "Stuff": {
        "segmentation": [
            np.float32([[1, 0.5] * 4]),
            np.empty((0, 0), np.float32),
            np.float32([[0, 0.5] * 3 + [-1] * 4, [2, 0.5] * 5]),
        ],
        "iscrowd": DETECTION["iscrowd"],
    },
    "Keypoint": {
        "keypoints": [
            np.float32([[1, 4, 2, 0, 0, 0]]),
            np.empty((0, 6), np.float32),
            np.float32([[0, 4, 2, 0, 0, 0], [2, 4, 2, 0, 0, 0]]),
        ],
        "num_keypoints": [marks(1), marks(), marks(0, 2)],
    },
    "Captioning": {"captions": [[["café 1"]], np.empty((0, 1), str), [["café 0"], ["café 2"]]]},
}


def expected(task, images):
    return [
        {"image": encoded(at), **{name: rows[at] for name, rows in COLUMNS[task].items()}}
        for at in images
    ]


def coco(paths, task="Detection", **options):
    return ds.CocoDataset(*paths, task, shuffle=False, **options)


@pytest.mark.parametrize("task", COLUMNS)
@pytest.mark.parametrize(("keep", "images"), [(False, [0, 2]), (True, [0, 1, 2])])
def test_rows_and_size_with_and_without_unannotated_images(tmp_path, task, keep, images):
    data = coco(write_coco(tmp_path, ANNOTATIONS), task, keep_unannotated=keep)
    assert_same_rows(rows_of(data), expected(task, images))
    assert len(data) == len(images)


@pytest.mark.parametrize("task", COLUMNS)
def test_rows_in_any_order(tmp_path, task):
    order = [1, 2, 2, 0, 1, 1, 0, 2] * 4
    paths = write_coco(tmp_path, ANNOTATIONS)
    data = ds.CocoDataset(*paths, task, sampler=order, keep_unannotated=True)
    assert_same_rows(rows_of(data), expected(task, order))


@pytest.mark.parametrize("task", COLUMNS)
def test_a_file_of_images_alone(tmp_path, task):
    paths = write_coco(tmp_path, [])
    write(Path(paths[1]), '{"images": [{"id": 1, "file_name": "0.png"}]}')
    with pytest.raises(DataError, match=r"no valid data.*keep_unannotated=True"):
        rows_of(coco(paths, task))
    (row,) = rows_of(coco(paths, task, keep_unannotated=True))
    assert [len(row[name]) for name in COLUMNS[task]] == [0] * len(COLUMNS[task])


def test_boxes_pad_into_a_batch(tmp_path):
    data = coco(write_coco(tmp_path, ANNOTATIONS), keep_unannotated=True).project("category_id")
    batches = data.padded_batch(3, pad_info={})
    assert column_of(batches, "category_id") == [[[[90], [0]], [[0], [0]], [[7], [7]]]]


def test_stuff_has_a_line_for_each_polygon_or_list_of_counts(tmp_path):
    annotations = [
        coco_annotation(30, 0, segmentation=[[1, 2], [3, 4, 5, 6]]),
        coco_annotation(30, 1, segmentation=[]),
        coco_annotation(30, 2, segmentation={"counts": [7, 8, 9], "size": [4, 6]}, iscrowd=1),
    ]
    (row,) = rows_of(coco(write_coco(tmp_path, annotations), "Stuff"))
    assert row["segmentation"].tolist() == [[1, 2, -1, -1], [3, 4, 5, 6], [7, 8, 9, -1]]
    assert row["iscrowd"].tolist() == [[0], [0], [1]]


def test_values_as_converters_write_them(tmp_path):
    annotations = [
        {"image_id": "b", "bbox": ["1.5", 2, 3, 4], "category_id": "7"},
        {"image_id": "b", "bbox": [5, 6, 7, 8], "category_id": 90.0, "iscrowd": True},
    ]
    columns = {
        "bbox": boxes(1.5, 2, 3, 4, 5, 6, 7, 8),
        "category_id": marks(7, 90),
        "iscrowd": marks(0, 1),
    }
    data = coco(write_coco(tmp_path, annotations, ids="ab"))
    assert_same_rows(rows_of(data), [{"image": encoded(1), **columns}])


def test_class_indexing(tmp_path):
    paths = write_coco(tmp_path, ANNOTATIONS)
    data = coco(paths)
    data.get_class_indexing()["cat"].clear()
    assert data.get_class_indexing() == {"cat": [7], "sky": [90]}
    assert coco(paths, "Panoptic").get_class_indexing() == {"cat": [7, 1], "sky": [90, 0]}
    assert coco(paths, "Stuff").get_class_indexing() == {}


def test_the_file_name_is_delivered_once_renamed(tmp_path):
    data = coco(write_coco(tmp_path, ANNOTATIONS), extra_metadata=True)
    assert data.get_col_names()[-1] == "_meta-filename"
    assert_same_rows(rows_of(data), expected("Detection", [0, 2]))
    assert column_of(data.rename("_meta-filename", "name"), "name") == ["0", "2"]


@pytest.mark.parametrize(
    ("task", "change", "message"),
    [
        ("Detection", {"image_id": 99}, "image_id 99"),
        ("Detection", {"category_id": 8}, "category_id 8"),
        ("Detection", {"category_id": -1}, r"annotations\[1\].category_id"),
        ("Detection", {"category_id": 7.5}, r"annotations\[1\].category_id"),
        ("Detection", {"bbox": [1, 2, 3]}, r"length 4.*annotations\[1\].bbox"),
        ("Stuff", {"segmentation": [1, 2]}, r"annotations\[1\].segmentation .* polygons"),
        ("Stuff", {"segmentation": {"counts": "a1"}, "iscrowd": 1}, "a list `counts`"),
        ("Keypoint", {"keypoints": [1, 2, 3]}, r"annotations\[1\] has fewer keypoints"),
        ("Panoptic", {"segments_info": [{}]}, r"`bbox`.*annotations\[1\].segments_info\[0\]"),
        ("Captioning", {"caption": None}, r"annotations\[1\].caption"),
    ],
)
def test_a_bad_annotation_is_named(tmp_path, task, change, message):
    annotations = [coco_annotation(30, 0), {**coco_annotation(30, 1), **change}]
    with pytest.raises(DataError, match=f"CocoDataset: .*coco.json.*{message}"):
        rows_of(coco(write_coco(tmp_path, annotations), task))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"images": None}, "`images`"),
        ({"ids": (30, 20, 20)}, "several `images` have the id 20"),
        ({"categories": None}, "not among `categories`"),
        ({"categories": [{"id": 7, "name": "a"}, {"id": 90, "name": "b"}]}, "'a' lacks `isthing`"),
    ],
)
def test_a_bad_document_is_named(tmp_path, changes, message):
    with pytest.raises(DataError, match=f"coco.json.*{message}"):
        rows_of(coco(write_coco(tmp_path, ANNOTATIONS, **changes), "Panoptic"))


@pytest.mark.parametrize("opening", ['{"info": ', '{"annotations": [{"segmentation": '])
def test_deep_nesting_is_refused(tmp_path, opening):
    paths = write_coco(tmp_path, [])
    write(Path(paths[1]), opening + "[" * 200_000)
    with pytest.raises(DataError, match="nested too deeply"):
        rows_of(coco(paths, "Stuff"))
