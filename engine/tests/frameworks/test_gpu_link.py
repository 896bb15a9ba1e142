"""Each check runs against a simulated GPU and, where there is one, a real one."""

import threading
from collections import deque
from itertools import islice

import numpy as np
import pytest

import feedline as ds
from feedline import errors, transforms, vision
from feedline.operators import batch as batch_operator

pytestmark = pytest.mark.extras
torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="PyTorch finds no CUDA device")

IMAGES = np.random.default_rng(0).integers(0, 256, (45, 12, 10, 3), np.uint8)
NORMALIZE = vision.Normalize([120, 110, 100], [58, 57, 56])
AUGMENT = [vision.RandomCrop(8), vision.RandomHorizontalFlip(), NORMALIZE, vision.HWC2CHW()]


class LazyGpu:
    """Copies as late as CUDA may: in order, and only once something waits for them."""

    device = torch.device("cpu")

    def __init__(self):
        self.buffers, self.crossed = [], []
        self._pending, self._lock = deque(), threading.Lock()

    def pinned(self, nbytes):
        self.buffers.append(torch.zeros(nbytes, dtype=torch.uint8))
        return self.buffers[-1]

    def upload(self, sources):
        assert all(map(self.is_pinned, sources))
        copies = [torch.zeros_like(source) for source in sources]
        with self._lock:
            self.crossed.append(sum(source.nbytes for source in sources))
            self._pending.append(event := LazyEvent(self, zip(copies, sources, strict=True)))
        return copies, event

    def claim(self, copies, copied):
        copied.synchronize()

    def is_pinned(self, tensor):
        return tensor.untyped_storage().data_ptr() in {each.data_ptr() for each in self.buffers}

    def run_until(self, event):
        with self._lock:
            while event in self._pending:
                for copy, source in self._pending.popleft().pairs:
                    copy.copy_(source)

    def has_passed(self, event):
        with self._lock:
            return event not in self._pending


class LazyEvent:
    def __init__(self, gpu, pairs):
        self.gpu, self.pairs = gpu, pairs

    def query(self):
        return self.gpu.has_passed(self)

    def synchronize(self):
        self.gpu.run_until(self)


@pytest.fixture
def simulated(monkeypatch):
    gpu = LazyGpu()
    monkeypatch.setattr("feedline.device.cuda.check_present", lambda index: None)
    monkeypatch.setattr("feedline.device.cuda.open_gpu", lambda index: gpu)
    return gpu


@pytest.fixture(params=["simulated", pytest.param("real", marks=needs_gpu)])
def device_type(request):
    return request.getfixturevalue("simulated").device.type if request.param != "real" else "cuda"


def images():
    labels = np.arange(len(IMAGES), dtype=np.uint32)
    return ds.NumpySlicesDataset({"image": IMAGES, "label": labels}, shuffle=False)


def mixed():
    def columns(x):
        sparse = ds.SparseTensor([[x % 3]], [x], [3])
        return f"row {x}", np.float16(x), sparse, np.zeros((0, 4)), x % 2 == 0

    return ds.range(9).map(columns, output_columns=list("abcde"))


PIPELINES = {
    "fused": lambda: images().map(AUGMENT).batch(4),
    "channels-last": lambda: images().map(NORMALIZE).batch(4),
    "one-table": lambda: images().map(vision.Rescale(1 / 255, -1)).batch(4),
    "half": lambda: images().map([*AUGMENT, transforms.TypeCast(np.float16)]).batch(4),
    "unsigned-table": lambda: images().map(transforms.TypeCast(np.uint32)).batch(4),
    "table-after-batch": lambda: images().batch(4).map(NORMALIZE),
    "steps-after-batch": lambda: images().map(AUGMENT).batch(4).repeat(2).skip(1).project("image"),
    "shuffled-batches": lambda: images().map(AUGMENT).batch(4).repeat(2).shuffle(20),
    "unbatched": lambda: images().map(AUGMENT),
    "no-table": lambda: images().map(vision.RandomCrop(5)).batch(7),
    "function": lambda: images().map(lambda image: image / 3).batch(4),
    "pil": lambda: images().map(vision.ToPIL()).batch(4),
    "growing": lambda: ds.range(1, 40).map(lambda n: np.arange(n * n)).padded_batch(2, pad_info={}),
    "mixed": lambda: mixed().batch(2),
    "mixed-unbatched": mixed,
    "only-text": lambda: mixed().project("a").batch(2),
}


