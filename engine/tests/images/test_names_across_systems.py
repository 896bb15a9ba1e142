"""Lists written on one system, for files that were copied from another."""

import image_files_support as files
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from image_files_support import encoded, voc_object, write

import feedline as ds
from feedline.errors import DataError

NFC, NFD = "caf\u00e9", "cafe\u0301"


def celeba(root, listed):
    write(root / "list_attr_celeba.txt", f"1\nSmiling Young\n{listed}.jpg  1 -1\n")
    write(root / "list_eval_partition.txt", f"{listed}.jpg 0\n")
    return root, ds.CelebADataset(root, usage="train")


def manifest(root, listed):
    return root, ds.ManifestDataset(write(root / "m", files.manifest_line(f"{listed}.jpg", ["x"])))


def coco(root, listed):
    images = [{"id": 1, "file_name": f"{listed}.jpg"}]
    paths = files.write_coco(root, [files.coco_annotation(1, 0)], images=images)
    return root / "images", ds.CocoDataset(*paths)


def voc(root, listed):
    write(root / "ImageSets/Main/train.txt", listed)
    return root / "JPEGImages", ds.VOCDataset(root, "Detection")


@pytest.mark.parametrize("source", [celeba, manifest, coco, voc])
@pytest.mark.parametrize(
    ("listed", "stored"),
    [("day 1\\my cat 2", "day 1/my cat 2"), ("a\\b", "a\\b"), (NFC, NFD), (NFD, NFC)],
)
def test_a_listed_file_is_found(tmp_path, source, listed, stored):
    folder, data = source(tmp_path, listed)
    write(folder / f"{stored}.jpg", encoded(7))
    write(tmp_path / f"Annotations/{stored}.xml", f"<a>{voc_object('x')}</a>")
    assert column_of(data, "image") == [encoded(7).tolist()]


def labels(kind, root, names, **options):
    if kind == "folder":
        files.write_folder(root, [f"{name}/{at}.png" for at, name in enumerate(names)])
        data = ds.ImageFolderDataset(root, shuffle=False, **options)
    elif kind == "manifest":
        path = files.write_manifest(root, [([name],) for name in names])
        data = ds.ManifestDataset(path, shuffle=False, **options)
    else:
        files.write_voc(root, dict(enumerate(map(voc_object, names))))
        data = ds.VOCDataset(root, "Detection", shuffle=False, **options)
    return [row["label"].item() for row in rows_of(data)]


@pytest.mark.parametrize("kind", ["folder", "manifest", "voc"])
def test_class_indexing_drops_no_class_for_its_spelling(tmp_path, kind):
    assert labels(kind, tmp_path / "a", [NFD, "dog"], class_indexing={NFC: 5, "dog": 6}) == [5, 6]
    assert labels(kind, tmp_path / "b", [NFC, "dog"], class_indexing={NFD: 5, "dog": 6}) == [5, 6]
    with pytest.raises(DataError, match="has 'Cat', but the class is spelled 'cat'"):
        labels(kind, tmp_path / "c", ["cat", "dog"], class_indexing={"Cat": 5, "dog": 6})


@pytest.mark.parametrize("kind", ["manifest", "voc"])
def test_both_forms_of_an_accent_are_one_class(tmp_path, kind):
    assert labels(kind, tmp_path, [NFC, NFD, "dog"]) == [0, 0, 1]


def test_a_split_that_lacks_a_class_keeps_the_labels_of_training(tmp_path):
    names = ["bee", "cat", "dog", "dog", "ant"]
    entries = [([name], "train" if at < 3 else "eval") for at, name in enumerate(names)]
    listed = files.write_manifest(tmp_path, entries)
    files.write_voc(tmp_path, dict(enumerate(map(voc_object, names))))
    write(tmp_path / "ImageSets/Main/train.txt", "0\n1\n2\nnot downloaded\n")
    write(tmp_path / "ImageSets/Main/val.txt", "3\n4\n")
    for data in (
        ds.ManifestDataset(listed, "eval", shuffle=False),
        ds.VOCDataset(tmp_path, "Detection", "val", shuffle=False),
    ):
        assert [row["label"].item() for row in rows_of(data)] == [2, 3]
        assert data.get_class_indexing() == {"bee": 0, "cat": 1, "dog": 2, "ant": 3}


def test_voc_tags_match_in_any_case_and_a_corner_is_never_made_up(tmp_path):
    xml = voc_object("x", extra="<difficult>1</difficult>")
    files.write_voc(tmp_path, {"a": xml.replace("diff", "Diff").replace("xmin", "XMin")})
    data = ds.VOCDataset(tmp_path, "Detection").project(["bbox", "difficult"])
    expected = {"bbox": files.boxes(1, 2, 3, 5), "difficult": files.marks(1)}
    assert_same_rows(rows_of(data), [expected])
    files.write_voc(tmp_path, {"a": xml.replace("xmin", "left")})
    with pytest.raises(DataError, match="<xmin> must be a number"):
        rows_of(data)


def test_no_system_folder_or_broken_link_shifts_a_label(tmp_path):
    files.write_folder(tmp_path, ["$RECYCLE.BIN/0.png", "cat/1.png", "cat/@eaDir/1.png"])
    assert column_of(ds.ImageFolderDataset(tmp_path), "label") == [0]
    (tmp_path / "bird").symlink_to(tmp_path / "unmounted")
    with pytest.raises(DataError, match="bird is a link that leads nowhere"):
        rows_of(ds.ImageFolderDataset(tmp_path))
