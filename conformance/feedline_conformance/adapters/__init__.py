"""The adapters that come with the kit, and how one is found by name."""

import pkgutil
import sys
from importlib.metadata import entry_points

from ..protocol.adapter import PROTOCOL_VERSION, Adapter

BUILT_IN = {
    "feedline": f"{__name__}.native:FeedlineAdapter",
    "feedline-ray": f"{__name__}.native:RayAdapter",
    "feedline-tls": f"{__name__}.native:TlsAdapter",
    "mindspore": f"{__name__}.mindspore:MindSporeAdapter",
    "tfdata": f"{__name__}.tfdata:TfDataAdapter",
    "torch": f"{__name__}.pytorch:TorchAdapter",
}
ENTRY_POINTS = "feedline.engines"


def load_adapter(engine: str, folder: str) -> type[Adapter]:
    """Import an adapter by its name, or `pkg.module:Adapter`, which may also lie in `folder`."""
    if ":" in engine:
        sys.path.insert(0, folder)
    adapter = pkgutil.resolve_name(engine if ":" in engine else _target_of(engine))
    if not (isinstance(adapter, type) and issubclass(adapter, Adapter)):
        raise TypeError(f"{adapter!r} is not a subclass of feedline_conformance.Adapter")
    if adapter.protocol_version != PROTOCOL_VERSION:
        raise ValueError(
            f"the adapter speaks protocol {adapter.protocol_version} and the kit {PROTOCOL_VERSION}"
        )
    for attribute in ("name", "capabilities"):
        if not hasattr(adapter, attribute):
            raise TypeError(f"{adapter.__name__} must set `{attribute}`")
    if isinstance(adapter.capabilities, str):
        raise TypeError(f"{adapter.__name__}.capabilities must be a collection of names")
    return adapter


def _target_of(name: str) -> str:
    if name in BUILT_IN:
        return BUILT_IN[name]
    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        names = sorted({*BUILT_IN, *installed.names})
        raise ValueError(f"use one of {', '.join(names)}, or pkg.module:Adapter")
    return f"{installed[name].module}:{installed[name].attr or ''}"
