import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from image_files_support import boxes, encoded, marks, pixels, voc_object, write, write_voc
from PIL import Image

import feedline as ds
from feedline.errors import DataError

HAND = voc_object("hand", (2, 2, 3, 3)).replace("object>", "part>")
OBJECTS = {
    "b": voc_object("person", extra=f"<difficult>1</difficult>{HAND}") + voc_object("Cat"),
    "a.1": voc_object("dog", (0, 0.25, 10.5, 3), "<truncated>1</truncated>"),
}


def detection(root, **options):
    return ds.VOCDataset(root, "Detection", shuffle=False, **options)


def row(number, corners, label, difficult, truncate):
    columns = {"label": label, "difficult": difficult, "truncate": truncate}
    marked = {name: marks(*values) for name, values in columns.items()}
    return {"image": encoded(number), "bbox": boxes(*corners), **marked}


def test_detection_keeps_zeros_and_fractions_and_ignores_parts(tmp_path):
    data = detection(write_voc(tmp_path, OBJECTS))
    first = row(0, [1, 2, 3, 5] * 2, [2, 0], [1, 0], [0, 0])
    assert_same_rows(rows_of(data), [first, row(1, [0, 0.25, 10.5, 2.75], [1], [0], [1])])
    assert data.get_class_indexing() == {"Cat": 0, "dog": 1, "person": 2}


def test_class_indexing_drops_images_left_with_no_box(tmp_path):
    data = detection(write_voc(tmp_path, OBJECTS), class_indexing={"Cat": 9})
    assert_same_rows(rows_of(data), [row(0, [1, 2, 3, 5], [9], [0], [0])])
    with pytest.raises(DataError, match=r"no image has a box of the classes \['cow'\]"):
        rows_of(detection(tmp_path, class_indexing={"cow": 0}))


@pytest.mark.parametrize("corners", [(5, 2, 4, 7), (1, 7, 4, 7), (-1, 2, 4, 7)])
def test_a_bad_box_is_dropped_with_a_warning_and_shifts_no_label(tmp_path, caplog, corners):
    bad = voc_object("ant", corners)
    data = detection(write_voc(tmp_path, {"only": bad, "mixed": bad + voc_object("bee")}))
    assert_same_rows(rows_of(data), [row(1, [1, 2, 3, 5], [1], [0], [0])])
    assert "only.xml" in caplog.text
    assert "mixed.xml" in caplog.text


def test_values_as_labelling_tools_write_them(tmp_path):
    flags = "<truncated>Unspecified</truncated><difficult>True</difficult>"
    xml = voc_object("\n  R&amp;D \n", (" 1 ", "2.0", "4e0", "\n7\n"), flags)
    data = detection(write_voc(tmp_path, {"a": xml}))
    assert_same_rows(rows_of(data), [row(0, [1, 2, 3, 5], [0], [1], [0])])
    assert data.get_class_indexing() == {"R&D": 0}


@pytest.mark.parametrize("encoding", ["utf-16", "windows-1252"])
def test_xml_in_its_declared_encoding(tmp_path, encoding):
    xml = f'<?xml version="1.0" encoding="{encoding}"?><annotation>{voc_object("é")}</annotation>'
    write(write_voc(tmp_path, {"a": ""}) / "Annotations/a.xml", xml.encode(encoding))
    assert detection(tmp_path).get_class_indexing() == {"é": 0}


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        ("<annotation>", "cannot read the XML.*line 1"),
        ("<annotation/>", "has no <object>"),
        ("<a><object><name>x</name></object></a>", "object 1: .*<bndbox>"),
        (f"<a>{voc_object('x')}{voc_object('x', (1, '2,5', 3, 4))}</a>", "object 2: <ymin>.*'2,5'"),
        (f"<a>{voc_object('x', (1, 2, 'inf', 4))}</a>", "<xmax> must be a number"),
        (f"<a>{voc_object('x', extra='<difficult>-1</difficult>')}</a>", "must be 0 or 1"),
        ('<?xml version="1.0" encoding="unheard-of"?><a/>', "unknown encoding"),
        ('<!DOCTYPE a [<!ENTITY x "y"><!ENTITY z "&x;&x;">]><a>&z;</a>', "entities are not read"),
        ('<!DOCTYPE a [<!ENTITY x SYSTEM "b.xml">]><a>&x;</a>', "entities are not read"),
        ('<!DOCTYPE a SYSTEM "a.dtd"><a>&x;</a>', "entities are not read"),
        pytest.param("<a>" * 1_000_000, "nested more than 1000 deep", id="deep"),
    ],
)
def test_a_bad_xml_file_is_named(tmp_path, xml, message):
    write(write_voc(tmp_path, OBJECTS) / "Annotations/a.1.xml", xml)
    with pytest.raises(DataError, match=f"VOCDataset: .*a.1.xml.*{message}"):
        rows_of(detection(tmp_path))