def assert_as_on_the_host(data, device_type):
    ds.config.set_seed(0)
    # Holding every batch shows that none is overwritten by a later one.
    batches, expected = list(data.to_torch("cuda", depth=3)), list(data.to_torch())
    assert len(batches) == len(expected)
    for batch, wanted in zip(batches, expected, strict=True):
        for column, value in zip(batch, wanted, strict=True):
            if isinstance(value, torch.Tensor):
                assert column.device.type == device_type
                torch.testing.assert_close(column.cpu(), value, rtol=0, atol=0)
            else:
                assert column == value
    return batches


@pytest.mark.parametrize("name", PIPELINES)
def test_values_are_the_hosts(name, device_type):
    assert_as_on_the_host(PIPELINES[name](), device_type)


@pytest.mark.parametrize("in_pieces", [False, True])
def test_bytes_cross_the_bus_from_a_few_buffers_that_stay_private(
    simulated, in_pieces, monkeypatch
):
    if in_pieces:
        monkeypatch.setattr(batch_operator, "_PIECE_SECONDS", 0)
    ds.config.set_num_parallel_workers(1)
    batches = assert_as_on_the_host(images().map(AUGMENT).batch(5).repeat(4), "cpu")
    pixels, labels, table, offsets = 5 * 3 * 8 * 8, 5 * 8, 3 * 256 * 4, 3 * 4
    assert simulated.crossed == [pixels + labels + table + offsets] * 36
    assert len(simulated.buffers) <= 3
    assert not any(simulated.is_pinned(column) for batch in batches for column in batch)


def test_a_batch_is_written_once_straight_into_pinned_memory(simulated, monkeypatch):
    from feedline.blocks import copy_kernels

    targets, copy_windows = [], copy_kernels.copy_windows

    def recording(*arguments):
        targets.append(arguments[-1])
        copy_windows(*arguments)

    monkeypatch.setattr(copy_kernels, "copy_windows", recording)
    ds.config.set_num_parallel_workers(1)
    list(images().map(AUGMENT).batch(5).to_torch("cuda"))
    pinned = [buffer.numpy() for buffer in simulated.buffers]
    direct = [any(np.shares_memory(target, buffer) for buffer in pinned) for target in targets]
    # The first batch is made in pieces, to measure its rows.
    assert direct[-8:] == [True] * 8


def test_the_queue_peeks_resumes_and_reports_errors(device_type):
    data = ds.range(9).map(lambda x: np.float32(12 // (6 - int(x)))).batch(2)
    transfer = data.device_que(create_data_info_queue=True, device="cuda")
    queue = ds.DeviceQueue.attach(transfer.queue_name)
    transfer.send(1)
    assert transfer.get_data_info() == ([torch.float32], [[2]])
    assert queue.get()[0].tolist() == [2, 2]
    transfer.load_state_dict(transfer.state_dict())
    transfer.send(1)
    assert [batch.tolist() for (batch,) in islice(queue, 2)] == [[3, 4], [6, 12]]
    with pytest.raises(errors.TransformError, match="ZeroDivisionError"):
        queue.get()


def large_batches():
    """Batch n is 4 MB of the value n."""
    return ds.range(40).map(lambda n: np.full(1 << 20, n, np.float32)).batch(1)


@needs_gpu
@pytest.mark.parametrize("own_stream", [False, True])
def test_a_slow_gpu_reads_each_batch_before_its_memory_is_reused(own_stream):
    extremes = []
    with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
        for (batch,) in large_batches().to_torch("cuda", depth=2):
            # The host runs ahead and drops the batch while these reads are still pending.
            torch.cuda._sleep(20_000_000)
            extremes.append(torch.stack(batch.aminmax()))
        assert torch.stack(extremes).tolist() == [[n, n] for n in range(40)]


@needs_gpu
def test_device_memory_stays_flat_over_epochs():
    ds.config.set_num_parallel_workers(1)
    loader, allocated = large_batches().to_torch("cuda", depth=2), []
    reserved = torch.cuda.memory_reserved()
    for _ in range(30):
        assert sum(batch.max().item() for (batch,) in loader) == sum(range(40))
        allocated.append(torch.cuda.memory_allocated())
    assert len(set(allocated)) == 1
    # Less than one epoch's data.
    assert torch.cuda.memory_reserved() - reserved < 40 << 22
