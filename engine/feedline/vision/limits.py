"""How large an image may be. Each check comes before the memory is asked for."""

from collections.abc import Sequence

MOST_PIXELS = 1 << 27
# Sums and products of two such lengths fit in 64 bits.
LONGEST_SIDE = (1 << 31) - 1


def check_file(height: int, width: int, most: int) -> None:
    if height * width > most:
        raise ValueError(
            f"the image has {height}x{width} pixels, above the limit of {most}; "
            "Decode(max_pixels=...) raises it"
        )


def check_result(size: Sequence[int], original: Sequence[int]) -> None:
    """An image that is above the limit already may stay so, but not grow."""
    height, width = size
    if height * width > MOST_PIXELS and height * width > original[0] * original[1]:
        raise ValueError(
            f"the result would have {height}x{width} pixels, above the limit of {MOST_PIXELS}"
        )
