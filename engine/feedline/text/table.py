"""A vocabulary as arrays, which compiled code can search."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from feedline.blocks.column import Array, Index, read_only
from feedline.blocks.text import Text


class WordTable:
    """Word i is `words[bounds[i] : bounds[i + 1]]` in UTF-8, and has the id `ids[i]`."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        # Sorted, so that equal vocabularies have equal arrays.
        ordered = sorted(ids)
        encoded = Text.of_strings(ordered)
        self.words = encoded.data
        self.bounds = np.append(encoded.flat()[0], encoded.data.size)
        self.ids = np.fromiter(map(ids.__getitem__, ordered), np.int64, len(ordered))

    @cached_property
    def _slots(self) -> Array:
        from feedline.text import kernels

        slots = np.full(2 << len(self.ids).bit_length(), -1, np.int32)
        kernels.fill_slots(read_only(self.words), self.bounds, slots)
        return slots

    def find(self, data: Array, spans: Index) -> Array:
        """The word that each (start, length) span of `data` spells, or -1."""
        from feedline.text import kernels

        return kernels.find_words(read_only(self.words), self.bounds, self._slots, data, spans)
