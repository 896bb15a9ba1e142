"""Reading and writing the files that users keep: goldens, lists, reports and baselines."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO


def read_text(path: Path, most_mib: int) -> str:
    """Raises `ValueError` for a file that is too large, or not UTF-8."""
    with path.open("rb") as file:
        content = file.read((most_mib << 20) + 1)  # a pipe does not tell its size
    if len(content) > most_mib << 20:
        raise ValueError(f"it may have at most {most_mib} MiB")
    try:
        return content.decode("utf-8-sig")
    except UnicodeError as error:
        raise ValueError(f"save it as UTF-8 ({error})") from error


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The file has its old content or the new, never a part. A link to it stays a link."""
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
