"""From a run of samples to columns. A member's last extension says how it is read."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from feedline import storage
from feedline.blocks.block import Block, longest_prefix
from feedline.blocks.column import Array, Column, Dense, Index, read_only
from feedline.blocks.strided import Strided
from feedline.blocks.text import Text, is_utf8
from feedline.sources.files import unreadable
from feedline.sources.pieces import Piece
from feedline.sources.webdataset import tar_kernels as kernels
from feedline.sources.webdataset.archive import Chunk, Place, scan
from feedline.sources.webdataset.extensions import INTEGERS, KEY, TEXTS, choices, kind_of
from feedline.sources.webdataset.tar_kernels import DOT, DOUBLED, MISSING, NAME, SIZE, START


@dataclass(frozen=True)
class Parser:
    names: tuple[str, ...]
    # True if the columns are those of the first sample, so that any other member would be lost.
    exhaustive: bool

    def parse(self, chunk: Chunk) -> Block:
        """The samples before the first that does not fit."""
        extensions = [each for name in self.names if name != KEY for each in choices(name)]
        extensions = list(dict.fromkeys(extensions))
        encoded = [each.encode() for each in extensions]
        letters = np.frombuffer(b"".join(encoded), np.uint8)
        bounds = np.cumsum([0, *map(len, encoded)])
        found, others = kernels.assign(chunk.members, chunk.firsts, chunk.names, letters, bounds)
        members = dict(zip(extensions, found.T, strict=True))

        def convert(count: int) -> Block:
            head = replace(chunk, firsts=chunk.firsts[: count + 1])
            try:
                columns = [_column(head, name, members).frozen() for name in self.names]
                if self.exhaustive and (other := others[:count].max()) != MISSING:
                    raise ValueError(
                        f"has a member .{chunk.extension(other)}, which the first sample lacks. "
                        "Name the members to read in columns_list"
                    )
            except ValueError as error:
                offset = int(chunk.members[chunk.firsts[count - 1], kernels.HEADER])
                raise chunk.place.error(
                    offset, f"sample {chunk.key(count - 1)!r} {error}"
                ) from None
            return Block(columns)

        block, failure = longest_prefix(convert, len(chunk))
        return (block or Block()).or_failure(failure)


def _column(chunk: Chunk, name: str, members: dict[str, Index]) -> Column:
    if name == KEY:
        starts, dots = chunk.members[chunk.firsts[:-1]][:, [NAME, DOT]].T
        return _text(chunk.names, starts, dots - starts, "has a key that")
    first, *others = (members[each][: len(chunk)] for each in choices(name))
    for other in others:
        first = np.where(first == MISSING, other, first)
    if (first == DOUBLED).any():
        raise ValueError(f"has two members .{name}")
    if (first == MISSING).any():
        present = [chunk.extension(member) for member in range(*chunk.firsts[-2:])]
        raise ValueError(
            f"has no member .{name}, only {present!s:.200}. A sample's members must be adjacent, "
            "as tar --sort=name packs them. In columns_list, 'jpg;png' takes either"
        )
    starts, sizes, kind = chunk.members[first, START], chunk.members[first, SIZE], kind_of(name)
    subject = f"has a member .{name} that"
    if kind in TEXTS:
        return _text(chunk.data, starts, sizes, subject)
    if kind in INTEGERS:
        numbers = np.empty(len(starts), np.int64)
        if not kernels.parse_integers(chunk.data, starts, sizes, numbers):
            raise ValueError(f"{subject} is no decimal integer of 64 bits")
        return Dense(numbers)
    if kind == "npy":
        from feedline.sources.webdataset.npy import arrays

        return arrays(chunk.data, starts, sizes, subject)
    return Strided(chunk.data, starts, sizes[:, None])


def _text(data: Array, starts: Index, sizes: Index, subject: str) -> Column:
    packed = Strided(read_only(data), starts, sizes[:, None]).compact()
    if not is_utf8(packed.buffer, packed.starts[sizes > 0]):
        raise ValueError(f"{subject} is not UTF-8 text")
    return Text.of_spans(packed.buffer, packed.starts, sizes)


def extensions_of_first(chunk: Chunk) -> Sequence[str]:
    return sorted({chunk.extension(member) for member in range(chunk.firsts[1])})


class Samples(Piece):
    """A range of a plain file that is known to hold whole samples."""

    def __init__(self, place: Place, nbytes: int, count: int, parser: Parser) -> None:
        super().__init__(count, nbytes, place, nbytes, count, parser)
        self._place, self._parser = place, parser

    def _chunk(self) -> Chunk:
        place = self._place
        try:
            [data] = storage.read_ranges(place.file, [(place.offset, place.offset + self.nbytes)])
        except OSError as error:
            raise unreadable(place.file.path, error) from error
        chunk, status, at, _ = scan(place, np.frombuffer(data, np.uint8), last=True)
        if (status, at, len(chunk)) != (kernels.MORE, self.nbytes, len(self)):
            raise place.error(at, "it changed while it was being read")
        return chunk

    def decode(self) -> Block:
        return self._parser.parse(self._chunk())

    def describe(self, row: int) -> str:
        return self._chunk().describe(row)
