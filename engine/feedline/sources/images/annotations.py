"""Reading the text, JSON and XML files that describe images, with errors that name the place."""

from contextlib import suppress
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError, TreeBuilder, fromstring
from xml.parsers import expat

import msgspec

from feedline import storage
from feedline.errors import DataError

T = TypeVar("T")
MOST_XML_DEPTH = 1000


def read_text(path: str) -> str:
    try:
        return storage.read(path).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise DataError(f"{path} is not UTF-8 text ({error}); save it as UTF-8") from None


def read_lines(path: str) -> list[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    # Unlike `splitlines`, this leaves alone the Unicode separators that a JSON string may hold.
    lines = read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    return [(number, line) for number, line in enumerate(map(str.strip, lines), 1) if line]


def parse_json(text: Any, kind: type[T], where: str) -> T:
    """Check `text` against a type. Keys that the type lacks are passed over, at little cost."""
    try:
        # Converters from other formats often write numbers as strings.
        return msgspec.json.decode(text, type=kind, strict=False)
    except msgspec.DecodeError as error:
        raise DataError(f"{where}: {error}") from None
    except RecursionError:
        raise DataError(f"{where}: the JSON is nested too deeply") from None


def parse_xml(data: bytes, path: str) -> Element:
    """The root element. ElementTree's own parser cannot refuse entities."""
    # Counting the depth is slow, and most files have too few tags to need it.
    few_tags = data.count(b"<") <= MOST_XML_DEPTH
    # That parser is quicker, and reads alike what has no declarations, namespaces or UTF-16.
    if few_tags and not (b"<!" in data or b"xmlns" in data or b"\0" in data):
        with suppress(ParseError, ValueError, LookupError):
            return fromstring(data)
    builder = TreeBuilder() if few_tags else _ShallowBuilder()
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = _refuse_entity
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, ValueError, LookupError) as error:
        raise DataError(f"{path}: cannot read the XML: {error}") from None
    return builder.close()


def _refuse_entity(name: str, *details: object) -> None:
    raise ValueError(f"entities are not read; write out the text of {name!r} instead")


class _ShallowBuilder(TreeBuilder):
    _depth = 0

    def start(self, tag: Any, attributes: Any, /) -> Element:
        self._depth += 1
        if self._depth > MOST_XML_DEPTH:
            raise ValueError(f"elements are nested more than {MOST_XML_DEPTH} deep")
        return super().start(tag, attributes)

    def end(self, tag: str, /) -> Element:
        self._depth -= 1
        return super().end(tag)
