"""Every file source, under names that a shell, a glob or a codec could mistake."""

import os

import image_files_support as files
import pytest
from engine_support import column_of, rows_of
from image_files_support import write
from mindrecord_support import write_mindrecord
from tfrecord_support import write_records

import feedline as ds
from feedline.errors import DataError


def sources(folder, at):
    """Writes a dataset of two rows for each source into `folder`, and opens it below `at`."""
    write(folder / "a.txt", "x\ny\n")
    write(folder / "a.json", '{"sentence1": "a", "sentence2": "b", "label": "0"}\n' * 2)
    write(folder / "schema", '{"columns": {"n": {"type": "int64", "rank": 0}}}')
    write_records(folder / "a.tfrecord", [{"n": [1]}, {"n": [2]}])
    write_mindrecord(folder / "a.mind", {"n": {"type": "int32"}}, [{"n": 1}, {"n": 2}])
    files.write_folder(folder / "pets", ["cat/0.png", "dog/1.png"])
    files.write_mnist(folder, "train", 2)
    files.write_cifar(folder / "data_batch_1.bin", 2)
    files.write_celeba(folder, ["0.jpg", "1.jpg"], "00")
    write(folder / "manifest", files.manifest_line("0.jpg", ["x"]) * 2)
    files.write_coco(folder, [files.coco_annotation(30, 0), files.coco_annotation(10, 1)])
    files.write_voc(folder, dict.fromkeys("ab", files.voc_object("x")))
    assert ds.text.Vocab.from_file(f"{at}/a.txt").vocab() == {"x": 0, "y": 1}
    return [
        ds.TextFileDataset(f"{at}/a.txt"),
        ds.CSVDataset(f"{at}/a*.txt", column_names=["text"]),
        ds.CLUEDataset(f"{at}/**/a.json"),
        ds.TFRecordDataset(f"{at}/*.tfrecord", f"{at}/schema"),
        ds.MindDataset(f"{at}/a.mind"),
        ds.ImageFolderDataset(f"{at}/pets"),
        ds.MnistDataset(at),
        ds.Cifar10Dataset(at),
        ds.CelebADataset(at),
        ds.ManifestDataset(f"{at}/manifest"),
        ds.CocoDataset(f"{at}/images", f"{at}/coco.json"),
        ds.VOCDataset(at, "Detection"),
    ]


@pytest.mark.parametrize("name", ["my [v2] *?#%20", "caf\u00e9 e\u0301", os.fsdecode(b"caf\xe9")])
@pytest.mark.parametrize("way", ["{name}", "link", "elsewhere/deep/.."])
def test_every_source_reads_below_any_folder(tmp_path, monkeypatch, name, way):
    try:
        (tmp_path / name / "inner").mkdir(parents=True)
    except OSError:
        pytest.skip("this file system refuses the name")
    (tmp_path / "link").symlink_to(name)
    (tmp_path / "elsewhere").mkdir()
    (tmp_path / "elsewhere/deep").symlink_to(tmp_path / name / "inner")
    monkeypatch.chdir(tmp_path)
    for data in sources(tmp_path / name, way.format(name=name)):
        iterator = data.create_tuple_iterator(num_epochs=1)
        iterator.load_state_dict(iterator.state_dict())
        assert len(list(iterator)) == 2, data


def texts(pattern):
    return column_of(ds.TextFileDataset(pattern, shuffle=False), "text")


def test_a_folder_that_exists_is_no_pattern(tmp_path):
    for name in ("run[1]", "run1", "run2"):
        write(tmp_path / name / "a.txt", name)
    assert texts(tmp_path / "run[1]/*.txt") == ["run[1]"]
    assert texts(tmp_path / "run[12]/*.txt") == ["run1", "run2"]


def test_a_recursive_pattern_reads_each_folder_once(tmp_path):
    for name in ("a.txt", "v2/b.txt", ".hidden/c.txt"):
        write(tmp_path / name, name)
    for link, target in {"here": ".", "v2/up": "..", "latest": "v2"}.items():
        (tmp_path / link).symlink_to(target)
    assert texts(tmp_path / "**/*.txt") == texts(tmp_path / "**") == ["a.txt", "v2/b.txt"]


def test_a_broken_link_among_the_matches_is_not_passed_over(tmp_path):
    write(tmp_path / "0.txt", "x")
    (tmp_path / "1.txt").symlink_to("not fetched")
    with pytest.raises(DataError, match=r"1\.txt is a link that leads nowhere"):
        rows_of(ds.TextFileDataset(tmp_path / "*.txt"))
