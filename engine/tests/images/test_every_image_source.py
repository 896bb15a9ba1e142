"""What holds for all image sources alike. Each is written with four rows."""

import copy
import pickle
from functools import partial
from pathlib import Path

import image_files_support as files
import pytest
from engine_support import assert_same_rows, rows_of

import feedline as ds
from feedline.errors import DataError
from feedline.sources.images import annotations


def folder(root, rows=4):
    files.write_folder(root, [f"{n}/{n}.png" for n in range(rows)])
    return partial(ds.ImageFolderDataset, root)


def mnist(root, rows=4):
    files.write_mnist(root, "train", rows)
    return partial(ds.MnistDataset, root)


def cifar(root, rows=4):
    files.write_cifar(root / "test_batch.bin", rows)
    return partial(ds.Cifar10Dataset, root)


def celeba(root, rows=4):
    files.write_celeba(root, [f"{n}.png" for n in range(rows)], "0" * rows)
    return partial(ds.CelebADataset, root, usage="train")


def manifest(root, rows=4):
    entries = [(["é", "b"][: 1 + n % 2],) for n in range(rows)]
    return partial(ds.ManifestDataset, files.write_manifest(root, entries))


def coco(root, rows=4):
    listed = [files.coco_annotation(n, n) for n in range(rows)]
    return partial(ds.CocoDataset, *files.write_coco(root, listed, range(rows)))


def voc(root, rows=4):
    objects = {n: files.voc_object("é", (n, 1, 9, 9)) for n in range(rows)}
    return partial(ds.VOCDataset, files.write_voc(root, objects), "Detection")


ANNOTATED = [celeba, manifest, coco, voc]
every_source = pytest.mark.parametrize("source", [folder, mnist, cifar, *ANNOTATED])


def text_files(root):
    return [path for path in root.rglob("*") if path.suffix in (".txt", ".json", ".manifest")]


@every_source
def test_shards(tmp_path, source):
    make = partial(source(tmp_path), shuffle=False)
    rows = rows_of(make())
    assert len(rows) == 4
    assert_same_rows(rows_of(make(num_shards=3, shard_id=1)), [rows[1], rows[0]])
    assert_same_rows(rows_of(make(num_shards=3, shard_id=1, pad_shards=False)), [rows[1]])
    assert_same_rows(rows_of(make(num_samples=2)), rows[:2])


@every_source
def test_changing_a_row_in_place_leaves_later_epochs_alone(tmp_path, source):
    data = source(tmp_path)(shuffle=False)
    first = rows_of(data)
    expected = copy.deepcopy(first)
    for row in first:
        for value in row.values():
            value[...] = 99
    assert_same_rows(rows_of(data), expected)


@every_source
def test_rewritten_files_are_seen(tmp_path, source):
    data = source(tmp_path)(shuffle=False)
    assert len(rows_of(data)) == 4
    expected = rows_of(source(tmp_path, rows=5)(shuffle=False))
    assert len(expected) == 5
    assert_same_rows(rows_of(data), expected)


@every_source
def test_a_dataset_pickles_without_its_rows(tmp_path, source):
    data = source(tmp_path)(shuffle=False)
    rows = rows_of(data)
    assert len(pickle.dumps(data)) < 3000
    assert_same_rows(rows_of(pickle.loads(pickle.dumps(data))), rows)


@pytest.mark.parametrize(
    ("source", "name", "old", "new"),
    [
        (celeba, "list_eval_partition.txt", "1.png 0", "1.png  1"),
        (celeba, "list_attr_celeba.txt", "1.png  1", "1.png 0"),
        (manifest, "data.manifest", '"b"', '"üü"'),
        (coco, "coco.json", "1.5", "1.25"),
        (voc, "Annotations/2.xml", ">9<", ">10<"),
        (voc, "ImageSets/Main/train.txt", "0\n1", "1\n\n0"),
    ],
)
def test_a_cache_sees_an_edited_annotation(tmp_path, source, name, old, new):
    make = partial(source(tmp_path), shuffle=False)
    cached = make(cache=ds.DatasetCache.local())
    before = rows_of(cached)
    files.write(tmp_path / name, (tmp_path / name).read_text("utf-8").replace(old, new))
    after = rows_of(make())
    assert repr(after) != repr(before)
    assert_same_rows(rows_of(cached), after)


@pytest.mark.parametrize("source", ANNOTATED)
def test_annotations_are_parsed_once(tmp_path, source, monkeypatch):
    data = source(tmp_path)(shuffle=False)
    rows = rows_of(data)
    monkeypatch.delattr(annotations, "expat")
    monkeypatch.delattr(annotations, "msgspec")
    monkeypatch.delattr("numpy.loadtxt")
    assert_same_rows(rows_of(data), rows)


@pytest.mark.parametrize("source", ANNOTATED)
@pytest.mark.parametrize("line_end", ["\r\n", "\r", " \t\n\n"])
def test_a_byte_order_mark_and_line_ends_change_nothing(tmp_path, source, line_end):
    make = partial(source(tmp_path), shuffle=False)
    expected = rows_of(make())
    for path in text_files(tmp_path):
        files.write(path, "\ufeff" + path.read_text("utf-8").replace("\n", line_end))
    assert_same_rows(rows_of(make()), expected)


@pytest.mark.parametrize("source", ANNOTATED)
def test_another_encoding_is_named(tmp_path, source):
    data = source(tmp_path)()
    for path in text_files(tmp_path):
        files.write(path, path.read_text("utf-8").encode("utf-16"))
    with pytest.raises(DataError, match=r"is not UTF-8 text.*save it as UTF-8"):
        rows_of(data)


@pytest.mark.parametrize("source", [folder, celeba, coco, voc])
def test_decrypt_gets_each_path_and_comes_before_decoding(tmp_path, source):
    make = partial(source(tmp_path), shuffle=False, decode=True)
    for path in [*tmp_path.rglob("*.png"), *tmp_path.rglob("*.jpg")]:
        path.write_bytes(path.read_bytes()[::-1])
    rows = rows_of(make(decrypt=lambda path: Path(path).read_bytes()[::-1]))
    assert [row["image"].tolist() for row in rows] == [files.pixels(n).tolist() for n in range(4)]
    with pytest.raises(DataError, match=r"0\.(png|jpg): KeyError: 'no key'"):
        rows_of(make(decrypt=lambda path: {}["no key"]))
    with pytest.raises(TypeError, match="decrypt"):
        make(decrypt="key")


@every_source
def test_a_missing_path_fails_at_once(tmp_path, source):
    make = source(tmp_path)
    with pytest.raises(ValueError, match="nowhere does not exist"):
        make.func(tmp_path / "nowhere", *make.args[1:])
