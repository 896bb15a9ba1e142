"""Faults that leave the rows looking plausible. A mutant stands behind each of these scenarios."""

from collections.abc import Callable

import numpy as np

from ..catalog import Case, scenario, scenarios
from ..driver.engine import PROMPT, Engine
from ..protocol.pipeline import Function, Pipeline, Schema
from ..samples import SampleData
from .support.checks import assert_passes, assert_rows, raises
from .support.slices import rows_of, source


@scenario(
    "determinism.shuffle-mixes",
    "A shuffle of an indexable source moves rows across all of it, not only among neighbours",
)
def test_shuffle_mixes(engine: Engine) -> None:
    columns = {"id": np.arange(600)}
    rows = engine.read(Pipeline.source("NumpySlices", columns, shuffle=True))
    (order,) = assert_passes(rows, rows_of(columns))
    # A uniform shuffle moves a row by 200 places on average, with a standard deviation of 5.
    moved = np.abs(order - columns["id"]).mean()
    assert moved > 150, f"rows stay near where they are stored: {moved:.0f} of 600 places away"


def cut_short(content: bytes) -> bytes:
    return content[:-7]


def flip_a_bit(content: bytes) -> bytes:
    """In the last record's value, which its four bytes of checksum follow."""
    return content[:-5] + bytes([content[-5] ^ 1]) + content[-4:]


@scenarios(
    "A damaged record is an error: it is neither delivered nor taken for the end of its file",
    Case("tfrecord.damaged.truncated", damage=cut_short),
    Case("tfrecord.damaged.checksum", damage=flip_a_bit),
)
def test_damaged(engine: Engine, sample_data: SampleData, damage: Callable[[bytes], bytes]) -> None:
    sample = sample_data.tfrecord_numbers()
    pipeline = sample.source(schema=Schema({"scalars": ("int64", [1])}))
    assert_rows(engine.read(pipeline), sample.rows, "the intact file")
    sample.path.write_bytes(damage(sample.path.read_bytes()))
    with raises("Exception"):
        engine.read(pipeline)


@scenario("device_queue.producer-error", "The producer's error reaches the consumer, with its text")
def test_producer_error(engine: Engine) -> None:
    failing = source(shuffle=False).map("id", Function("fail_at", (25,)))
    queue = engine.send(failing.batch(8).then("device_que"), 1)
    with raises("Exception", "a planned failure"):
        queue.get(5, deadline=PROMPT)
