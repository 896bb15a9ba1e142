"""The adapter for MindSpore's `dataset` module and its cache server.

On a CPU nothing can consume a `device_que`, so the device queue counts as unsupported.
"""

import os
import sysconfig
from pathlib import Path
from typing import Any

import mindspore
import mindspore.dataset.text
import mindspore.dataset.transforms
import mindspore.dataset.vision

from ..protocol.pipeline import Transform
from .mirrored import MirroredAdapter

_STEPS = """
    Cifar10 Cifar100 CelebA CLUE Coco CSV Generator ImageFolder Manifest Mind Mnist NumpySlices
    Random TextFile TFRecord VOC
    batch filter map project rename repeat shuffle skip take zip
    CenterCrop Decode HWC2CHW Normalize Pad PythonTokenizer RandomCrop RandomHorizontalFlip
    Rescale Resize ToTensor TypeCast
"""


def _cache_command() -> tuple[str, ...]:
    """The program behind the `dataset-cache` script, which takes seconds to import MindSpore."""
    program = Path(mindspore.__file__).with_name("utils") / "bin" / "dataset-cache"
    if not program.exists():  # only the Linux wheels have it
        return ()
    if not os.access(program, os.X_OK):  # the script, too, sets the modes that the wheel lacks
        for file in (program, program.with_name("dataset-cache-server")):
            file.chmod(0o700)
    with_libpython = [sysconfig.get_config_var("LIBDIR"), os.environ.get("LD_LIBRARY_PATH")]
    return ("env", f"LD_LIBRARY_PATH={os.pathsep.join(filter(None, with_libpython))}", str(program))


class MindSporeAdapter(MirroredAdapter):
    name = f"mindspore {mindspore.__version__}"
    capabilities = (
        *(pattern for step in _STEPS.split() for pattern in (step, f"{step}.*")),
        "cache.*",
        "settings.numa",
        "settings.prefetch_size",
    )
    cache_command = _cache_command()
    cache_detaches = True
    api = mindspore.dataset

    def _translate(self, value: Any) -> Any:
        if isinstance(value, Transform) and value.name == "TypeCast":
            return self.api.transforms.TypeCast(getattr(mindspore, value.args[0]))
        return super()._translate(value)
