"""Checks of image size arguments."""

from collections.abc import Sequence

from feedline import arguments

Size = int | Sequence[int]


def height_and_width(name: str, size: Size) -> tuple[int, int]:
    pair = size if isinstance(size, list | tuple) else (size, size)
    if len(pair) != 2:
        raise arguments.wrong_type(name, "an int or (height, width)", size)
    return arguments.integer(name, pair[0], 1), arguments.integer(name, pair[1], 1)
