"""A conformance kit for data pipelines: pytest fixtures, goldens and scenarios for any engine.

pytest imports this package at every start, so it imports the standard library only.
"""

from typing import TYPE_CHECKING, Any

from .checking.ids import with_ids
from .protocol.adapter import PROTOCOL_VERSION, Adapter, Row, Unsupported
from .protocol.pipeline import Cache, Function, Pipeline, Sampler, Schema, Step, Transform
from .protocol.sparse import Sparse

if TYPE_CHECKING:
    from .checking.base_class import PipelineChecks

__all__ = [
    "PROTOCOL_VERSION",
    "Adapter",
    "Cache",
    "Function",
    "Pipeline",
    "PipelineChecks",
    "Row",
    "Sampler",
    "Schema",
    "Sparse",
    "Step",
    "Transform",
    "Unsupported",
    "with_ids",
]


def __getattr__(name: str) -> Any:
    if name != "PipelineChecks":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .checking.base_class import PipelineChecks  # it needs NumPy and pytest

    return PipelineChecks
