"""Every source gives the rows that were written, from a real S3 server."""

import gzip
import json
import zlib

import image_files_support as files
import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_before_error, rows_of
from mindrecord_support import ALL_TYPES, as_read, row_of_all_types, write_mindrecord
from tfrecord_support import record

import feedline as ds
from feedline import storage, text
from feedline.errors import DataError

pytestmark = pytest.mark.remote


def test_an_image_folder_with_odd_keys(bucket):
    keys = ["a b/1 + 2.png", "a b/deep/50%.PNG", "café/#é?.png", "café/[x].png"]
    for number, key in enumerate(keys):
        bucket.put(f"my data/{key}", files.encoded(number))
    for key in ["b empty/", "café/", ".git/a.png", "__MACOSX/a.png", "café/.a.png", "café/a.txt"]:
        bucket.put(f"my data/{key}", "")
    bucket.put("my data 2/c/1.png", "")
    data = ds.ImageFolderDataset(f"{bucket.url}/my data/", shuffle=False, decode=True)
    labels = np.int32([0, 0, 2, 2])
    expected = [{"image": files.pixels(n), "label": label} for n, label in enumerate(labels)]
    assert_same_rows(rows_of(data), expected)
    assert data.get_class_indexing() == {"a b": 0, "b empty": 1, "café": 2}


def test_later_reads_bypass_the_client_and_yet_name_the_right_key(bucket, monkeypatch):
    from s3fs import S3FileSystem

    urls = [bucket.put(key, key) for key in ("a", "b c+d", "é/%20?#&=", "f//g~")]
    files = storage.listing(bucket.url)
    assert [file.path for file in files] == sorted(urls)
    assert storage.read(urls[1]) == b"b c+d"
    monkeypatch.setattr(S3FileSystem, "_call_s3", None)
    assert [f"{bucket.url}/{data.decode()}" for data in storage.read_each(files)] == sorted(urls)
    assert storage.read_ranges(files[1], [(1, 4)]) == [b" c+"]


def test_a_listing_of_several_pages(bucket):
    for number in range(1100):
        bucket.put(f"{number // 1050}/{number:04}.jpg", str(number))
    data = ds.ImageFolderDataset(bucket.url, shuffle=False)
    assert data.get_dataset_size() == 1100
    rows = rows_of(data.skip(990))
    assert [int(row["image"].tobytes()) for row in rows] == list(range(990, 1100))
    assert [row["label"] for row in rows] == [0] * 60 + [1] * 50


def test_mnist_and_cifar(bucket, tmp_path):
    digits = files.write_mnist(tmp_path / "mnist", "train", 7)
    ten = files.write_cifar(tmp_path / "ten/data_batch_1.bin", 200)
    ten += files.write_cifar(tmp_path / "ten/test_batch.bin", 3)
    hundred = files.write_cifar(tmp_path / "hundred/test.bin", 4, ("coarse_label", "fine_label"))
    url = bucket.upload(tmp_path)
    assert_same_rows(rows_of(ds.MnistDataset(f"{url}/mnist", shuffle=False)), digits)
    assert_same_rows(rows_of(ds.Cifar10Dataset(f"{url}/ten", shuffle=False)), ten)
    assert_same_rows(rows_of(ds.Cifar100Dataset(f"{url}/hundred", shuffle=False)), hundred)


def test_celeba(bucket, tmp_path):
    rows = files.write_celeba(tmp_path)
    data = ds.CelebADataset(bucket.upload(tmp_path), usage="train", shuffle=False)
    assert_same_rows(rows_of(data), [rows[0], rows[3]])


def test_coco(bucket, tmp_path):
    files.write_coco(tmp_path, [files.coco_annotation(id, n) for n, id in enumerate((30, 20))])
    url = bucket.upload(tmp_path)
    rows = rows_of(ds.CocoDataset(f"{url}/images", f"{url}/coco.json", shuffle=False))
    assert [row["image"].tolist() for row in rows] == [files.encoded(n).tolist() for n in (0, 2)]
    assert [row["bbox"].tolist() for row in rows] == [[[0, 1.5, 2, 3]], [[1, 1.5, 2, 3]]]


def test_voc(bucket, tmp_path):
    files.write_voc(tmp_path, {f"é {n}": files.voc_object("cat", (n, 1, 9, 9)) for n in range(6)})
    url = bucket.upload(tmp_path)
    masks = [{"image": files.encoded(n), "target": files.encoded(100 + n)} for n in range(6)]
    assert_same_rows(rows_of(ds.VOCDataset(url, shuffle=False)), masks)
    boxes = column_of(ds.VOCDataset(url, "Detection", shuffle=False), "bbox")
    assert boxes == [[[n, 1, 9 - n, 8]] for n in range(6)]
    bucket.delete("SegmentationClass/é 2.png")
    rows, error = rows_before_error(ds.VOCDataset(url, shuffle=False))
    assert len(rows) == 2
    assert f"{url}/SegmentationClass/é 2.png" in str(error)


