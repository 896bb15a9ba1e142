"""The adapters that come with the kit, and how one is found by name."""

import pkgutil
import sys

from ..protocol.adapter import PROTOCOL_VERSION, Adapter

BUILT_IN = {
    "feedline": f"{__name__}.native:FeedlineAdapter",
    "torch": f"{__name__}.pytorch:TorchAdapter",
}


def load_adapter(engine: str, folder: str) -> type[Adapter]:
    """Import a built-in adapter, or `pkg.module:Adapter`, which may also lie in `folder`."""
    if engine not in BUILT_IN:
        if ":" not in engine:
            raise ValueError(f"use one of {', '.join(BUILT_IN)}, or pkg.module:Adapter")
        sys.path.insert(0, folder)
    adapter = pkgutil.resolve_name(BUILT_IN.get(engine, engine))
    if not (isinstance(adapter, type) and issubclass(adapter, Adapter)):
        raise TypeError(f"{adapter!r} is not a subclass of feedline_conformance.Adapter")
    if adapter.protocol_version != PROTOCOL_VERSION:
        raise ValueError(
            f"the adapter speaks protocol {adapter.protocol_version} and the kit {PROTOCOL_VERSION}"
        )
    for attribute in ("name", "capabilities"):
        if not hasattr(adapter, attribute):
            raise TypeError(f"{adapter.__name__} must set `{attribute}`")
    return adapter
