"""Checks the arguments that name input files, and expands their patterns."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any

from feedline import arguments
from feedline.errors import DataError
from feedline.storage.local import absolute, glob_files
from feedline.storage.looking import listing, stats
from feedline.storage.stores import store_of
from feedline.storage.urls import can_list, checked_url, is_url

_WILDCARD = re.compile(r"[*?\[]")


def sorted_bytewise(names: Iterable[str]) -> list[str]:
    listed = list(names)
    # Encoding costs more than sorting, and cannot change the order of ASCII.
    return sorted(listed, key=None if "".join(listed).isascii() else os.fsencode)


def _as_given(name: str, value: object) -> str:
    if not isinstance(value, str | os.PathLike):
        raise arguments.wrong_type(name, "a path", value)
    text = os.fsdecode(value).removeprefix("file://")
    return checked_url(name, text) if is_url(text) else os.path.expanduser(text)


def locate(name: str, value: object) -> str:
    """A URL, or an absolute path so that a later change of directory cannot change what is read."""
    text = _as_given(name, value)
    if not is_url(text):
        return absolute(text)
    return text if text.endswith("://") else text.rstrip("/")


@contextmanager
def _reaching(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"{name}: cannot read {error.filename}: {error.strerror}") from error


def kind(name: str, path: str) -> str | None:
    """Either "file" or "directory", or None if nothing is there."""
    if not is_url(path):
        return "file" if os.path.isfile(path) else "directory" if os.path.isdir(path) else None
    with _reaching(name):
        try:
            return "file" if store_of(path).stat(path).result() else "directory"
        except FileNotFoundError:
            return None


def _existing(name: str, value: object, wanted: str) -> str:
    if kind(name, path := locate(name, value)) != wanted:
        raise ValueError(f"{name} {path} does not exist or is not a {wanted}")
    return path


def directory(name: str, value: object) -> str:
    path = locate(name, value)
    return _existing(name, path, "directory") if can_list(path) else path


def file(name: str, value: object) -> str:
    return _existing(name, value, "file")


def match(name: str, patterns: object) -> list[str]:
    """The sorted files that some paths or glob patterns name; one named twice is kept twice."""
    listed: Sequence[Any] = patterns if isinstance(patterns, list | tuple) else [patterns]
    if not listed:
        raise ValueError(f"{name} must not be empty")
    given = [_as_given(name, pattern) for pattern in listed]
    found, unmatched = [], []
    with _reaching(name):
        objects = {each.path for each in stats(filter(is_url, given)) if each}
        for pattern in given:
            if is_url(pattern):
                matches = [pattern] if pattern in objects else _glob_objects(pattern)
            else:
                matches = glob_files(pattern)
                if broken := next((path for path in matches if not os.path.exists(path)), None):
                    raise DataError(f"{name}: {broken} is a link that leads nowhere")
                matches = list(filter(os.path.isfile, matches))
            found += matches
            unmatched += [] if matches else [pattern]
    if unmatched:
        raise ValueError(f"{name}: {unmatched} did not match any files")
    return sorted_bytewise(found)


def _glob_objects(pattern: str) -> list[str]:
    if not (wildcard := _WILDCARD.search(pattern)):
        return []
    start = pattern.rindex("/", 0, wildcard.start()) + 1
    parts = pattern[start:].split("/")
    files = listing(pattern[:start], deep=len(parts) > 1 or parts == ["**"])
    return [each.path for each in files if _fits(each.path[start:].split("/"), parts)]


def _fits(names: Sequence[str], parts: Sequence[str]) -> bool:
    """As `glob` has it, which unlike fsspec's lets no wildcard stand for a leading dot."""
    if not names or not parts:
        return not names and not parts
    hidden = names[0].startswith(".") and not parts[0].startswith(".")
    if parts[0] == "**":
        rest = parts[1:] or ["*"]
        return _fits(names, rest) or (not hidden and _fits(names[1:], parts))
    return not hidden and fnmatchcase(names[0], parts[0]) and _fits(names[1:], parts[1:])
