"""A conformance kit for data pipelines: pytest fixtures, goldens and scenarios for any engine.

pytest imports this package at every start, so it imports the standard library only.
"""

from .protocol.adapter import PROTOCOL_VERSION, Adapter, Row, Sparse, Unsupported
from .protocol.pipeline import Cache, Function, Pipeline, Sampler, Schema, Step, Transform

__all__ = [
    "PROTOCOL_VERSION",
    "Adapter",
    "Cache",
    "Function",
    "Pipeline",
    "Row",
    "Sampler",
    "Schema",
    "Sparse",
    "Step",
    "Transform",
    "Unsupported",
]
