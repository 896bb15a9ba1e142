"""`cached` when its dataset or files change between the epochs of one process."""

import os
import pickle
import random
import threading
import types

import pytest
from cache_support import child, private_address, running_server
from launch_support import torchrun

import feedline as ds
from feedline.caching import allowance


class Shifted:
    def __init__(self, path):
        self.offset_file = path
        self.scale = types.SimpleNamespace(by=1)

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return index * self.scale.by + int(self.offset_file.read_text())


@pytest.fixture
def shifted(tmp_path):
    (path := tmp_path / "offset").write_text("0")
    return Shifted(path)


def epoch(data, rows=range(8)):
    return [data[row] for row in rows]


CHANGES = {
    "file edited": lambda dataset: dataset.offset_file.write_text("5"),
    "transform swapped": lambda dataset: setattr(dataset, "scale", types.SimpleNamespace(by=3)),
    "transform altered": lambda dataset: setattr(dataset.scale, "by", 3),
}


@pytest.mark.parametrize("name", CHANGES)
@pytest.mark.parametrize("credit", [0.1, -1e9], ids=["cheap checks", "costly checks"])
def test_a_change_between_epochs_is_seen(shifted, cache, name, credit, monkeypatch, caplog):
    monkeypatch.setattr(allowance, "_MOST_CREDIT_SECONDS", credit)
    data = ds.cached(shifted, cache)
    assert epoch(data) == epoch(data) == list(range(8))
    assert data.get_stat().hits == 8
    CHANGES[name](shifted)
    assert epoch(data) == epoch(shifted) != list(range(8))
    assert ("the input files" if "file" in name else "Shifted.scale") in caplog.text


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_seen_when_a_sampler_turns_to_other_items(shifted, cache, name):
    data = ds.cached(shifted, cache)
    epoch(data)
    epoch(data, range(4))
    CHANGES[name](shifted)
    assert epoch(data, range(4, len(data))) == epoch(shifted, range(4, 8))


def test_items_computed_after_a_change_are_not_left_under_the_old_version(shifted, session_id):
    data = ds.cached(shifted, ds.DatasetCache(session_id))
    holder = ds.cached(shifted, ds.DatasetCache(session_id))
    epoch(data, range(4))
    shifted.scale.by = 3
    epoch(data, [4, 5, 0])
    shifted.scale.by = 1
    assert epoch(ds.cached(shifted, ds.DatasetCache(session_id))) == list(range(8))
    assert epoch(holder) == list(range(8))


def test_checks_stay_rare_when_items_repeat_all_the_time(cache, monkeypatch):
    data, checks = ds.cached(list(range(20_000)), cache), []
    take = data._version.take
    monkeypatch.setattr(data._version, "take", lambda dataset: checks.append(1) or take(dataset))
    monkeypatch.setattr(allowance.Allowance, "left", False)
    for _ in range(300):
        data.__getitems__(random.choices(range(20_000), k=100))
    assert len(checks) == 1


class Lazy(Shifted):
    def __init__(self, path):
        super().__init__(path)
        self.handle, self.calls, self.loaded = None, 0, {}

    def __getitem__(self, index):
        self.handle = self.handle or threading.Lock()
        self.loaded.setdefault("model", threading.Lock())
        self.calls += 1
        return super().__getitem__(index)


def test_a_datasets_own_working_state_is_no_change(shifted, session_id, caplog):
    for hits in (8, 24):
        data = ds.cached(Lazy(shifted.offset_file), ds.DatasetCache(session_id))
        assert epoch(data) == epoch(data) == list(range(8))
        assert data.get_stat().hits == hits
    assert not caplog.text


def test_a_transform_swapped_for_a_random_one_is_refused(shifted, cache):
    class Jitter:
        by = property(lambda self: random.random())

    data = ds.cached(shifted, cache)
    epoch(data)
    shifted.scale = Jitter()
    for _ in range(2):
        with pytest.raises(RuntimeError, match="augmentation above the cache"):
            data[1]


def test_an_edit_while_the_first_items_are_compared_is_not_taken_for_a_draw(shifted, cache):
    class Interrupted(Shifted):
        def __getitem__(self, index):
            item = super().__getitem__(index)
            if item == 3:
                self.offset_file.write_text("5")
            return item

    assert epoch(ds.cached(Interrupted(shifted.offset_file), cache)) == list(range(5, 13))


def test_a_dataset_may_grow(cache):
    data = ds.cached(items := [1, 2], cache)
    assert list(data) == [1, 2]
    items.append(3)
    assert (len(data), data[-1], list(data)) == (3, 3, [1, 2, 3])


def test_a_copy_in_another_process_looks_at_the_files_itself(shifted, cache):
    data = ds.cached(shifted, cache)
    epoch(data)
    sent = pickle.dumps(data)
    shifted.offset_file.write_text("5")
    assert pickle.loads(sent)[1] == 6


