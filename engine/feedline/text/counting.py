"""Counts the tokens of a dataset."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from feedline.blocks.column import Column
from feedline.blocks.elements import as_text
from feedline.errors import DataError
from feedline.execution.stage import computed
from feedline.iteration import getters
from feedline.operators.columns import Project
from feedline.plan.node import Node


def count_tokens(plan: Node, columns: Sequence[str] | None) -> Counter[str]:
    """How often each string occurs in one epoch of some columns, by default of all."""
    plan = Project(plan, tuple(columns)) if columns else plan
    counts: Counter[str] = Counter()
    with getters.probe(plan) as at:
        names = plan.column_names(at.run)
        for block in computed(at.run, count_tokens, plan.parts(at)):
            for name, column in zip(names, block.columns, strict=True):
                try:
                    counts.update(_counted(column))
                except (TypeError, UnicodeError) as error:
                    raise DataError(
                        f"Vocab.from_dataset cannot count column {name!r}: {error}. "
                        "Name the columns of tokens in `columns`"
                    ) from error
    return counts


def _counted(column: Column) -> dict[str, int]:
    from feedline.blocks import arrow

    tokens, counts = arrow.binary_array(as_text(column)).value_counts().flatten()
    strings = map(bytes.decode, tokens.to_pylist())
    return dict(zip(strings, arrow.numbers(counts, np.int64).tolist(), strict=True))
