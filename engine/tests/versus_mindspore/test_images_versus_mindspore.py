"""The image sources beside MindSpore's, on its own test data and on files written here."""

import image_files_support as files
import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of

import feedline as ds

pytestmark = pytest.mark.mindspore
ms = pytest.importorskip("mindspore.dataset")

TASKS = ["Detection", "Stuff", "Panoptic", "Keypoint", "Captioning"]


@pytest.fixture
def upstream(real_data):
    return real_data / "mindspore/dataset"


def both(kind, *paths, **options):
    """Ours, then theirs."""
    pair = [getattr(each, kind)(*map(str, paths), shuffle=False, **options) for each in (ds, ms)]
    if options.get("extra_metadata"):
        return [each.rename("_meta-filename", "name") for each in pair]
    return pair


def agree(kind, *paths, classes=True, **options):
    ours, theirs = both(kind, *paths, **options)
    assert_same_rows(rows_of(ours), rows_of(theirs))
    assert ours.get_col_names() == theirs.get_col_names()
    assert ours.get_dataset_size() == theirs.get_dataset_size()
    assert ours.num_classes() == theirs.num_classes()
    if classes:
        assert ours.get_class_indexing() == theirs.get_class_indexing()


def only_ours_reads(kind, *paths, **options):
    ours, theirs = both(kind, *paths, **options)
    with pytest.raises(RuntimeError):
        rows_of(theirs)
    return rows_of(ours)


def test_image_folder(real_data, upstream):
    agree("ImageFolderDataset", real_data / "photos")
    agree("ImageFolderDataset", real_data / "photos", decode=True, num_shards=12, shard_id=11)
    agree("ImageFolderDataset", upstream / "testImageNetData/train", class_indexing={"class1": 7})


def test_image_folder_leaves_out_hidden_entries_and_ignores_case(tmp_path):
    files.write_folder(tmp_path, [".hidden/x.png", "a/x.png", "a/y.PNG"])
    ours, theirs = both("ImageFolderDataset", tmp_path, extensions=[".png"])
    assert (column_of(ours, "label"), column_of(theirs, "label")) == ([0, 0], [0, 1])


@pytest.mark.parametrize("usage", [None, "train", "test"])
def test_mnist(tmp_path, usage):
    files.write_mnist(tmp_path, "train", 12)
    files.write_mnist(tmp_path, "t10k", 10)
    agree("MnistDataset", tmp_path, usage=usage)


@pytest.mark.parametrize(
    ("kind", "name", "columns"),
    [
        ("Cifar10Dataset", "data_batch_1.bin", ["label"]),
        ("Cifar100Dataset", "test.bin", ["coarse_label", "fine_label"]),
    ],
)
def test_cifar(tmp_path, kind, name, columns):
    files.write_cifar(tmp_path / name, 10000, columns)
    agree(kind, tmp_path, num_shards=97, shard_id=96)
    ours, theirs = (getattr(m, kind)(str(tmp_path), sampler=m.PKSampler(2)) for m in (ds, ms))
    assert column_of(ours, columns[0]) == column_of(theirs, columns[0])
    few = files.write_cifar(tmp_path / name, 3, columns)
    assert_same_rows(only_ours_reads(kind, tmp_path), few)


def test_celeba(upstream, tmp_path):
    agree("CelebADataset", upstream / "testCelebAData", decode=True)
    agree("CelebADataset", upstream / "testCelebAData", usage="train")
    files.write_celeba(tmp_path)
    for usage in ("all", "train", "valid", "test"):
        agree("CelebADataset", tmp_path, usage=usage)


def test_celeba_partitions_match_by_name_not_by_line(tmp_path):
    rows = files.write_celeba(tmp_path)
    files.write(tmp_path / "list_eval_partition.txt", "3.jpg 1\n2.JPG 0\n1.png 0\n0.jpg 0\n")
    ours, theirs = both("CelebADataset", tmp_path, usage="valid")
    assert_same_rows(rows_of(ours), rows[3:])
    assert_same_rows(rows_of(theirs), rows[:1])


@pytest.mark.parametrize(
    "options", [{}, {"usage": "eval", "decode": True}, {"class_indexing": {"cat": 5, "yak": 9}}]
)
def test_manifest(upstream, tmp_path, monkeypatch, options):
    (tmp_path / "data").symlink_to(upstream.parent)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    agree("ManifestDataset", upstream / "testManifestData/test.manifest", **options)


