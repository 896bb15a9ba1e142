"""The versioned JSON files that the commands write and read: reports and baselines."""

import os
import platform
import secrets
from pathlib import Path
from typing import TypeVar

import msgspec

from ..commands.shared import CommandError

_MOST_BYTES = 64 * 2**20
Stored = TypeVar("Stored", bound=msgspec.Struct)


class _Versioned(msgspec.Struct):
    version: int


def this_platform() -> str:
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} CPUs"
    return f"{machine}, Python {platform.python_version()}"


def load(path: Path, kind: type[Stored], version: int) -> Stored:
    what = kind.__name__.lower()
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"it is larger than {_MOST_BYTES // 2**20} MiB")
        text = path.read_text("utf-8-sig")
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
    """The file has its old content or the new, never a part."""
    prepare_folder(path.parent)
    partial = path.parent / f".{path.name}.{secrets.token_hex(4)}"
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise CommandError(f"cannot write {path}: {error.strerror}") from error
    finally:
        partial.unlink(missing_ok=True)
