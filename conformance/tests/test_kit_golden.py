import hashlib

import numpy as np
import pytest
from kit_commands import run_pytest

from feedline_conformance.fixtures.golden import Golden
from feedline_conformance.goldens.digest import digest
from feedline_conformance.goldens.files import UnreadableGolden, check_golden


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
