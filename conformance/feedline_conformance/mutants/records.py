"""Engines that misread TFRecord files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..protocol.adapter import Row
from ..protocol.pipeline import Step
from .base import NO_ERROR, WRONG_VALUES, EndsOnError, Mutant, with_options


class IgnoresColumnsList(Mutant):
    """Every column is read, whichever were asked for."""

    suspects, symptom = "tfrecord.columns", r"column '\w+' is extra"

    def rewrite_step(self, step: Step) -> Step:
        return with_options(step, columns_list=None)


class PadsWithZeros(Mutant):
    """Byte strings are padded with NUL, not with spaces."""

    suspects, symptom = "tfrecord.golden", WRONG_VALUES

    def convert(self, row: Any) -> Row:
        columns = dict(super().convert(row))
        if (text := columns.get("col_binary")) is not None and text.dtype == np.uint8:
            columns["col_binary"] = np.where(text == ord(" "), np.uint8(0), text)
        return columns


class _PicksFiles(Mutant):
    def pick(self, paths: list[str]) -> list[str]:
        raise NotImplementedError

    def rewrite_step(self, step: Step) -> Step:
        if step.name != "TFRecord" or not isinstance(step.args[0], list):
            return step
        return replace(step, args=(self.pick(step.args[0]), *step.args[1:]))


class ReadsOnlyTheFirstFile(_PicksFiles):
    """Of a list of files, only the first is read."""

    suspects, symptom = "tfrecord.files.named", r"\[0, 1, 2.* == \[0, 1, 2|rows, expected"

    def pick(self, paths: list[str]) -> list[str]:
        return paths[:1]


class SkipsMissingFiles(_PicksFiles):
    """A listed file that does not exist is passed over."""

    suspects, symptom = "tfrecord.files.invalid", NO_ERROR

    def pick(self, paths: list[str]) -> list[str]:
        return [path for path in paths if Path(path).exists()]


class ShufflesOnlyFiles(Mutant):
    """A global shuffle reorders the files, and leaves the rows of each as they are."""

    suspects, symptom = "tfrecord.global-shuffle", "came in stored order"

    def rewrite_step(self, step: Step) -> Step:
        whole = step.options.get("shuffle") == "global"
        return with_options(step, shuffle="files") if whole else step


class IgnoresEqualRows(Mutant):
    """`shard_equal_rows` has no effect, so shards hold whole files."""

    suspects, symptom = "tfrecord.shards", "the shards (have|overlap)"

    def rewrite_step(self, step: Step) -> Step:
        return with_options(step, shard_equal_rows=None)


class AcceptsATruncatedFile(EndsOnError):
    """A file that was cut off in mid-record passes for a shorter one."""

    suspects, words = "tfrecord.damaged", "cut short"


class EndsAtABadChecksum(EndsOnError):
    """A record that fails its checksum passes for the end of its file."""

    suspects, words = "tfrecord.damaged", "CRC"
