import hashlib
import itertools
import re

import numpy as np
import pytest
from kit_commands import run_pytest

from feedline_conformance.cli import main
from feedline_conformance.fixtures.golden import Golden
from feedline_conformance.goldens.check import check_golden
from feedline_conformance.goldens.digest import digest
from feedline_conformance.goldens.files import (
    UnreadableGolden,
    read_golden,
    write_golden,
)
from feedline_conformance.goldens.names import file_name


def rows():
    return [{"image": np.full((2, 3), n, np.uint8), "name": f"row {n}"} for n in range(4)]


def edited(number, **columns):
    return [{**row, **columns} if n == number else row for n, row in enumerate(rows())]


@pytest.fixture
def path(tmp_path):
    check_golden(tmp_path / "rows.npz", rows(), update=True)
    return tmp_path / "rows.npz"


def test_the_file_is_versioned_and_holds_no_pickle(path):
    with np.load(path, allow_pickle=False) as archive:
        assert archive["version"] == 1
        assert archive["columns"].tolist() == ["image", "name"]
        assert archive["shape"][1].tolist() == ["(2, 3)", "()"]
        assert archive["dtype"][1].tolist() == ["uint8", "str"]
        expected = [hashlib.md5(content).hexdigest() for content in (b"\1" * 6, b"row 1")]
        assert archive["md5"][1].tolist() == expected


@pytest.mark.parametrize(
    ("actual", "message"),
    [
        (edited(2, name="other"), "row 2, column 'name': values differ"),
        (edited(1, image=np.ones((3, 2), np.uint8)), r"row 1, column 'image': shape is \(3, 2\)"),
        (edited(1, image=np.ones((2, 3), np.int8)), "row 1, column 'image': dtype is int8"),
        (edited(3, more=1), "row 3, column 'more' is extra"),
        ([{"image": row["image"]} for row in rows()], "row 0, column 'name' is missing"),
        (rows()[::-1], "row 0, .* the order differs: this is expected row 3"),
        (rows()[:3], "row 3 is missing: 3 rows, expected 4"),
        (rows() * 2, "row 4 is extra: 8 rows, expected 4"),
        ([], "no rows"),
    ],
)
def test_a_mismatch_names_the_first_row_and_column(path, actual, message):
    with pytest.raises(AssertionError, match=message):
        check_golden(path, actual)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (np.array(["ab", "c"], "U9"), np.array(["ab", "c"], object)),
        (np.arange(3, dtype=">i4"), np.arange(3, dtype="<i4")),
        (np.eye(2, 3).T, np.eye(3, 2)),
        ((np.ones(2), 5), [np.ones(2), np.int64(5)]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
    ],
)
def test_representation_does_not_matter(one, other):
    assert digest([one]) == digest([other])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (np.array(["ab", "c"]), np.array(["a", "bc"])),
        (b"a\0", b"a"),
        ({"batch": [b"a\0"]}, {"batch": [b"a"]}),
        (b"a", "a"),
        ({"targets": [{"box": np.ones(4)}]}, {"targets": [{"box": np.zeros(4)}]}),
        ({"images": [np.ones(2), np.ones(3)]}, {"images": [np.ones(3), np.ones(2)]}),
    ],
)
def test_content_does(one, other):
    assert digest([one]) != digest([other])


@pytest.mark.extras
def test_tensors_hash_as_arrays():
    import torch

    tensor = torch.ones(2, 3, requires_grad=True)
    assert digest([(tensor, torch.tensor(4))]) == digest([(np.ones((2, 3), np.float32), 4)])


def test_an_object_is_refused_with_its_place():
    with pytest.raises(TypeError, match=r"row 1 .* column 'name'"):
        digest(edited(1, name=object()))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:200]),
        lambda path: np.savez(path, version=2),
        lambda path: np.savez(path, version=1, columns=np.array([{}], object)),
    ],
)
def test_an_unreadable_golden_is_named_and_can_be_rewritten(path, spoil):
    spoil(path)
    with pytest.raises(UnreadableGolden, match=r"rows\.npz"):
        check_golden(path, rows())
    check_golden(path, rows(), update=True)
    check_golden(path, rows())


def test_an_update_leaves_an_equal_file_alone(path):
    before = path.stat().st_ino
    check_golden(path, rows(), update=True)
    assert path.stat().st_ino == before