def test_a_manifest_names_objects_and_local_files(bucket, tmp_path):
    bucket.put("images/0.png", files.encoded(0))
    bucket.put("lists/notes.png", "no image")
    sources = [
        "../images/0.png",
        bucket.put("images/1.png", files.encoded(1)),
        files.write(tmp_path / "2.png", files.encoded(2)),
        "./notes.png",
    ]
    lines = [files.manifest_line(source, [f"class {n}"]) for n, source in enumerate(sources)]
    data = ds.ManifestDataset(bucket.put("lists/all.manifest", "".join(lines)), shuffle=False)
    expected = [{"image": files.encoded(n), "label": np.int32(n)} for n in range(3)]
    assert_same_rows(rows_of(data), expected)


@pytest.mark.parametrize(
    ("compression", "pack"), [(None, bytes), ("GZIP", gzip.compress), ("ZLIB", zlib.compress)]
)
def test_tfrecord_with_a_schema_file(bucket, compression, pack):
    for file in range(6):
        bucket.put(f"{file}.tfr", pack(b"".join(record({"n": [5 * file + n]}) for n in range(5))))
    schema = bucket.put("s.json", json.dumps({"columns": {"n": {"type": "int32", "rank": 0}}}))
    data = ds.TFRecordDataset(
        f"{bucket.url}/*.tfr", schema, shuffle=False, compression_type=compression
    )
    assert data.get_dataset_size() == 30
    assert column_of(data, "n") == list(range(30))


def test_mindrecord(bucket, tmp_path):
    rows = [row_of_all_types(number) for number in range(21)]
    write_mindrecord(tmp_path / "a", ALL_TYPES, rows[:10], siblings=["a", "b"])
    write_mindrecord(tmp_path / "b", ALL_TYPES, rows[10:], siblings=["a", "b"])
    url, order = bucket.upload(tmp_path), [20, 3, 3, 11, 0, 9, 10]
    expected = list(map(as_read, rows))
    assert_same_rows(rows_of(ds.MindDataset(f"{url}/a", shuffle=False)), expected)
    assert_same_rows(
        rows_of(ds.MindDataset(f"{url}/a", sampler=order)), [expected[n] for n in order]
    )
    write_mindrecord(tmp_path / "a", ALL_TYPES, rows[:3])
    bucket.put("a.db", (tmp_path / "a.db").read_bytes())
    with pytest.raises(DataError, match=r"a\.db does not fit"):
        rows_of(ds.MindDataset(f"{url}/a"))


def test_a_mindrecord_that_mindspore_wrote(bucket, real_data):
    folder = real_data / "mindspore" / "mindrecord" / "testTwoImageData"
    rows = rows_of(ds.MindDataset(f"{bucket.upload(folder)}/twobytes.mindrecord"))
    assert len({row["id"].item() for row in rows}) == 5
    for row in rows:
        (image,) = folder.rglob(row["file_name"].item().rpartition("/")[2])
        assert row["img_data"].tobytes() == image.read_bytes()


def test_csv_clue_and_vocab(bucket):
    table = ds.CSVDataset(bucket.put("é [1].csv", "\ufeffa,b\r\n1,é\r\n2,y\r\n"), shuffle=False)
    assert column_of(table, "b") == ["é", "y"]
    pair = json.dumps({"sentence1": "一", "sentence2": "二", "label": "1"})
    assert column_of(ds.CLUEDataset(bucket.put("train.json", pair)), "sentence2") == ["二"]
    vocab = text.Vocab.from_file(bucket.put("vocab.txt", "one\ntwo\n"))
    assert vocab.vocab() == {"one": 0, "two": 1}


def test_text_of_many_pieces_and_patterns(bucket):
    lines = [f"{number} {'é' * 400}" for number in range(8000)]
    bucket.put("t/a/long.txt", "\n".join(lines))
    for key, line in {
        "t/a/empty.txt": "",
        "t/z.txt": "last",
        "t/.z.txt": "x",
        "u.txt": "x",
    }.items():
        bucket.put(key, line)
    everything = ds.TextFileDataset(f"{bucket.url}/t/**/*.txt", shuffle=False)
    assert column_of(everything, "text") == [*lines, "last"]
    assert column_of(ds.TextFileDataset(f"{bucket.url}/t/*"), "text") == ["last"]
    with pytest.raises(ValueError, match="did not match any files"):
        ds.TextFileDataset(f"{bucket.url}/t/*.csv")
    with pytest.raises(ValueError, match="does not exist"):
        ds.ImageFolderDataset(f"{bucket.url}/nothing")
