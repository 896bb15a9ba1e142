"""`cached`, on its own and in a DataLoader."""

import collections
import dataclasses
import enum
import pickle
import random
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import feedline as ds
from feedline.caching.fingerprint import fingerprint

Pair = collections.namedtuple("Pair", "left right")
Colour = enum.Enum("Colour", "RED GREEN")


@dataclasses.dataclass(frozen=True)
class Box:
    corner: tuple


class Squares:
    classes = ("even", "odd")

    def __init__(self, root):
        self.root = root

    def __len__(self):
        return 10

    def __getitem__(self, index):
        return np.full(2, index**2 + int((self.root / "offset").read_text())), index % 2


@pytest.fixture
def squares(tmp_path):
    (tmp_path / "offset").write_text("0")
    return Squares(tmp_path)


def read_twice(items):
    data = ds.cached(items, ds.DatasetCache.local())
    data.__getitems__(range(len(items)))
    found = list(data)
    assert data.get_stat().hits == len(items)
    return found


def test_items_keep_their_structure_and_types():
    items = [
        None,
        (1, [2.5, "é", b"\0"], {"a": True, (1, 2): ()}),
        Pair(np.float32(1.5), np.str_("word")),
        collections.OrderedDict(b=Colour.GREEN, a=Box((1, 2))),
        Path("a/b"),
        np.arange(6, dtype=">u2").reshape(2, 3).T,
        np.array(["a", "bc"]),
        np.array(7),
        np.zeros((0, 4), np.float32),
    ]
    found = read_twice(items)
    assert list(map(repr, found)) == list(map(repr, items))
    assert type(found[2].left) is np.float32
    assert found[5].flags.writeable


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "1", "P", "I;16", "F", "CMYK"])
def test_images_keep_their_mode_and_colours(mode):
    image = Image.fromarray(np.arange(45, dtype=np.uint8).reshape(3, 5, 3) * 5)
    image = image.convert("L" if mode == "I;16" else "RGB").convert(mode)
    image.info["dpi"] = (72, 72)
    (found,) = read_twice([image])
    assert found == image


def test_an_item_that_cannot_be_stored_is_refused_by_type():
    with pytest.raises(RuntimeError, match="cannot hold range values"):
        ds.cached([range(3)], ds.DatasetCache.local())


def test_it_indexes_pickles_and_notices_edits_under_its_root(server, squares):
    data = ds.cached(squares, "squares", transform=np.sum)
    assert (len(data), data.classes, data[-1], data[np.int64(2)]) == (
        10,
        Squares.classes,
        (162, 1),
        (8, 0),
    )
    with pytest.raises(IndexError):
        data[10]
    assert pickle.loads(pickle.dumps(data)).__getitems__([2, 3, 2]) == [(8, 0), (18, 1), (8, 0)]
    assert ds.cached(squares, "squares").get_stat().misses == 3
    (squares.root / "offset").write_text("1")
    assert ds.cached(squares, "squares")[2][0].tolist() == [5, 5]


def test_items_that_do_not_fit_are_computed(caplog):
    data = ds.cached([np.full(12_500, row) for row in range(20)], ds.DatasetCache.local(size=1))
    for _ in range(2):
        assert [item[-1] for item in data.__getitems__(range(19, -1, -1))] == [*range(19, -1, -1)]
    assert "holds 10 of 20 rows" in caplog.text


class Flipping:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return random.random() < 0.5


def test_a_dataset_that_augments_is_refused_even_if_its_first_draws_agree():
    # Seed 4's first four flips come out alike.
    state = random.getstate()
    random.seed(4)
    assert len({Flipping()[0] for _ in range(4)}) == 1
    random.seed(4)
    with pytest.raises(RuntimeError, match="augmentation above the cache"):
        ds.cached(Flipping(), ds.DatasetCache.local())
    random.setstate(state)


@pytest.mark.extras
def test_tensors_keep_their_dtype_and_shape():
    torch = pytest.importorskip("torch")
    items = [
        torch.arange(6).reshape(2, 3).T,
        torch.tensor(1.5, dtype=torch.bfloat16),
        torch.zeros(0, 4),
        torch.tensor([True, False]),
    ]
    for found, item in zip(read_twice(items), items, strict=True):
        torch.testing.assert_close(found, item, rtol=0, atol=0)
    assert fingerprint(items[0], "") == fingerprint(items[0].contiguous(), "")
    assert fingerprint(items[0], "") != fingerprint(items[0] + 1, "")