def test_one_test_cannot_overwrite_its_own_golden(tmp_path):
    golden = Golden(tmp_path, "test_x", update=True, note=lambda *_: None)
    golden.check(rows())
    golden.check(rows()[:1], name="first")
    with pytest.raises(ValueError, match="name="):
        golden.check(rows()[:2])


USER_TESTS = """
import pytest

@pytest.mark.parametrize("word", ["../a", "../b", ".._a"])
def test_words(golden, word):
    golden.check([(word, {version})])
"""


def test_updates_are_explicit_partial_and_the_same_under_xdist(tmp_path):
    def goldens():
        return {path.name: path.read_bytes() for path in tmp_path.glob("goldens/test_user/*")}

    (tmp_path / "test_user.py").write_text(USER_TESTS.format(version=1))
    missing = run_pytest(tmp_path)
    assert "3 failed" in missing.stdout
    assert "--golden-update" in missing.stdout
    assert not goldens()

    assert run_pytest(tmp_path, "--golden-update", "-n", "2").returncode == 0
    parallel = goldens()
    assert len(parallel) == 3
    for path in tmp_path.glob("goldens/test_user/*"):
        path.unlink()
    assert run_pytest(tmp_path, "--golden-update").returncode == 0
    assert goldens() == parallel

    (tmp_path / "test_user.py").write_text(USER_TESTS.format(version=2))
    assert run_pytest(tmp_path, "--golden-update", "-k", "/b").returncode == 0
    assert "2 failed, 1 passed" in run_pytest(tmp_path).stdout


def noisy(noise, dtype=np.float32, labels=range(4)):
    return [{"image": np.full((2, 3), n + noise, dtype), "label": n} for n in labels]


def test_a_tolerance_applies_to_its_column_only(tmp_path):
    path, loose = tmp_path / "a.npz", {"image": 0.25}
    assert check_golden(path, noisy(0), True, loose)
    assert not check_golden(path, noisy(0.25), True, loose)
    check_golden(path, noisy(-0.25), tolerance=loose)
    for actual, message in [
        (noisy(0.5), r"row 0, column 'image'.* 6 of 6 .* at \[0, 0\]: 0.5, expected 0.0"),
        (noisy(np.nan), "nan, expected 0.0"),
        (noisy(0, np.float64), "dtype is float64"),
        ([{**row, "label": 1} for row in noisy(0.1)], "row 0, column 'label': values differ"),
        (noisy(0.1)[::-1], "only the order of the rows differs"),
    ]:
        with pytest.raises(AssertionError, match=message):
            check_golden(path, actual, tolerance=loose)


@pytest.mark.parametrize(
    ("dtype", "old", "near", "far"),
    [
        (np.uint8, 255, 254, 0),
        (np.int8, -128, -127, 127),
        (np.int64, 2**62, 2**62 + 1, 2**62 + 2),
        (np.float32, np.inf, np.inf, -np.inf),
        (np.float16, np.nan, np.nan, 0),
    ],
)
def test_a_tolerance_at_the_ends_of_a_type(tmp_path, dtype, old, near, far):
    check_golden(path := tmp_path / "a.npz", [dtype(old)], True, {0: 1})
    check_golden(path, [dtype(near)], tolerance={0: 1})
    with pytest.raises(AssertionError, match="beyond the tolerance of 1"):
        check_golden(path, [dtype(far)], tolerance={0: 1})


@pytest.mark.parametrize(
    ("tolerance", "error", "message"),
    [
        ({"imag": 1}, ValueError, r"'imag'.* the columns are \['image', 'name'\]"),
        ({"name": 1}, TypeError, "no numbers"),
        ({"image": -1}, ValueError, "0 or more"),
        (0.1, TypeError, "maps columns"),
        ({"im*": 1}, AssertionError, "only hashes .* --golden-update"),
    ],
)
def test_a_tolerance_that_cannot_apply(path, tolerance, error, message):
    with pytest.raises(error, match=message):
        check_golden(path, rows(), tolerance=tolerance)


def test_any_order_still_counts_each_row(path):
    check_golden(path, rows()[::-1], any_order=True)
    for actual, message in [
        (rows()[1:], "expected row 0 is missing"),
        (rows() + rows()[:1], "row 4 is extra"),
        (edited(1, name="x")[::-1], "row 2 is not .* expected row 1, column 'name': values"),
    ]:
        with pytest.raises(AssertionError, match=message):
            check_golden(path, actual, any_order=True)


