"""Reads a list of known failures, and matches it against the catalogue."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from ..catalog import Scenario
from ..files import read_text

VERSION = 1
_MOST_MIB = 1
_MOST_SELECTORS = 5_000
# tomllib's time and memory grow with the square of a dotted key's length.
_LONG_KEY = re.compile(r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}""")

_Text = Annotated[str, msgspec.Meta(pattern=r"\S")]


class ListError(Exception):
    """A list cannot be used. The message names the file."""


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    #: Selectors, as on the command line.
    scenarios: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    reason: _Text
    #: The result varies from run to run, so that a pass is no news.
    flaky: bool = False
    #: If there are any, only a failure whose message holds one of these texts is the known one.
    findings: tuple[_Text, ...] = ()

    def explains(self, message: str) -> bool:
        return not self.findings or any(finding in message for finding in self.findings)


class _File(msgspec.Struct, forbid_unknown_fields=True):
    version: int
    failure: tuple[Entry, ...] = ()


def shipped_list(engine: str) -> Path | None:
    return next((p for p in Path(__file__).parent.glob("*.toml") if p.stem == engine), None)


def load(path: Path, catalog: Sequence[Scenario]) -> dict[str, Entry]:
    """The entry of each listed scenario, by id."""
    try:
        return _match(_read(path), catalog)
    except OSError as error:
        raise ListError(f"{path}: {error.strerror}") from error
    except RecursionError as error:
        raise ListError(f"{path}: its values are nested too deeply") from error
    except (ValueError, msgspec.ValidationError) as error:
        raise ListError(f"{path}: {error}") from error


def _read(path: Path) -> tuple[Entry, ...]:
    text = re.sub("\r\n?", "\n", read_text(path, _MOST_MIB))
    if _LONG_KEY.search(text):
        raise ValueError("its keys are nested too deeply")
    content = tomllib.loads(text)
    if "version" not in content:
        raise ValueError(f"a list of known failures starts with `version = {VERSION}`")
    if content["version"] != VERSION:
        raise ValueError(f"it has version {content['version']!r}; this kit reads version {VERSION}")
    return msgspec.convert(content, _File).failure


def _match(entries: Sequence[Entry], catalog: Sequence[Scenario]) -> dict[str, Entry]:
    if sum(len(entry.scenarios) for entry in entries) > _MOST_SELECTORS:
        raise ValueError(f"it may name at most {_MOST_SELECTORS:,} scenarios and patterns")
    listed: dict[str, Entry] = {}
    for entry in entries:
        for selector in entry.scenarios:
            ids = [one.id for one in catalog if one.matches(selector)]
            if not ids:
                raise ValueError(
                    f"{selector!r} matches no scenario; remove it, or see `feedline-conform list`"
                )
            for id in ids:
                if listed.setdefault(id, entry) != entry:
                    raise ValueError(f"{id} is in two entries; give it one reason")
    return listed
