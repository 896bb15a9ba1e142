"""From a string to its tokens."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from feedline import arguments
from feedline.blocks import pool
from feedline.blocks.block import Block, longest_prefix
from feedline.blocks.column import Column, Index, read_only
from feedline.blocks.elements import as_text
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text
from feedline.draws import Draws
from feedline.transforms.base import BlockTransform, Transform, only_column


def _single_strings(columns: Sequence[Column]) -> tuple[Text, Index, Index]:
    """The one column, and the start and length of each row's one string."""
    text = as_text(only_column(columns))
    if text.row_type(0).shape:
        raise ValueError(f"expected one string, got {text.row_type(0)}; tokenize before batch")
    starts, lengths, _ = text.flat()
    return text, np.array(starts), np.array(lengths)


class WhitespaceTokenizer(BlockTransform):
    """Split at Unicode white space. A string with no token gives one empty token.

    `with_offsets` adds two uint32 columns: the UTF-8 byte at which each token starts and ends.
    """

    def __init__(self, with_offsets: bool = False) -> None:
        self.with_offsets = arguments.flag("with_offsets", with_offsets)

    def apply(self, columns: Sequence[Column], draws: Draws) -> Sequence[Column]:
        from feedline.text import kernels

        text, starts, lengths = _single_strings(columns)
        if text.binary:
            raise TypeError("expected a string, got bytes")
        room = pool.empty((int((lengths // 2 + 1).sum()), 2), np.int64)
        counts = kernels.split_at_spaces(read_only(text.data), starts, lengths, room)
        spans = room[: counts.sum()]
        shapes = np.column_stack([counts, np.full(len(counts), 2)])
        tokens = Text(text.data, Strided.packed(spans.reshape(-1), shapes))
        if not self.with_offsets:
            return [tokens]
        begins = spans[:, 0] - np.repeat(starts, counts)
        offsets = (each.astype(np.uint32) for each in (begins, begins + spans[:, 1]))
        return [tokens, *(Strided.packed(each, counts[:, None]) for each in offsets)]


class PythonTokenizer(Transform):
    """Split with `tokenizer(str)`, which caches take to be deterministic."""

    calls_python = True

    def __init__(self, tokenizer: Callable[[str], Iterable[str]]) -> None:
        self.tokenizer = arguments.function("tokenizer", tokenizer)

    def run(self, block: Block, draws: Draws) -> Block:
        strings, failure = longest_prefix(lambda count: _decoded(block.head(count)), len(block))
        tokens: list[Any] = []
        ends = [0]
        try:
            for string in strings or ():
                found = self.tokenizer(string)
                tokens.extend([found] if isinstance(found, str) else found)
                ends.append(len(tokens))
        except Exception as error:
            failure = error
        shapes = np.diff(ends)[:, None]
        column, unfit = longest_prefix(
            lambda count: _column_of_tokens(tokens[: ends[count]], shapes[:count]), len(shapes)
        )
        return Block([] if column is None else [column], unfit or failure)


def _decoded(block: Block) -> list[str]:
    text, starts, lengths = _single_strings(block.columns)
    view = text.data.data
    bounds = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
    return [str(view[start:stop], "utf-8") for start, stop in bounds]


def _column_of_tokens(tokens: Sequence[Any], shapes: Index) -> Text:
    try:
        return Text.of_strings(tokens, shapes)
    except TypeError:
        odd = next(token for token in tokens if not isinstance(token, str))
        raise arguments.wrong_type("each token", "a str", odd) from None
