"""Every call to CUDA that the device queue makes."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from feedline.errors import DeviceError


class Cuda:
    """One GPU and its side stream."""

    def __init__(self, index: int) -> None:
        self.device = torch.device("cuda", index)
        self._stream = torch.cuda.Stream(self.device)

    def pinned(self, nbytes: int) -> Any:
        # A new thread starts on GPU 0, where it would otherwise create a context.
        torch.cuda.set_device(self.device)
        return torch.empty(nbytes, dtype=torch.uint8, device="cpu", pin_memory=True)

    def upload(self, sources: Sequence[Any]) -> tuple[list[Any], Any]:
        """Start to copy pinned tensors. Returns the copies and the event that follows them."""
        torch.cuda.set_device(self.device)
        with torch.cuda.stream(self._stream):
            copies = [source.to(self.device, non_blocking=True) for source in sources]
        copied = torch.cuda.Event(blocking=True)
        copied.record(self._stream)
        return copies, copied

    def claim(self, copies: Sequence[Any], copied: Any) -> None:
        """Make copies safe to use on the calling thread's stream, without blocking the host."""
        stream = torch.cuda.current_stream(self.device)
        stream.wait_event(copied)
        for copy in copies:
            # Otherwise the side stream could reuse its memory while this one still reads it.
            copy.record_stream(stream)


# PyTorch keeps freed memory by stream, so a new stream for each epoch would hoard it.
_opened = functools.cache(Cuda)


def check_present(index: int | None) -> None:
    if (index or 0) >= (count := torch.cuda.device_count()):
        raise DeviceError(
            f"device 'cuda:{index or 0}' is not available: PyTorch {torch.__version__} finds "
            f"{count} CUDA devices. Check the driver and PyTorch's build, or pass device='cpu'"
        )


def open_gpu(index: int | None) -> Cuda:
    """None is the calling thread's current GPU."""
    return _opened(torch.cuda.current_device() if index is None else index)
