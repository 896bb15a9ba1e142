"""After a change to the input, a parameter or the code, a cache must not serve the old rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from ..catalog import Case, scenario, scenarios
from ..driver.engine import Engine
from ..protocol.adapter import Row
from ..protocol.pipeline import Function, Pipeline, Transform
from ..samples import Sample, text, tfrecord
from ..samples.sample import encode, pictures, write
from .support.cached import DECODE, Caching, CallCounter
from .support.checks import assert_any_order, assert_close

# Each of these changes a sample's files and returns the rows that they then hold.


def rewrite_lines(sample: Sample) -> list[Row]:
    return text.text(sample.path.parent, word="LINE").rows


def rewrite_records(sample: Sample) -> list[Row]:
    compressed = "compression_type" in sample.options
    return tfrecord.tfrecord_numbers(sample.path.parent, first=50, compressed=compressed).rows


def put_image(sample: Sample, name: str) -> Row:
    (image,) = pictures(1, (6, 8), first=99)
    write(sample.path / "class0" / name, encode(image))
    return {"image": image, "label": np.int32(0)}


def replace_image(sample: Sample) -> list[Row]:
    return [put_image(sample, "000000.png"), *sample.decoded[1:]]


def add_image(sample: Sample) -> list[Row]:
    return [put_image(sample, "0.png"), *sample.decoded]


def remove_image(sample: Sample) -> list[Row]:
    (sample.path / "class0" / "000000.png").unlink()
    return sample.decoded[1:]


@scenarios(
    "After its input files change, a pipeline gives the new rows",
    Case("faults.input.text", kind="text", options={}, change=rewrite_lines),
    Case("faults.input.tfrecord", kind="tfrecord_numbers", options={}, change=rewrite_records),
    Case(
        "faults.input.tfrecord-gzip",
        kind="tfrecord_numbers",
        options={"compressed": True},
        change=rewrite_records,
    ),
    Case("faults.input.image-edited", kind="image_folder", options={}, change=replace_image),
    Case("faults.input.image-added", kind="image_folder", options={}, change=add_image),
    Case("faults.input.image-removed", kind="image_folder", options={}, change=remove_image),
)
def test_input_changed(
    engine: Engine,
    caching: Caching,
    kind: str,
    options: dict[str, Any],
    change: Callable[[Sample], list[Row]],
) -> None:
    cached = caching.of(getattr(caching.data, kind)(**options))
    cached.assert_cold_then_warm(engine, cached.pipeline(), cached.rows)
    changed = change(cached.sample)
    later = replace(cached, cache=caching.cache())
    later.assert_cold_then_warm(engine, later.pipeline(), changed)


def changed(
    name: str, old: tuple[Any, ...], new: tuple[Any, ...], result: Callable[..., Any]
) -> Case:
    transforms = [Transform.of(name, *old), Transform.of(name, *new)]
    return Case(f"faults.parameter.{name.lower()}", transforms=transforms, result=result)


@scenarios(
    "After a transform's parameter changes, a pipeline gives the new result",
    changed("Pad", (1,), (2,), lambda image: np.pad(image, [(2, 2), (2, 2), (0, 0)])),
    changed("TypeCast", ("int32",), ("int64",), lambda image: image.astype(np.int64)),
    changed("Resize", ((3, 4),), ((6, 8),), lambda image: image),
    changed("CenterCrop", (2,), (4,), lambda image: image[1:5, 2:6]),
    changed("Rescale", (0.5, 0.0), (0.5, 1.0), lambda image: image / np.float32(2) + 1),
    changed("Normalize", ([0.0], [1.0]), ([0.0], [2.0]), lambda image: image / np.float32(2)),
)
def test_parameter_changed(
    engine: Engine, caching: Caching, transforms: list[Transform], result: Callable[..., Any]
) -> None:
    sample = caching.data.image_folder()
    old, new = (sample.source().map("image", DECODE, t, cache=caching.cache()) for t in transforms)
    assert len(engine.read(old)) == 6
    assert_close(
        engine.read(new), [{**row, "image": result(row["image"])} for row in sample.decoded]
    )


def plus(sample: Sample, amount: int) -> list[Row]:
    return [{"scalars": row["scalars"] + amount} for row in sample.rows]


@scenario(
    "faults.function.replaced",
    "A function with other code, or another captured value, gives its own result",
)
def test_function_replaced(engine: Engine, caching: Caching) -> None:
    sample = caching.data.tfrecord_numbers()
    for function, amount in [
        (Function("identity"), 0),
        *((Function("add", (n,)), n) for n in (1, 2)),
    ]:
        pipeline = sample.source().map("scalars", function, cache=caching.cache())
        assert_any_order(engine.read(pipeline), plus(sample, amount))


MODULE = """
def amount():
    return {amount}

def transform(value):
    return value + amount()
"""


@scenario(
    "faults.function.module-edited",
    "An unedited module hits from another process; an edit to a helper in it gives new rows",
)
def test_module_edited(engines: list[Engine], caching: Caching) -> None:
    sample, folder = caching.data.tfrecord_numbers(), caching.data.folder()
    module, calls = folder / "preprocessing.py", CallCounter(folder / "calls")

    def pipeline() -> Pipeline:
        functions = [Function("imported", (str(module),)), calls.function]
        return sample.source().map("scalars", *functions, cache=caching.cache())

    module.write_text(MODULE.format(amount=1))
    assert_any_order(engines[0].read(pipeline()), plus(sample, 1))
    trap = calls.trap("blank")  # so that a row that is computed again shows
    assert_any_order(engines[1].read(pipeline()), plus(sample, 1), "the unedited pipeline")
    trap.unlink()
    module.write_text(MODULE.format(amount=2))
    assert_any_order(engines[2].read(pipeline()), plus(sample, 2), "after the edit")
