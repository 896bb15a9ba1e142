"""What a process holds between epochs, and whether that grows."""

import ctypes
import gc
import statistics
import sys
import threading

import psutil

# How far each figure may rise from the first third of a soak to the last.
# Resident memory is coarse: malloc keeps freed buffers in each thread's arena, up to a plateau.
_ALLOWED = {"MiB": 128, "heap MiB": 2, "server MiB": 24, "allocations": 3000}


class _Mallinfo(ctypes.Structure):
    _fields_ = (("figures", ctypes.c_size_t * 10),)


def _heap_in_use():
    """The bytes that were allocated and not freed. Only glibc tells."""
    if not (mallinfo := getattr(ctypes.CDLL(None), "mallinfo2", None)):
        return {}
    mallinfo.restype = _Mallinfo
    _, _, _, _, mapped, _, _, in_arenas, _, _ = mallinfo().figures
    return {"heap MiB": (mapped + in_arenas) >> 20}


def read_gauges(server):
    gc.collect()
    own = psutil.Process()
    return {
        "threads": threading.active_count(),
        "descriptors": own.num_fds(),
        "children": len(own.children(recursive=True)),
        "MiB": own.memory_info().rss >> 20,
        **_heap_in_use(),
        "allocations": sys.getallocatedblocks(),
        "server descriptors": server.num_fds(),
        "server MiB": server.memory_info().rss >> 20,
    }


def thirds(samples):
    """Each gauge's median in the first third of the samples, and in the last."""
    count = max(len(samples) // 3, 1)
    ends = samples[:count], samples[-count:]
    return {
        gauge: [statistics.median_low(sample[gauge] for sample in end) for end in ends]
        for gauge in samples[0]
    }


def grown(samples):
    return {
        gauge: (first, last)
        for gauge, (first, last) in thirds(samples).items()
        if last - first > _ALLOWED.get(gauge, 0)
    }
