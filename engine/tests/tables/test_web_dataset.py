import gzip
import pickle
import tarfile

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_before_error, rows_of
from hypothesis import given, settings
from hypothesis import strategies as st
from tables_support import npy, pixels, png, write_tar

import feedline as ds
from feedline.errors import DataError
from feedline.runtime.run import Run
from feedline.sources.webdataset.dataset import WebDatasetReader


def read(path, **options):
    return ds.WebDataset(path, shuffle=False, **options)


@pytest.mark.parametrize("format", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_conventions(tmp_path, format, mode):
    members, expected = [("README", b"x"), ("__meta__/a.txt", b"x"), ("d/._a.txt", b"x")], []
    for n, key in enumerate(["a", "v1.0/é", f"{'d' * 90}/{'e' * 60}"]):
        parts = {"cls": b" %d\n" % -n, "json": b"{}", "seg.PNG": png(n), "txt": "ü".encode() * n}
        members += [(f"{key}.{extension}", content) for extension, content in parts.items()]
        row = {"__key__": key, "cls": -n, "json": "{}", "seg.png": pixels(n), "txt": "ü" * n}
        expected.append(row)
    data = read(write_tar(tmp_path / "a", members, mode, format), decode=True)
    for _scanned_then_known in range(2):
        assert_same_rows(rows_of(data), expected)


def test_npy_members(tmp_path):
    arrays = [np.float32(1), np.arange(3), np.arange(5), np.ones((0, 2), bool)]
    arrays += [np.arange(24).reshape(2, 3, 4).T, np.arange(2, dtype=">i2")]
    path = write_tar(tmp_path / "a", [(f"{n}.npy", npy(each)) for n, each in enumerate(arrays)])
    expected = [{"npy": each.astype(each.dtype.newbyteorder("="))} for each in arrays]
    assert_same_rows(rows_of(read(path, columns_list="npy")), expected)


@pytest.mark.parametrize(
    ("extension", "good", "bad", "message"),
    [
        ("cls", b"1", [("b.cls", b"1.5")], "no decimal integer"),
        ("cls", b"%d" % -(2**63), [("b.cls", b"%d" % 2**63)], "no decimal integer"),
        ("txt", b"a", [("b.txt", b"\xff")], "not UTF-8"),
        ("txt", b"a", [("b.txt", b""), ("b.TXT", b"")], "two members .txt"),
        ("txt", b"a", [("b.cls", b"1")], "no member .txt"),
        ("txt", b"a", [("b.txt", b""), ("b.cls", b"1")], "which the first sample lacks"),
        ("npy", npy(1), [("b.npy", npy(np.array([None])))], "holds object"),
        ("npy", npy(1), [("b.npy", npy(1)[:-1])], "not as long"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_sample_that_does_not_fit_is_named(tmp_path, extension, good, bad, message):
    path = write_tar(tmp_path / "a", [(f"a.{extension}", good), *bad])
    rows, error = rows_before_error(read(path))
    assert len(rows) == 1
    assert f"{path} at offset 1024: sample 'b'" in str(error)
    assert message in str(error)


def test_columns_list_selects_and_takes_either_extension(tmp_path):
    path = write_tar(tmp_path / "a", [("a.jpg", b"\1"), ("a.cls", b"?"), ("b.png", b"\2")])
    assert column_of(read(path, columns_list="jpg;png"), "jpg;png") == [[1], [2]]


def header(name, **fields):
    member = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(member, field, value)
    return member.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (b"", "offset 3072: the file is cut short"),
        (header("z.cls", size=600), "offset 3072: the file is cut short"),
        (b"y" + header("z.cls")[1:], "offset 3072: a header does not match its checksum"),
        (bytes(512) + header("z.cls"), "offset 3072: data follows the end marker"),
        (header("z.cls", size=1 << 40), "offset 3072: .* limit of 1073741824"),
        (header("z.cls", type=tarfile.LNKTYPE), "offset 3072: a member is a link"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_damage_names_file_and_offset(tmp_path, rest, message):
    path = write_tar(tmp_path / "a", [(f"{n}.cls", b"1") for n in range(3)])
    path.write_bytes(path.read_bytes()[:3072] + rest)
    assert len(rows_before_error(read(path))[0]) >= 2
    with pytest.raises(DataError, match=f"{path} at {message}"):
        rows_of(read(path))


def test_a_gzip_file_is_checked_to_its_end(tmp_path):
    path = write_tar(tmp_path / "a", [("a.cls", b"1")])
    path.write_bytes(gzip.compress(path.read_bytes())[:-2])
    with pytest.raises(DataError, match="cut short"):
        rows_of(read(path))


def test_brace_patterns(tmp_path):
    for n in range(8, 12):
        write_tar(tmp_path / f"s-{n:03}.tar", [("a.cls", b"%d" % n)])
    assert column_of(read(tmp_path / "{s,s}-{009..010}.tar"), "cls") == [9, 9, 10, 10]
    with pytest.raises(ValueError, match="s-012"):
        read(tmp_path / "s-{008..012}.tar")
    with pytest.raises(ValueError, match="the limit is"):
        read("{0..99999}{0..99999}")
    with pytest.raises(ValueError, match="never run"):
        read("pipe:true")


def test_the_parts_of_a_counted_file_are_only_ranges(tmp_path):
    path = write_tar(tmp_path / "a", [(f"{n}.bin", bytes([n]) * 50_000) for n in range(20)])
    reader = WebDatasetReader([str(path)], ("bin",))
    with Run(1) as run:
        assert reader.count(0, run) == 20
        *_, last = reader.read(0, run)
    pickled = pickle.dumps(last)
    assert len(pickled) < 1000
    [value] = pickle.loads(pickled).fetch(np.array([len(last) - 1])).columns[0].views()
    assert value.tobytes() == bytes([19]) * 50_000


@settings(derandomize=True, deadline=None, max_examples=25, database=None)
@given(
    st.lists(
        st.tuples(st.integers(1, 300), st.sampled_from([0, 1, 512, 30_208, 64_000, 300_000])),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from([tarfile.GNU_FORMAT, tarfile.PAX_FORMAT]),
)
def test_any_names_and_sizes(tmp_path_factory, shapes, format):
    rows = [(f"{n}{'k' * long}", bytes([n]) * size) for n, (long, size) in enumerate(shapes)]
    members = [(f"{key}.{end}", content) for key, content in rows for end in "ab"]
    data = read(write_tar(tmp_path_factory.mktemp("t") / "a", members, format=format))
    for _scanned_then_known in range(2):
        assert [(key.item(), a.tobytes()) for key, a, _ in data] == rows
