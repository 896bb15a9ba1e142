"""Expands the brace patterns by which shards are named, such as `train-{000..123}.tar`."""

import itertools
import math
import re

MOST_NAMES = 1_000_000
_GROUP = re.compile(r"\{(\d{1,18}\.\.\d{1,18}|[^{},]*,[^{}]*)\}")


def expand(pattern: str) -> list[str]:
    """Braces round anything but a range of numbers or a list are part of the name."""
    literal, groups = (pieces := _GROUP.split(pattern))[0::2], pieces[1::2]
    choices = [group.split(",") if "," in group else _numbers(group) for group in groups]
    if (count := math.prod(map(len, choices))) > MOST_NAMES:
        raise ValueError(f"{pattern} stands for {count} names, and the limit is {MOST_NAMES}")
    widths = list(map(_width, groups))
    return [
        literal[0]
        + "".join(
            str(choice).zfill(width) + after
            for choice, width, after in zip(chosen, widths, literal[1:], strict=True)
        )
        for chosen in itertools.product(*choices)
    ]


def _numbers(group: str) -> range:
    low, high = sorted(map(int, group.split("..")))
    return range(low, high + 1)


def _width(group: str) -> int:
    """As in a shell, a leading zero at either end pads every number."""
    ends = [] if "," in group else group.split("..")
    return max(map(len, ends)) if any(len(end) > 1 and end[0] == "0" for end in ends) else 0
