import io
import re

import numpy as np
import pytest
from cache_support import private_address

import feedline as ds
from feedline import transforms, vision
from feedline.blocks import copy_kernels
from feedline.inspection.tracing.instrument import Instrumented
from feedline.inspection.tracing.reading import Position, read

NORMALIZE = vision.Normalize([1, 2, 3], [4, 5, 6])


def pixels(dtype=np.uint8):
    values = np.random.default_rng(0).integers(0, 256, (8, 12, 12, 3)).astype(dtype)
    return ds.NumpySlicesDataset({"image": values}, shuffle=False)


def notes(data):
    """Each step's name, and all that is said beside it."""
    found, name = {}, None
    heading, *lines = data.explain(io.StringIO()).split("\n\n")[0].splitlines()
    edge, depth = heading.index("How it runs"), 0
    for line in lines:
        step = line[:edge].strip()
        if step and not depth:
            name = re.split(r"[(:]", step)[0]
        depth += step.count("(") - step.count(")")
        found[name] = f"{found.get(name, '')} {line[edge:]}".strip()
    return found


def test_the_plan_is_printed_and_returned_with_its_arguments(capsys):
    text = pixels().map(vision.RandomCrop(8, padding=2)).shuffle(5).batch(4, True).explain()
    assert capsys.readouterr().out == text
    for expected in ("size=[8, 8]", "shuffle(buffer_size=5)", "batch_size=4, drop_remainder=True"):
        assert expected in text
    assert "No cache." in text


def test_what_is_called_fused_is_written_by_one_kernel_call(monkeypatch):
    data = pixels().map([vision.CenterCrop(8), vision.HorizontalFlip()])
    data = data.map([NORMALIZE, vision.HWC2CHW()]).take(1).batch(1)
    said = notes(data)
    for name in ("CenterCrop", "HorizontalFlip", "Normalize", "HWC2CHW"):
        assert said[name] == "fused into batch"
    calls, real = [], copy_kernels.copy_windows
    monkeypatch.setattr(copy_kernels, "copy_windows", lambda *a: calls.append(real(*a)))
    assert len(list(iter(data))) == len(calls) == 1


@pytest.mark.parametrize(
    ("data", "name", "expected"),
    [
        (pixels().map(NORMALIZE), "Normalize", "fused into delivery"),
        (pixels(np.float32).map(NORMALIZE).batch(2), "Normalize", ""),
        (pixels().map(vision.Pad(2)).batch(2), "Pad", ""),
        (pixels().map([vision.HWC2CHW(), vision.Pad(2)]).batch(2), "Pad", ""),
        (pixels().map([NORMALIZE, np.negative]).batch(2), "Normalize", "fused into negative"),
        (pixels().map([NORMALIZE, vision.Resize(6)]).batch(2), "Normalize", "fused into Resize"),
        (pixels().map(NORMALIZE, cache=ds.DatasetCache.local()), "Normalize", "fused into cache"),
    ],
)
def test_fusion_follows_the_data_and_the_next_step(data, name, expected):
    assert notes(data)[name] == expected


def test_stages_workers_and_row_loops(photos):
    data = ds.ImageFolderDataset(photos).map([vision.Decode(), vision.Resize((8, 8))])
    data = data.filter(lambda image, label: True, num_parallel_workers=3).batch(2)
    said = notes(data)
    assert said["Decode"] == "row by row with Resize"
    assert (said["filter"], said["delivery"]) == ("ends stage 1", "ends stage 2")
    assert said["<lambda>"] == "Python on 3 threads"


def test_the_cache_is_shown_but_not_touched(photos):
    with private_address() as address:
        cache = ds.DatasetCache.shared("photos", size=7)
        data = ds.ImageFolderDataset(photos).map(vision.Decode(), cache=cache).repeat()
        said = notes(data)
        assert (said["map"], said["cache"]) == ("below the cache", "rows are stored here")
        assert f"session 'photos' on port {address.port}, size=7" in data.explain()
        assert not address.link_socket.exists()


def test_a_plan_that_cannot_run_is_still_shown():
    text = pixels().map(vision.RandomCrop(8), cache=ds.DatasetCache.local()).explain()
    assert "RandomCrop(size=[8, 8])" in text
    assert "a trial failed" in text
    assert "random operation" in text


def test_a_branch_that_the_trial_missed_is_marked():
    assert "not reached in the trial" in (ds.range(100) + ds.range(5).map(abs)).explain()


def test_explaining_uses_up_neither_an_epoch_nor_an_iterator():
    data = ds.GeneratorDataset(iter(range(40)), "x")
    data.explain()
    assert [int(x) for (x,) in data] == list(range(40))


def test_names_stay_text():
    text = ds.range(3).rename("value", "[bold]:smile:\x1b[2J").explain()
    assert r"[bold]:smile:\x1b[2J" in text


@pytest.mark.parametrize("serial", [False, True])
def test_tracing_changes_no_row(serial):
    ds.config.set_seed(3)
    noise = [vision.Resize(14), lambda x: x + ds.rng().integers(9, dtype=np.uint8)]
    left = pixels().map(transforms.TypeCast("uint8"), cache=ds.DatasetCache.local())
    left = left.map([*noise, vision.RandomCrop(8), vision.RandomHorizontalFlip(), NORMALIZE])
    data = (left + pixels().map([vision.CenterCrop(8), NORMALIZE])).shuffle(4).repeat(2)
    data = data.zip(ds.range(99).filter(lambda x: x % 3)).batch(3)
    traced = Instrumented(data._plan)
    traced.tracer.serial = serial
    rows, expected = list(read(traced, Position(), None)), list(data.create_tuple_iterator())
    assert len(rows) == 11
    np.testing.assert_equal(rows, expected)
