"""From a `device` argument to its link."""

from __future__ import annotations

import re
from dataclasses import dataclass

from feedline import extras
from feedline.device.link import Link


@dataclass(frozen=True)
class Device:
    is_gpu: bool
    index: int | None

    @classmethod
    def named(cls, device: object) -> Device:
        """From a string or a `torch.device`. A GPU must be present."""
        if not (match := re.fullmatch(r"(cpu|cuda)(?::(\d+))?", str(device))):
            raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:<index>', not {device!r}")
        found = cls(match[1] == "cuda", None if match[2] is None else int(match[2]))
        if found.is_gpu:
            extras.require("torch", f"device={str(device)!r}")
            from feedline.device import cuda

            cuda.check_present(found.index)
        return found

    def link(self, tensors: bool = False) -> Link:
        """A GPU always gets tensors."""
        if self.is_gpu:
            from feedline.device import cuda, upload

            return upload.GpuLink(cuda.open_gpu(self.index))
        if tensors:
            from feedline.device.tensors import TensorLink

            return TensorLink()
        return Link()
