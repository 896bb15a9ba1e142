"""Reads a list of known failures, and matches it against the catalogue."""

import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from ..catalog import Scenario

VERSION = 1
_MAX_BYTES = 1 << 20


class ListError(Exception):
    """A list cannot be used. The message names the file."""


class Entry(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    #: Selectors, as on the command line.
    scenarios: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    reason: Annotated[str, msgspec.Meta(pattern=r"\S")]
    #: The result varies from run to run, so that a pass is no news.
    flaky: bool = False
    #: If there are any, only a failure whose message holds one of these texts is the known one.
    findings: tuple[str, ...] = ()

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
    except UnicodeError as error:
        raise ListError(f"{path}: save it as UTF-8 ({error})") from error
    except RecursionError as error:
        raise ListError(f"{path}: its values are nested too deeply") from error
    except (ValueError, msgspec.ValidationError) as error:
        raise ListError(f"{path}: {error}") from error


def _read(path: Path) -> tuple[Entry, ...]:
    if path.stat().st_size > _MAX_BYTES:
        raise ValueError("a list of known failures may have at most 1 MiB")
    content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    if "version" not in content:
        raise ValueError(f"a list of known failures starts with `version = {VERSION}`")
    if content["version"] != VERSION:
        raise ValueError(f"it has version {content['version']!r}; this kit reads version {VERSION}")
    return msgspec.convert(content, _File).failure


def _match(entries: Sequence[Entry], catalog: Sequence[Scenario]) -> dict[str, Entry]:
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
