"""`Vocab`: tokens and their ids."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, overload

import numpy as np

from feedline import arguments, storage
from feedline.blocks.column import Array
from feedline.errors import DataError
from feedline.plan.describe import plain
from feedline.readable import Readable
from feedline.sources.text.lines import check_encoding, read_lines
from feedline.text.counting import count_tokens
from feedline.text.table import WordTable

Words = list[str] | tuple[str, ...]


def _strings(name: str, value: object) -> list[str]:
    if not isinstance(value, list | tuple):
        raise arguments.wrong_type(name, "a list of strings", value)
    return [str(arguments.instance(f"each of {name}", each, str)) for each in value]


def _distinct(name: str, words: list[str]) -> list[str]:
    if len(set(words)) < len(words):
        raise ValueError(f"{name}: duplicate word {Counter(words).most_common(1)[0][0]!r}")
    return words


def _specials(value: object) -> list[str]:
    return [] if value is None else _distinct("special_tokens", _strings("special_tokens", value))


def _frequency_bounds(freq_range: object) -> tuple[int, float]:
    pair = (None, None) if freq_range is None else freq_range
    if not isinstance(pair, tuple | list):
        raise arguments.wrong_type("freq_range", "a pair", pair)
    if len(pair) != 2:
        raise ValueError(f"freq_range must be (least, most), not {pair!r}")
    least = 0 if pair[0] is None else arguments.integer("freq_range[0]", pair[0], 0)
    return least, np.inf if pair[1] is None else arguments.integer("freq_range[1]", pair[1], least)


def _lines_of(path: str, encoding: str) -> Iterator[str]:
    """An id is a line's number, so empty lines count, except at the end."""
    empty = 0
    for lines in read_lines(path, encoding):
        for line in lines.text.decode().split("\n")[:-1]:
            if line:
                yield from [""] * empty
                yield line
            empty = 0 if line else empty + 1


def _leftover_separator(words: list[str]) -> str | None:
    """A tab in every word, or a comma or semicolon after each: no token would match them."""
    if len(words) < 2:
        return None
    if all("\t" in word for word in words):
        return "\t"
    return next((mark for mark in ",;" if all(word.endswith(mark) for word in words)), None)


class Vocab:
    """Tokens and their ids, which never change. The `from_` methods make one."""

    def __init__(self, word_dict: Mapping[str, int]) -> None:
        if not isinstance(word_dict, Mapping):
            raise arguments.wrong_type("word_dict", "a dict", word_dict)
        words = _strings("the keys of word_dict", list(word_dict))
        ids = [arguments.integer("each id", each, 0, 2**63 - 1) for each in word_dict.values()]
        self._ids = dict(zip(words, ids, strict=True))

    @classmethod
    def from_dict(cls, word_dict: Mapping[str, int]) -> Vocab:
        return cls(word_dict)

    @classmethod
    def from_list(
        cls, word_list: Words, special_tokens: Words | None = None, special_first: bool = True
    ) -> Vocab:
        """Ids count from 0, with `special_tokens` before the words or after them."""
        words, specials = _strings("word_list", word_list), _specials(special_tokens)
        first = arguments.flag("special_first", special_first)
        tokens = specials + words if first else words + specials
        return cls(dict(zip(_distinct("word_list and special_tokens", tokens), itertools.count())))

    @classmethod
    def from_file(
        cls,
        file_path: arguments.PathArgument,
        delimiter: str = "",
        vocab_size: int | None = None,
        special_tokens: Words | None = None,
        special_first: bool = True,
        *,
        encoding: str = "utf-8",
    ) -> Vocab:
        """A word on each of the first `vocab_size` lines, up to any character of `delimiter`."""
        path = storage.file("file_path", file_path)
        arguments.instance("delimiter", delimiter, str)
        size = None if vocab_size is None else arguments.integer("vocab_size", vocab_size, 1)
        specials = set(_specials(special_tokens))
        found: dict[str, int] = {}
        lines = itertools.islice(_lines_of(path, check_encoding(encoding)), size)
        for number, word in enumerate(lines, 1):
            for character in delimiter:
                word = word.partition(character)[0]
            if word in found or word in specials:
                other = f"on line {found[word]}" if word in found else "in special_tokens"
                raise DataError(f"{path}, line {number}: duplicate word {word!r}, also {other}")
            found[word] = number
        if not found:
            raise DataError(f"{path} holds no words")
        if separator := _leftover_separator(list(found)):
            raise DataError(
                f"{path}: every line holds {separator!r}, as in a table; "
                f"pass delimiter={separator!r} to read the first column"
            )
        return cls.from_list(list(found), special_tokens, special_first)

    @classmethod
    def from_dataset(
        cls,
        dataset: Readable,
        columns: arguments.Names | None = None,
        freq_range: tuple[int | None, int | None] | None = None,
        top_k: int | None = None,
        special_tokens: Words | None = None,
        special_first: bool = True,
    ) -> Vocab:
        """One epoch's tokens, by falling frequency and then alphabetically."""
        if not isinstance(dataset, Readable):
            raise arguments.wrong_type("dataset", "a Dataset", dataset)
        least, most = _frequency_bounds(freq_range)
        limit = None if top_k is None else arguments.integer("top_k", top_k, 1)
        specials = set(_specials(special_tokens))
        arguments.flag("special_first", special_first)
        counts = count_tokens(dataset._plan, arguments.optional_names("columns", columns))
        words = sorted(word for word in counts.keys() - specials if least <= counts[word] <= most)
        if not words:
            raise DataError(
                f"Vocab.from_dataset kept none of {len(counts)} distinct tokens; "
                f"check the dataset and freq_range={freq_range}"
            )
        words.sort(key=counts.__getitem__, reverse=True)
        return cls.from_list(words[:limit], special_tokens, special_first)

    def __reduce__(self) -> tuple[type, tuple[dict[str, int]]]:
        # Leaves out what is derived on use, which would change a cache's fingerprint.
        return Vocab, (self._ids,)

    def __len__(self) -> int:
        return len(self._ids)

    def __contains__(self, token: object) -> bool:
        return token in self._ids

    def vocab(self) -> dict[str, int]:
        return dict(self._ids)

    @overload
    def tokens_to_ids(self, tokens: str) -> int: ...
    @overload
    def tokens_to_ids(self, tokens: Words | Array) -> list[int]: ...
    def tokens_to_ids(self, tokens: str | Words | Array) -> int | list[int]:
        """The id of a token, or of each in a list; -1 for an unknown one."""
        given = tokens.tolist() if isinstance(tokens, np.ndarray) else tokens
        if isinstance(given, str):
            return self._ids.get(given, -1)
        return [self._ids.get(token, -1) for token in _strings("tokens", given)]

    @overload
    def ids_to_tokens(self, ids: int) -> str: ...
    @overload
    def ids_to_tokens(self, ids: Sequence[int] | Array) -> list[str]: ...
    def ids_to_tokens(self, ids: int | Sequence[int] | Array) -> str | list[str]:
        """The token of an id, or of each in a list; '' for an unknown one."""
        given = ids.tolist() if isinstance(ids, np.ndarray) else ids
        if not isinstance(given, list | tuple):
            return self._tokens.get(arguments.integer("ids", given, 0), "")
        return [self._tokens.get(each, "") for each in arguments.integers("ids", given, 0)]

    @cached_property
    def _tokens(self) -> dict[int, str]:
        return {number: token for token, number in self._ids.items()}

    @cached_property
    def table(self) -> WordTable:
        return WordTable(self._ids)

    def identity(self) -> Any:
        return plain([self.table.words, self.table.bounds, self.table.ids])
