"""What the readers of all image formats share."""

from abc import abstractmethod
from collections.abc import Sequence

from feedline import arguments
from feedline.errors import DataError
from feedline.plan.readers import IndexedReader, Table
from feedline.runtime.run import Run
from feedline.sources.files import Decrypt, Loaded
from feedline.sources.images.names import composed

FILENAME_COLUMN = "_meta-filename"


class ImageReader(IndexedReader):
    def __init__(self, name: str, columns: Sequence[str], extra_metadata: bool = False) -> None:
        self.name = name
        self.extra_metadata = arguments.flag("extra_metadata", extra_metadata)
        self._columns = (*columns, FILENAME_COLUMN) if extra_metadata else tuple(columns)
        self._loaded: Loaded[Table] = Loaded()

    def column_names(self, run: Run) -> tuple[str, ...]:
        return self._columns

    def open(self, run: Run) -> Table:
        try:
            return self._table()
        except OSError as error:
            reason = f"cannot read {error.filename}: {error.strerror}"
            raise DataError(f"{self.name}: {reason}") from error
        except DataError as error:
            raise DataError(f"{self.name}: {error}") from error.__cause__

    @abstractmethod
    def _table(self) -> Table:
        """The rows as the files now stand."""


def check_decrypt(decrypt: Decrypt | None) -> Decrypt | None:
    return None if decrypt is None else arguments.function("decrypt", decrypt)


def columns_to_decode(decode: bool, names: Sequence[str] = ("image",)) -> Sequence[str]:
    return names if arguments.flag("decode", decode) else ()


def check_extensions(extensions: Sequence[str] | None) -> tuple[str, ...] | None:
    """Lower-case endings, each with its dot."""
    if extensions is None:
        return None
    if not isinstance(extensions, list | tuple):
        raise arguments.wrong_type("extensions", "a list such as ['.jpg']", extensions)
    endings = (arguments.instance("each of extensions", each, str) for each in extensions)
    return tuple("." + ending.lower().lstrip(".") for ending in endings) or None


def check_class_indexing(
    class_indexing: dict[str, int] | None, lowest: int = -(2**31)
) -> dict[str, int] | None:
    if class_indexing is None:
        return None
    return {
        composed(arguments.instance("a key of class_indexing", name, str)): arguments.integer(
            f"class_indexing[{name!r}]", label, lowest, 2**31 - 1
        )
        for name, label in arguments.instance("class_indexing", class_indexing, dict).items()
    } or None