def test_it_goes_on_once_a_lost_server_is_back(shifted):
    with private_address() as address, running_server(address) as server:
        data = ds.cached(shifted, "numbers")
        data[0]
        server.kill()
        with pytest.raises(RuntimeError, match="unreachable"):
            data[1]
        assert epoch(data) == list(range(8))


def test_with_fallback_a_lost_session_is_not_looked_for_at_every_item(server, session_id):
    data, checks = ds.cached(list(range(5000)), ds.DatasetCache(session_id, fallback=True)), []
    take = data._version.take
    data._version.take = lambda dataset: checks.append(1) or take(dataset)
    server.call("destroy_session", session=session_id)
    assert epoch(data, range(5000)) == list(range(5000))
    assert len(checks) < 500


TRAIN = """
import collections, os, pathlib, sys, torch, feedline as ds

Item = collections.namedtuple("Item", "image label")

class Numbers(torch.utils.data.Dataset):
    root = pathlib.Path(__file__).with_name("data")

    def __len__(self):
        return 40

    def __getitem__(self, index):
        return Item(torch.full((3,), index + int((self.root / "offset").read_text())), index)

def labels_of_epoch(loader, offset):
    batches = list(loader)
    assert all((batch.image == batch.label[:, None] + offset).all() for batch in batches)
    return sorted(torch.cat([batch.label for batch in batches]).tolist())
"""

WORKERS = """
if __name__ == "__main__":
    data = ds.cached(Numbers(), str(Numbers.root))
    loader = torch.utils.data.DataLoader(
        data, 8, shuffle=True, num_workers=2, multiprocessing_context=sys.argv[1],
        persistent_workers=sys.argv[2] == "True",
    )
    for offset in (0, 100):
        (Numbers.root / "offset").write_text(str(offset))
        assert labels_of_epoch(loader, offset) == labels_of_epoch(loader, offset) == [*range(40)]
        print(data.get_stat().misses, data.get_stat().hits)
"""

RANKS = """
torch.distributed.init_process_group("gloo")
data = ds.cached(Numbers(), "train")
sampler = torch.utils.data.DistributedSampler(data)
loader = torch.utils.data.DataLoader(data, 5, sampler=sampler, num_workers=1)
for epoch in range(2):
    sampler.set_epoch(epoch)
    assert labels_of_epoch(loader, 0) == sorted(sampler)
    torch.distributed.barrier()
os.write(1, f"computed {data.get_stat().misses}, reused {data.get_stat().hits}\\n".encode())
torch.distributed.destroy_process_group()
"""


@pytest.fixture
def train(tmp_path):
    pytest.importorskip("torch")
    os.mkdir(tmp_path / "data")
    (tmp_path / "data" / "offset").write_text("0")
    return tmp_path / "train.py"


@pytest.mark.extras
@pytest.mark.parametrize(
    ("method", "persistent"), [("fork", False), ("fork", True), ("spawn", True)]
)
def test_dataloader_workers_share_one_cache_and_see_an_edit(server, train, method, persistent):
    train.write_text(TRAIN + WORKERS)
    with child(train, method, persistent) as process:
        assert process.stdout.read() == "40 40\n" * 2


@pytest.mark.extras
def test_the_ranks_of_torchrun_start_one_server_and_share_its_rows(train):
    train.write_text(TRAIN + RANKS)
    with private_address():
        status, output = torchrun(train)
    assert (status, output.count("computed 40, reused 40")) == (0, 2), output


@pytest.mark.extras
@pytest.mark.parametrize("workers", [0, 1])
def test_a_loader_sees_a_change_at_its_next_epoch_whatever_its_sampler_or_the_cost(
    shifted, cache, workers, monkeypatch
):
    from torch.utils.data import DataLoader

    monkeypatch.setattr(allowance.Allowance, "left", False)
    data, order = ds.cached(shifted, cache), [0, 1]
    epoch(data, range(4, 8))
    context = {"persistent_workers": True, "multiprocessing_context": "fork"} if workers else {}
    loader = DataLoader(data, None, sampler=order, num_workers=workers, **context)
    assert list(loader) == [0, 1]
    shifted.offset_file.write_text("50")
    order[:] = [6, 7]  # no item comes again, and nobody asks for the length
    assert list(loader) == [56, 57]


def test_items_of_a_change_are_not_kept_if_their_process_never_looks_again(shifted, session_id):
    data = ds.cached(shifted, ds.DatasetCache(session_id))
    shifted.scale.by = 3
    assert data[5] == 15
    shifted.scale.by = 1
    assert ds.cached(shifted, ds.DatasetCache(session_id))[5] == 5
