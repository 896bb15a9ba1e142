"""Checks of the arguments that image transforms share."""

import math
from collections.abc import Sequence

from feedline import arguments
from feedline.vision.limits import LONGEST_SIDE

Size = int | Sequence[int]
Range = float | Sequence[float]
Fill = int | Sequence[int]

MOST_ATTEMPTS = 1000


def several(name: str, value: object, *lengths: int) -> Sequence[object]:
    """A list or tuple of one of these lengths."""
    expected = f"a list of {' or '.join(map(str, lengths))} numbers"
    if not isinstance(value, list | tuple):
        raise arguments.wrong_type(name, expected, value)
    if len(value) not in lengths:
        raise ValueError(f"{name} must be {expected}, not {value!r:.80}")
    return value


def one_or_several(name: str, value: object, *lengths: int) -> Sequence[object]:
    """As `several`; a lone value is repeated to the first length."""
    return several(
        name, value if isinstance(value, list | tuple) else [value] * lengths[0], *lengths
    )


def pixels(name: str, value: object, least: int = 0) -> int:
    """A length or a coordinate."""
    return arguments.integer(name, value, least, LONGEST_SIDE)


def height_and_width(name: str, size: Size) -> tuple[int, int]:
    height, width = one_or_several(name, size, 2)
    return pixels(name, height, 1), pixels(name, width, 1)


def finite(name: str, value: object, low: float | None = None, high: float | None = None) -> float:
    if not math.isfinite(number := arguments.number(name, value, low, high)):
        raise ValueError(f"{name} must be finite, not {number}")
    return number


def positive(name: str, value: object) -> float:
    if (number := finite(name, value)) <= 0:
        raise ValueError(f"{name} must be above 0, not {number}")
    return number


def probability(value: object) -> float:
    return arguments.number("prob", value, 0, 1)


def attempts(value: object) -> int:
    return arguments.integer("max_attempts", value, 1, MOST_ATTEMPTS)


def interval(
    name: str, value: object, low: float | None = None, high: float | None = None
) -> tuple[float, float]:
    least, most = (finite(name, each, low, high) for each in several(name, value, 2))
    if least > most:
        raise ValueError(f"{name} must be (min, max), not {value!r}")
    return least, most


def positive_interval(name: str, value: object) -> tuple[float, float]:
    least, most = interval(name, value)
    return positive(name, least), most


def spread(
    name: str, value: object, centre: float = 0, low: float | None = None, high: float | None = None
) -> tuple[float, float]:
    """(min, max), or how far they lie on either side of `centre`."""
    if not isinstance(value, list | tuple):
        reach = finite(name, value, 0)
        value = (centre - reach if low is None else max(centre - reach, low), centre + reach)
    return interval(name, value, low, high)


def fill_colour(value: Fill) -> tuple[int, ...]:
    parts = one_or_several("fill_value", value, 3)
    return tuple(arguments.integer("fill_value", each, 0, 255) for each in parts)


def between(bounds: Sequence[float], uniform: float) -> float:
    """The place in an interval that a uniform draw stands for."""
    return bounds[0] + (bounds[1] - bounds[0]) * uniform
