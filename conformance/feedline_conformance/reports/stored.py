"""The versioned JSON files that the commands write and read: reports and baselines."""

import os
import platform
from pathlib import Path
from typing import TypeVar

import msgspec

from ..errors import CommandError
from ..files import read_text, replacing

_MOST_MIB = 64
Stored = TypeVar("Stored", bound=msgspec.Struct)


class _Versioned(msgspec.Struct):
    version: int


def this_platform() -> str:
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} CPUs"
    return f"{machine}, Python {platform.python_version()}"


def load(path: Path, kind: type[Stored], version: int) -> Stored:
    what = kind.__name__.lower()
    try:
        text = read_text(path, _MOST_MIB)
        if (found := msgspec.json.decode(text, type=_Versioned).version) != version:
            raise ValueError(f"it has version {found} and this kit reads {version}; write it anew")
        return msgspec.json.decode(text, type=kind)
    except OSError as error:
        raise CommandError(f"cannot read the {what} {path}: {error.strerror}") from error
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise CommandError(f"{path} is not a usable {what}: {error}") from error


def to_json(value: msgspec.Struct) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=1) + b"\n"


def prepare_folder(folder: Path) -> None:
    """Called before a run, so that a bad path does not waste it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise CommandError(f"cannot make the folder {folder}: {error.strerror}") from error


def write(path: Path, content: bytes) -> None:
    try:
        with replacing(path) as file:
            file.write(content)
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}") from error
