"""From tokens to their ids."""

from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks.column import Column, read_only
from feedline.blocks.elements import as_text, in_rows
from feedline.blocks.strided import Strided
from feedline.draws import Draws
from feedline.errors import ArgumentConflictError
from feedline.text.vocab import Vocab
from feedline.transforms.base import ColumnTransform


class Lookup(ColumnTransform):
    """Replace each token by its id. One outside `vocab` gets the id of `unknown_token`."""

    def __init__(
        self, vocab: Vocab, unknown_token: str | None = None, data_type: Any = np.int32
    ) -> None:
        self.vocab = arguments.instance("vocab", vocab, Vocab)
        self.unknown_token = unknown_token
        self.data_type = arguments.dtype("data_type", data_type)
        if self.data_type.kind not in "iuf":
            raise arguments.wrong_type("data_type", "an integer or float dtype", data_type)
        unknown_id = 0
        if unknown_token is not None:
            arguments.instance("unknown_token", unknown_token, str)
            if unknown_token not in vocab:
                raise ArgumentConflictError(
                    f"unknown_token {unknown_token!r} is not in the vocab; add it to special_tokens"
                )
            unknown_id = vocab.tokens_to_ids(unknown_token)
        # The last entry is the one that a place of -1 picks.
        ids = np.append(vocab.table.ids, unknown_id)
        with np.errstate(over="ignore"):
            self._ids = ids.astype(self.data_type)
        if (self._ids != ids).any():
            raise ArgumentConflictError(
                f"data_type {self.data_type} cannot hold the vocab's ids, which reach {ids.max()}"
            )

    def apply_column(self, column: Column, draws: Draws) -> Column:
        text = as_text(column)
        packed = Strided.of(text.spans).compact()
        spans = packed.buffer.reshape(-1, 2)
        places = self.vocab.table.find(read_only(text.data), spans)
        if self.unknown_token is None and (places < 0).any():
            start, length = spans[places.argmin()]
            token = text.data[start : start + length].tobytes().decode(errors="replace")
            raise ValueError(f"the token {token!r:.80} is not in the vocab; give an unknown_token")
        return in_rows(self._ids.take(places), packed.shapes[:, :-1])
