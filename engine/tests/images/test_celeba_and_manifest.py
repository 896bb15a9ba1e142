import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from image_files_support import encoded, manifest_line, write, write_celeba, write_manifest

import feedline as ds
from feedline.errors import DataError

ATTRIBUTES, PARTITIONS = "list_attr_celeba.txt", "list_eval_partition.txt"
ENTRIES = [
    (["dog"], "TRAIN"),
    (["flower", "Cat"], "train"),
    (["ant"], "eval"),
    ([], "train"),
    (["Cat"], "Train"),
]


def celeba(root, **options):
    return rows_of(ds.CelebADataset(root, shuffle=False, **options))


def manifest(path, **options):
    return ds.ManifestDataset(path, shuffle=False, **options)


def labelled(*pairs):
    return [{"image": encoded(n), "label": np.array(label, np.int32)} for n, label in pairs]


def test_celeba_partitions_match_by_name(tmp_path):
    rows = write_celeba(tmp_path)
    write(tmp_path / PARTITIONS, "3.jpg 0\nother.jpg 1\n2.JPG 2\n1.png\t1\n0.jpg 0\n")
    for usage, kept in {"all": [0, 1, 2, 3], "train": [0, 3], "valid": [1], "test": [2]}.items():
        assert_same_rows(celeba(tmp_path, usage=usage), [rows[at] for at in kept])


def test_celeba_needs_partitions_only_for_a_usage(tmp_path):
    rows = write_celeba(tmp_path)
    (tmp_path / PARTITIONS).unlink()
    assert_same_rows(celeba(tmp_path, extensions=[".jpg"]), [rows[0], rows[2], rows[3]])
    with pytest.raises(DataError, match=f"CelebADataset: cannot read .*{PARTITIONS}"):
        celeba(tmp_path, usage="train")


def test_celeba_warns_of_lists_that_seem_cut_short(tmp_path, caplog):
    rows = write_celeba(tmp_path)
    write(tmp_path / ATTRIBUTES, "9" + (tmp_path / ATTRIBUTES).read_text()[1:])
    write(tmp_path / PARTITIONS, "0.jpg 0\n")
    assert_same_rows(celeba(tmp_path, usage="train"), rows[:1])
    assert "states 9 images but lists 4" in caplog.text
    assert "no partition for 3 images, such as 1.png" in caplog.text


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (ATTRIBUTES, "4\n", "CelebA\n4\n", "a line with the number of images"),
        (ATTRIBUTES, "2.JPG  1", "2.JPG", "line 5: expected a file name and 40 numbers"),
        (ATTRIBUTES, "3.jpg", "3.jpg 1", "line 6: expected a file name and 40 numbers"),
        (ATTRIBUTES, "1.png  1", "1.png yes", "line 4: .* found '1.png yes"),
        (ATTRIBUTES, " ", ",", "line 3: .* with spaces between them"),
        (PARTITIONS, "1.png 1", "1.png,1", "line 2: expected a file name, a space and 0, 1 or 2"),
        (PARTITIONS, "3.jpg 0", "1.png 0", "line 4: 1.png is in two partitions"),
    ],
)
def test_a_bad_celeba_line_is_named(tmp_path, name, old, new, message):
    write_celeba(tmp_path)
    write(tmp_path / name, (tmp_path / name).read_text().replace(old, new))
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        celeba(tmp_path, usage="train")


def test_manifest_labels_number_the_names_of_training_first(tmp_path):
    path = write_manifest(tmp_path, ENTRIES)
    data = manifest(path)
    assert_same_rows(rows_of(data), labelled((0, 1), (1, [2, 0]), (4, 0)))
    assert data.get_class_indexing() == {"Cat": 0, "dog": 1, "flower": 2}
    assert data.num_classes() == 3
    assert_same_rows(rows_of(manifest(path, usage="EVAL")), labelled((2, 3)))


def test_manifest_class_indexing_filters_and_renumbers(tmp_path):
    data = manifest(write_manifest(tmp_path, ENTRIES), class_indexing={"Cat": 5})
    assert_same_rows(rows_of(data), labelled((1, 5), (4, 5)))
    assert column_of(data.batch(2), "label") == [[5, 5]]


def test_pk_sampler_counts_a_manifest_row_in_each_of_its_classes(tmp_path):
    data = ds.ManifestDataset(write_manifest(tmp_path, ENTRIES), sampler=ds.PKSampler(2))
    assert column_of(data, "label") == [[2, 0], 0, 1, 1, [2, 0], [2, 0]]


def test_a_relative_source_is_tried_from_the_working_directory_first(tmp_path, monkeypatch):
    for number, name in enumerate(["work/a.png", "lists/a.png", "lists/b.png"]):
        write(tmp_path / name, encoded(number))
    lines = manifest_line("a.png", ["x"]) + manifest_line("b.png", ["x"])
    monkeypatch.chdir(tmp_path / "work")
    data = manifest(write(tmp_path / "lists/data.manifest", lines))
    monkeypatch.chdir(tmp_path)
    assert_same_rows(rows_of(data), labelled((0, 0), (2, 0)))


def test_manifest_leaves_out_a_file_while_it_is_no_image(tmp_path, caplog):
    data = manifest(write_manifest(tmp_path, [(["a"],), (["b"],)]))
    write(tmp_path / "0.png", "<html>Not found</html>")
    assert_same_rows(rows_of(data), labelled((1, 1)))
    assert "0.png" in caplog.text
    for kind in ("JPEG", "GIF", "BMP", "WEBP", "TIFF", "PPM"):
        write(tmp_path / "0.png", encoded(0, kind))
        assert column_of(data, "label") == [0, 1]


def test_spaces_around_a_name_make_no_class_of_their_own(tmp_path):
    data = manifest(write_manifest(tmp_path, [(["é"],), ([" é "],), (["z"],)]))
    assert column_of(data, "label") == [1, 1, 0]


def test_a_unicode_line_separator_stays_inside_its_string(tmp_path):
    data = manifest(write_manifest(tmp_path, [(["a\u2028b"],)]))
    assert data.get_class_indexing() == {"a\u2028b": 0}


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"source": ', "truncated"),
        ('{"usage": "train", "annotation": []}', "`source`"),
        ('{"source": "0.png", "usage": "train"}', "`annotation` is missing"),
        ('{"source": "0.png", "usage": "train", "annotation": [{}]}', "`name`"),
        (manifest_line("0.png", [" "]), "name is empty"),
        (manifest_line("gone.png", ["a"]), "no file .*gone.png or .*gone.png"),
        pytest.param('{"notes": ' + "[" * 200_000, "nested too deeply", id="deep"),
    ],
)
def test_a_bad_manifest_line_is_named(tmp_path, line, message):
    path = write_manifest(tmp_path, [(["a"],)])
    write(path, f"{path.read_text()}\n{line}")
    with pytest.raises(DataError, match=f"data.manifest, line 3: .*{message}"):
        rows_of(manifest(path))


def test_an_unknown_manifest_usage_lists_those_present(tmp_path):
    data = manifest(write_manifest(tmp_path, ENTRIES), usage="test")
    with pytest.raises(DataError, match=r"usage 'test'; it holds \['eval', 'train'\]"):
        rows_of(data)
