"""A cache's open table as a table of the engine."""

import numpy as np

from feedline.blocks.block import Block, interleave
from feedline.blocks.column import Index
from feedline.caching.cache import DatasetCache
from feedline.caching.columns import decode
from feedline.plan.readers import Table
from feedline_cache import client


class StoredRows(Table):
    """A cluster's worker keeps a table from task to task, and with it this one's connections."""

    def __init__(self, cache: DatasetCache, table: client.Table) -> None:
        super().__init__(table.spec.rows or 0)
        self.cache, self.table = cache, table

    def fetch(self, picks: Index) -> Block:
        """Rows that are known to be stored, as views of the mapping or of what was received."""
        parts = self.table.read(picks)
        if len(parts) == 1:
            return decode(parts[0].arrays)
        places = np.arange(len(picks))
        return interleave([(places[part.positions], decode(part.arrays)) for part in parts])
