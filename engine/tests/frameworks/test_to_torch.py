import json
import pickle
from itertools import islice

import numpy as np
import pytest
from engine_support import engine_threads

import feedline as ds
from feedline import errors, vision
from feedline.blocks.strided import Strided

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch")


def shuffled():
    return ds.range(12).shuffle(12).map(lambda x: x + ds.rng().random()).batch(4)


def values(batches):
    return [batch.tolist() for (batch,) in batches]


def test_each_loop_is_the_next_epoch_of_the_dataset():
    ds.config.set_seed(0)
    data, loader = shuffled(), shuffled().to_torch()
    iter(loader)
    epochs = [values(loader) for _ in range(3)]
    assert epochs == [values(data) for _ in range(3)]
    assert epochs[0] != epochs[1]
    assert (len(loader), loader.epoch, loader.stats().batches) == (3, 3, 3)
    loader.set_epoch(1)
    assert values(pickle.loads(pickle.dumps(ds.range(2).to_torch()))) == [0, 1]
    assert values(loader) == epochs[1]


def test_tensors_are_the_memory_that_batches_were_written_into(monkeypatch):
    written, write = [], Strided.write
    monkeypatch.setattr(Strided, "write", lambda rows, out: (written.append(out), write(rows, out)))
    data = ds.NumpySlicesDataset(np.uint8([1, 2, 3]).reshape(3, 1, 1), shuffle=False)
    tensors = [tensor for (tensor,) in data.map(vision.Rescale(1, 0)).batch(1).to_torch()]
    assert [tensor.item() for tensor in tensors] == [1, 2, 3]
    for tensor in tensors:
        assert any(np.shares_memory(tensor.numpy(), out) for out in written)


def test_dtypes_are_ones_that_pytorch_computes_with():
    kinds = {"u1": "uint8", "u2": "int32", "u4": "int64", "u8": "int64", "i4": "int32"}
    kinds |= {"f2": "float16", "?": "bool"}
    data = {kind: np.array([0, 1], kind) for kind in kinds}
    data["u4"] *= 2**32 - 1
    text = {"words": ["é", "two"], "raw": [b"a", b"bc"]}
    (batch,) = ds.NumpySlicesDataset(data | text, shuffle=False).batch(2).to_torch()
    assert [each.dtype for each in batch[:-2]] == [getattr(torch, name) for name in kinds.values()]
    assert [each.tolist() for each in batch[:-2]] == [each.tolist() for each in data.values()]
    assert batch[-2:] == list(text.values())


def test_a_value_beyond_int64_is_an_error_after_the_rows_before_it():
    ids = np.array([1, 2, 2**63], np.uint64)
    batches = iter(ds.NumpySlicesDataset({"id": ids}, shuffle=False).to_torch())
    assert values(islice(batches, 2)) == [1, 2]
    with pytest.raises(errors.DataError, match="column 'id' holds 9223372036854775808"):
        next(batches)


def test_sparse_values_become_sparse_tensors():
    data = ds.range(2).map(lambda x: ds.SparseTensor([[x]], [7], [3])).batch(2)
    ((batch,),) = data.to_torch()
    assert batch.is_sparse
    assert batch.to_dense().tolist() == [[7, 0, 0], [0, 7, 0]]


@pytest.mark.parametrize("seed", [None, 5])
@pytest.mark.parametrize("consumed", range(4))
@pytest.mark.parametrize("breaks", [False, True])
def test_a_resumed_loader_gives_what_the_unbroken_one_would(seed, consumed, breaks):
    ds.config.set_seed(seed)
    unbroken = shuffled().to_torch()
    loader, resumed = shuffled().to_torch(), shuffled().to_torch()
    loader.load_state_dict(unbroken.state_dict())
    expected = [batch for _ in range(3) for batch in values(unbroken)]

    seen, batches = values(loader), iter(loader)
    seen += values(islice(batches, consumed))
    if breaks:
        batches.close()
    resumed.load_state_dict(json.loads(json.dumps(loader.state_dict())))
    assert resumed.epoch == 1 + consumed // 3
    for epoch in range(resumed.epoch, 3):
        resumed.set_epoch(epoch)
        seen += values(resumed)
    assert seen == expected


def test_a_state_of_another_pipeline_is_refused():
    with pytest.raises(errors.StateError, match="another pipeline"):
        ds.range(3).to_torch().load_state_dict(shuffled().to_torch().state_dict())


def test_a_loop_that_breaks_leaves_no_thread():
    before, loader = engine_threads(), ds.range(10**6).repeat().to_torch()
    for _ in range(20):
        for _ in loader:
            break
    assert engine_threads() <= before
    with pytest.raises(TypeError, match="endless"):
        len(loader)


def test_steps_that_could_leave_ranks_uneven_are_refused(monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "2")

    def filtered(**options):
        return ds.range(8).shard_by_rank(**options).filter(lambda x: x > 2)

    with pytest.raises(errors.ArgumentConflictError, match="filter after shard_by_rank"):
        values(filtered().to_torch())
    assert values(filtered(pad_shards=False).to_torch()) == [3, 5, 7]
    assert values(filtered().repeat().take(4).to_torch()) == [3, 5, 7, 3]


def test_a_device_that_is_absent_or_unknown_is_named():
    absent = torch.device("cuda", torch.cuda.device_count())
    for make in (ds.range(1).to_torch, ds.range(1).device_que):
        with pytest.raises(errors.DeviceError, match=f"'{absent}' is not available"):
            make(device=absent)
        with pytest.raises(ValueError, match="'tpu'"):
            make(device="tpu")