def test_any_order_finds_the_one_pairing_within_tolerance(tmp_path):
    check_golden(path := tmp_path / "a.npz", [0.0, 1.0, 2.0], True, {0: 1}, any_order=True)
    check_golden(path, [1.0, 1.5, -1.0], tolerance={0: 1}, any_order=True)
    with pytest.raises(AssertionError, match="not in the golden"):
        check_golden(path, [1.0, -0.5, -1.0], tolerance={0: 1}, any_order=True)


def test_a_limit_ends_an_endless_loader(tmp_path):
    Golden(tmp_path, "test_x", True, lambda *_: None).check(itertools.count(), limit=3)
    check_golden(tmp_path / "test_x.npz", [0, 1, 2])


def test_a_mismatch_names_the_libraries_that_changed(path):
    with pytest.raises(AssertionError, match="no library has changed"):
        check_golden(path, rows()[1:])
    old = read_golden(path)
    old.libraries = {**old.libraries, "numpy": "0.9"}
    write_golden(older := path.with_name("older.npz"), old)
    with pytest.raises(AssertionError, match=rf"changed: numpy 0.9 -> {np.__version__}$"):
        check_golden(older, rows()[1:])


def test_show_and_diff(path, capsys):
    other = path.with_name("other.npz")
    check_golden(other, edited(2, name="x"), update=True)
    for words, status, text in [
        (["show", path], 0, "column 'image': 4 of uint8 (2, 3)"),
        (["show", path], 0, f"name={hashlib.md5(b'row 3').hexdigest()}"),
        (["diff", path, path], 0, "the 4 rows match"),
        (["diff", path, other], 1, "row 2, column 'name': values differ"),
        (["show", path.with_name("absent.npz")], 1, "absent.npz"),
    ]:
        assert main(["golden", *map(str, words)]) == status
        assert text in "".join(capsys.readouterr())


def test_names_differ_where_letter_case_is_ignored():
    assert file_name("test_x", "[a]").lower() != file_name("test_x", "[A]").lower()


BEFORE = """
import os, pytest

def test_kept(golden):
    golden.check([1])
    golden.check([2], "second")
    golden.check([3], "dropped")  # goes

def test_removed(golden): golden.check([1])  # goes

@pytest.mark.parametrize("how", ["skip", "xfail", "fail"])
def test_stopped(golden, how):
    if os.path.exists("stop"):
        getattr(pytest, how)("stopped")
    golden.check([1], "late")

class TestClass:
    def test_kept(self, golden): golden.check([1])
"""


def test_only_goldens_that_are_provably_unused_are_reported(tmp_path):
    def reported(*options, word="unused"):
        done = run_pytest(tmp_path, *options)
        lines = [line for line in done.stdout.splitlines() if line.startswith(f"{word}: ")]
        return {line.partition("/goldens/")[2] for line in lines}, done.returncode

    (tmp_path / "test_a.py").write_text(BEFORE)
    for name in ("test_other.py", "test_gone.py"):
        (tmp_path / name).write_text("def test_it(golden): golden.check([1])")
    assert len(reported("--golden-update", word="written")[0]) == 10
    (tmp_path / "test_a.py").write_text(re.sub(r".*# goes", "", BEFORE))
    (tmp_path / "test_gone.py").unlink()
    (tmp_path / "stop").touch()
    np.savez(tmp_path / "goldens/test_a/foreign.npz", weights=[1])
    gone, removed = {"test_gone/test_it.npz"}, {"test_a/test_removed.npz"}
    everything = gone | removed | {"test_a/test_kept-dropped.npz"}

    assert reported("-k", "TestClass") == (gone | removed, 0)
    assert reported("test_a.py::TestClass", "--golden-unused=fail") == (gone, 1)
    assert reported()[0] == everything
    assert reported("--lf")[0] == gone
    files = set(tmp_path.glob("goldens/*/*"))
    assert reported("-n", "2", "--golden-update")[0] == everything
    assert set(tmp_path.glob("goldens/*/*")) == files
    assert reported("-n", "2", "--golden-unused=delete", word="deleted")[0] == everything
    assert files - set(tmp_path.glob("goldens/*/*")) == {
        tmp_path / "goldens" / n for n in everything
    }