def test_a_crowded_image_is_not_taken_for_deep_nesting(tmp_path):
    (found,) = rows_of(detection(write_voc(tmp_path, {"a": voc_object("head") * 2000})))
    assert found["bbox"].tolist() == [[1, 2, 3, 5]] * 2000


def test_a_line_that_is_no_id_names_the_list(tmp_path):
    write(write_voc(tmp_path, OBJECTS) / "ImageSets/Main/train.txt", "Training images\nb\n")
    with pytest.raises(DataError, match=r"Training images\.xml does not exist.*Main/train\.txt"):
        rows_of(detection(tmp_path))


def test_segmentation(tmp_path):
    write_voc(tmp_path, OBJECTS)
    for decode, form in ((False, encoded), (True, pixels)):
        expected = [{"image": form(n), "target": form(100 + n)} for n in range(2)]
        assert_same_rows(rows_of(ds.VOCDataset(tmp_path, shuffle=False, decode=decode)), expected)


def test_a_palette_mask_keeps_its_class_ids(tmp_path):
    ids = np.array([[0, 15, 255]], np.uint8)
    mask = Image.fromarray(ids)
    mask.putpalette(bytes(range(256))[::-1] * 3)
    mask.save(write_voc(tmp_path, {"a": ""}) / "SegmentationClass/a.png")
    (found,) = rows_of(ds.VOCDataset(tmp_path).map(ds.vision.Decode(unchanged=True), "target"))
    assert found["target"].ravel().tolist() == [0, 15, 255]


def test_rows_before_a_missing_mask_arrive(tmp_path):
    write_voc(tmp_path, dict.fromkeys(range(20), ""))
    (tmp_path / "SegmentationClass/13.png").unlink()
    (tmp_path / "JPEGImages/14.jpg").unlink()
    found = []
    with pytest.raises(DataError, match=r"SegmentationClass/13\.png"):
        found.extend(ds.VOCDataset(tmp_path, shuffle=False).create_dict_iterator(1))
    assert_same_rows(found, [{"image": encoded(n), "target": encoded(100 + n)} for n in range(13)])


@pytest.mark.parametrize("task", ["Detection", "Segmentation"])
def test_extra_metadata_is_the_id(tmp_path, task):
    data = ds.VOCDataset(write_voc(tmp_path, OBJECTS), task, shuffle=False, extra_metadata=True)
    assert column_of(data.rename("_meta-filename", "id"), "id") == ["b", "a.1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"usage": "val"}, "Segmentation/val.txt does not exist"),
        ({"task": "Action"}, "task must be one of"),
        ({"class_indexing": {"a": 0}}, "only to task='Detection'"),
        ({"task": "Detection", "class_indexing": {"a": -1}}, "at least 0"),
    ],
)
def test_bad_arguments_fail_at_once(tmp_path, options, message):
    with pytest.raises(ValueError, match=message):
        ds.VOCDataset(write_voc(tmp_path, OBJECTS), **options)
