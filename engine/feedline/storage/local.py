"""Local paths and glob patterns, read as the operating system and the user mean them."""

import glob
import os
from collections.abc import Iterator
from pathlib import Path


def absolute(path: str) -> str:
    """Unlike `abspath`, this takes `link/..` to be the parent of the link's target."""
    before, up, after = f"{path}/".rpartition("/../")
    return os.path.abspath(f"{os.path.realpath(before + up)}/{after}" if up else path)


def glob_files(pattern: str) -> list[str]:
    """The files and broken links that match. A part that exists as written is no pattern."""
    path = Path(pattern)
    literal = next(filter(os.path.lexists, (path, *path.parents)), Path())
    rest = path.parts[len(literal.parts) :]
    matches = _expand(str(literal), rest) if rest else [pattern]
    return [absolute(match) for match in dict.fromkeys(matches) if not os.path.isdir(match)]


def _expand(folder: str, parts: tuple[str, ...]) -> Iterator[str]:
    if "**" not in parts:
        yield from glob.iglob(os.path.join(glob.escape(folder), *parts))
        return
    at = parts.index("**")
    for top in _expand(folder, parts[:at]):
        for below in _folders_below(top):
            yield from _expand(below, parts[at + 1 :] or ("*",))


def _folders_below(top: str) -> Iterator[str]:
    """Each visible folder once. `glob` would go round and round a link such as `latest -> .`."""
    seen = set()
    for folder, names, _ in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        names[:] = [] if real in seen else sorted(name for name in names if name[0] != ".")
        if real not in seen:
            seen.add(real)
            yield folder
