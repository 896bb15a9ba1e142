"""The names of files and classes, which Windows, macOS and Linux each spell in their own way."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence

from feedline import storage
from feedline.errors import DataError


def composed(name: str) -> str:
    """macOS often stores an accent apart from its letter, and the two forms look alike."""
    return unicodedata.normalize("NFC", name)


def _spellings(name: str) -> list[str]:
    slashed = name.replace("\\", "/")
    forms = [name, slashed, composed(slashed), unicodedata.normalize("NFD", slashed)]
    return list(dict.fromkeys(forms))


def as_stored(folder: str, names: Sequence[str], ending: str = "") -> list[str]:
    """Each listed name or, if only that exists, its form with slashes or other accents."""
    odd = (_spellings(name) for name in names if not name.isascii() or "\\" in name)
    tried = [(forms[0], form) for forms in odd if forms[1:] for form in forms]
    files = storage.stats(storage.join(folder, form + ending) for _, form in tried)
    found = dict(reversed([pair for pair, file in zip(tried, files, strict=True) if file]))
    return [found.get(name, name) + ending for name in names]


def number_classes(names: Iterable[str], training: Iterable[str] = ()) -> dict[str, int]:
    """Labels for `names`. Classes met in `training` keep the labels that they have there."""
    # The order of code points is that of UTF-8 bytes.
    wanted, first = set(names), set(training)
    ordered = sorted(first) + sorted(wanted - first)
    while ordered and ordered[-1] not in wanted:
        ordered.pop()
    return {name: label for label, name in enumerate(ordered)}


def check_letter_case(classes: Mapping[str, int], present: Collection[str]) -> None:
    """Refuse to leave out a class that `class_indexing` seems to mean."""
    unused = {name.casefold(): name for name in classes if name not in present}
    for name in sorted(present):
        if name not in classes and (meant := unused.get(name.casefold())):
            raise DataError(f"class_indexing has {meant!r}, but the class is spelled {name!r}")
