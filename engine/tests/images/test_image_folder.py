import os
import tracemalloc

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of
from image_files_support import encoded, pixels, write, write_folder

import feedline as ds
from feedline.errors import DataError


def stored(root, **options):
    return ds.ImageFolderDataset(root, shuffle=False, **options)


def rows(*pairs):
    return [{"image": encoded(number), "label": np.int32(label)} for number, label in pairs]


def test_order_is_bytewise_and_an_empty_class_keeps_its_label(tmp_path):
    names = ["a/é.png", "a/2.png", "a/10.png", "a/Z.png", "B/x.png", "ü c/x y.png", "loose.png"]
    write_folder(tmp_path, names)
    (tmp_path / "C").mkdir()
    data = stored(tmp_path)
    assert_same_rows(rows_of(data), rows((4, 0), (2, 2), (1, 2), (3, 2), (0, 2), (5, 3)))
    assert data.get_class_indexing() == {"B": 0, "C": 1, "a": 2, "ü c": 3}
    assert data.num_classes() == 4


def test_hidden_entries_yield_neither_classes_nor_rows(tmp_path):
    hidden = [".ipynb_checkpoints/x.png", "__MACOSX/a/x.png", "a/._x.png", "a/.cache/x.png"]
    write_folder(tmp_path, ["a/x.png", "b/x.png", "a/Thumbs.db", *hidden])
    assert_same_rows(rows_of(stored(tmp_path)), rows((0, 0), (1, 1)))


def test_extensions_match_in_any_case_and_the_bytes_decide_the_format(tmp_path):
    write_folder(tmp_path, ["a/1.JPEG", "a/2.png", "a/3.jpeg"])
    found = rows_of(stored(tmp_path, extensions=[".Jpeg"], decode=True))
    np.testing.assert_array_equal([row["image"] for row in found], [pixels(0), pixels(2)])


def test_nested_and_linked_folders_are_walked_but_a_loop_is_not(tmp_path):
    write_folder(tmp_path, ["root/a/z.png", "root/a/deep.png/er/x.png", "elsewhere/x.png"])
    (tmp_path / "root/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "root/a/loop").symlink_to(tmp_path / "root/a")
    (tmp_path / "root/a/up").symlink_to(tmp_path / "root")
    assert_same_rows(rows_of(stored(tmp_path / "root")), rows((1, 0), (0, 0), (2, 1)))


def test_class_indexing_chooses_and_renumbers(tmp_path):
    write_folder(tmp_path, ["a/x.png", "b/x.png", "c/x.png"])
    data = stored(tmp_path, class_indexing={"c": -1, "a": 9})
    assert_same_rows(rows_of(data), rows((0, 9), (2, -1)))
    assert (data.num_classes(), data.get_class_indexing()) == (2, {"c": -1, "a": 9})


def test_pk_sampler_takes_rows_of_each_class(tmp_path):
    write_folder(tmp_path, ["a/1.png", "a/2.png", "a/3.png", "b/1.png"])
    data = ds.ImageFolderDataset(tmp_path, sampler=ds.PKSampler(2))
    assert_same_rows(rows_of(data), rows((0, 0), (1, 0), (3, 1), (3, 1)))


def test_each_iterator_lists_the_folder_afresh(tmp_path):
    data = stored(write_folder(tmp_path, ["b/x.png"]))
    assert column_of(data, "label") == [0]
    write_folder(tmp_path, ["a/x.png", "b/y.png"])
    assert column_of(data, "label") == [0, 1, 1]


def test_a_folder_without_classes_says_what_was_expected(tmp_path):
    with pytest.raises(DataError, match=r"ImageFolderDataset: no valid data .*<class>/<image>"):
        rows_of(stored(write_folder(tmp_path, ["loose.png"])))


def test_a_jpeg_cut_short_is_named_and_can_be_skipped(tmp_path):
    write_folder(tmp_path, ["a/x.png", "c/x.png"])
    write(tmp_path / "b/cut.jpg", encoded(5, "JPEG")[:-20])
    with pytest.raises(RuntimeError, match=r"b/cut\.jpg"):
        rows_of(stored(tmp_path, decode=True))
    assert column_of(stored(tmp_path).map(ds.vision.Decode(), on_error="skip"), "label") == [0, 2]


def test_listing_looks_at_no_single_file_and_holds_few_bytes_for_each(tmp_path, monkeypatch):
    count = 0

    def counted(function):
        def call(*args, **kwargs):
            nonlocal count
            count += 1
            return function(*args, **kwargs)

        return call

    def cost(files_per_class):
        nonlocal count
        root = tmp_path / str(files_per_class)
        for label in range(20):
            (root / f"{label:02}").mkdir(parents=True)
            for number in range(files_per_class):
                (root / f"{label:02}/{number:08}.jpg").touch()
        data, count = stored(root), 0
        tracemalloc.start()
        try:
            assert len(data) == 20 * files_per_class
            return count, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    for name in ("stat", "lstat", "scandir", "listdir"):
        monkeypatch.setattr(os, name, counted(getattr(os, name)))
    cost(1)
    (few_calls, few_bytes), (many_calls, many_bytes) = cost(25), cost(250)
    assert 20 < few_calls == many_calls
    # A list of the paths would take 57 bytes a file, plus the length of each.
    assert (many_bytes - few_bytes) / (20 * 225) < 70


def test_real_photos_are_read_whole(real_data):
    files = sorted(real_data.glob("photos/*/*"), key=lambda path: path.parts)
    found = rows_of(stored(real_data / "photos"))
    assert [row["image"].tobytes() for row in found] == [path.read_bytes() for path in files]