def test_manifest_rows_that_are_left_out_or_have_several_classes(tmp_path):
    path = files.write_manifest(tmp_path, [(["b"],), (["z", "b"],), ([],), (["c"],)])
    files.write(tmp_path / "0.png", "no image at all")
    agree("ManifestDataset", path)
    ours, theirs = (m.ManifestDataset(str(path), sampler=m.PKSampler(2)) for m in (ds, ms))
    assert_same_rows(rows_of(ours), rows_of(theirs))


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("Detection", "train.json"),
        ("Stuff", "train.json"),
        ("Keypoint", "key_point.json"),
        ("Panoptic", "panoptic.json"),
    ],
)
def test_coco_upstream(upstream, task, name):
    paths = upstream / "testCOCO/train", upstream / "testCOCO/annotations" / name
    classes = task in ("Detection", "Panoptic")
    agree("CocoDataset", *paths, task=task, extra_metadata=True, classes=classes)


@pytest.mark.parametrize("name", ["invalid", "invalid_category_id", "lack_of_images"])
def test_both_refuse_a_bad_coco_file(upstream, name):
    root = upstream / "testCOCO"
    for data in both("CocoDataset", root / "train", root / f"annotations/{name}.json"):
        with pytest.raises(RuntimeError):
            rows_of(data)


@pytest.mark.parametrize("task", TASKS)
def test_coco_with_mixed_annotations_and_an_image_that_has_none(tmp_path, task):
    listed = [files.coco_annotation(id, n) for n, id in enumerate([20, 30, 20, 20, 30])]
    paths = files.write_coco(tmp_path, listed)
    agree("CocoDataset", *paths, task=task, decode=True, extra_metadata=True, classes=False)


def test_metadata_is_hidden_until_renamed_and_keeps_inner_dots(tmp_path):
    images = [{"id": 30, "file_name": "a.b.png"}]
    paths = files.write_coco(tmp_path, [files.coco_annotation(30, 0)], images=images)
    files.write(tmp_path / "images/a.b.png", files.encoded(0))
    ours, theirs = (each.CocoDataset(*paths, extra_metadata=True) for each in (ds, ms))
    assert_same_rows(rows_of(ours), rows_of(theirs))
    assert ours.output_shapes() == theirs.output_shapes()
    names = [column_of(each, "name") for each in both("CocoDataset", *paths, extra_metadata=True)]
    assert names == [["a.b"], ["a"]]


def test_voc_upstream(upstream):
    root = upstream / "testVOC2012"
    agree("VOCDataset", root, extra_metadata=True, classes=False)
    agree("VOCDataset", root, usage="val", decode=True, classes=False)
    # Left to itself, MindSpore numbers this split's two classes unlike those of training.
    training = ds.VOCDataset(root, "Detection").get_class_indexing()
    options = {"task": "Detection", "usage": "val", "shuffle": False}
    theirs = ms.VOCDataset(str(root), class_indexing=training, **options)
    assert_same_rows(rows_of(ds.VOCDataset(root, **options)), rows_of(theirs))
    agree("VOCDataset", root, task="Detection", usage="val", class_indexing={"car": 4})
    rows = only_ours_reads("VOCDataset", root, task="Detection")
    assert (len(rows), rows[1]["bbox"].tolist()) == (9, [[8, 121, 463, 121], [321, 121, 100, 100]])


def test_voc_fractions_agree_and_only_ours_takes_a_zero(tmp_path):
    files.write_voc(tmp_path, {"a": files.voc_object("x", (0.1, 2.7, 333.3, 41.9))})
    agree("VOCDataset", tmp_path, task="Detection")
    files.write_voc(tmp_path, {"a": files.voc_object("x", (0, 0, 3, 4))})
    (row,) = only_ours_reads("VOCDataset", tmp_path, task="Detection")
    np.testing.assert_array_equal(row["bbox"], [[0, 0, 3, 4]])


def test_decrypt(tmp_path):
    files.write_voc(tmp_path, {"a": ""})

    def decrypt(path):
        return files.encoded(len(path)).tobytes()

    agree("VOCDataset", tmp_path, decrypt=decrypt, classes=False)
