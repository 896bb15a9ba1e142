"""Any one value as a run of bytes, without pickle: its structure in msgpack, then its arrays."""

import dataclasses
import enum
import functools
import pathlib
import sys
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import msgpack
import numpy as np

from feedline.blocks.column import Array, starts_of
from feedline.blocks.sparse import SparseTensor
from feedline.caching.errors import NotCacheableError
from feedline_cache.client import RowArray

_LENGTH_BYTES = 4
_NUMPY_DTYPES = {
    "bool",
    "uint8",
    "int8",
    "int16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
}
_PLAIN_INFO = (str, bytes, int, float)


class _Kind:
    """Plain integers, since looking up an enum's member costs as much as decoding a small item."""

    TUPLE = 0
    ARRAY = 1
    SCALAR = 2
    TENSOR = 3
    IMAGE = 4
    SPARSE = 5
    INSTANCE = 6


def encode_items(items: Sequence[object]) -> RowArray:
    """One uint8 row for each item."""
    pieces: list[Array] = []
    sizes = np.empty(len(items), np.int64)
    for row, item in enumerate(items):
        encoder = _Encoder()
        tree = encoder.pack(item)
        head = np.frombuffer(len(tree).to_bytes(_LENGTH_BYTES, "little") + tree, np.uint8)
        pieces += head, *encoder.arrays
        sizes[row] = len(head) + encoder.size
    return RowArray(np.concatenate(pieces), starts_of(sizes), sizes[:, None])


def item_bytes(rows: RowArray) -> list[memoryview]:
    data = rows.buffer.data
    return [data[start:] for start in rows.starts.tolist()]


def tensor_bytes(tensor: Any) -> Array:
    """A tensor's values in C order, even of a dtype that NumPy lacks."""
    import torch

    # NumPy makes the copy: PyTorch would wake its thread pool, which costs far more.
    plain = tensor.detach().cpu().as_subclass(torch.Tensor)
    flat: Array = plain.unsqueeze(-1).view(torch.uint8).numpy().ravel()
    return flat


def _find_class(module: str, name: str) -> Any:
    """A class that is loaded already: reading a cache imports nothing."""
    try:
        return functools.reduce(getattr, name.split("."), sys.modules[module])
    except (KeyError, AttributeError):
        raise NotCacheableError(
            f"a cache cannot hold a {name}: the class is not at the top level of a loaded module"
        ) from None


def _class_name(kind: type) -> list[str]:
    _find_class(kind.__module__, kind.__qualname__)
    return [kind.__module__, kind.__qualname__]


class _Encoder:
    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self.size = 0

    def pack(self, value: object) -> bytes:
        packer = msgpack.Packer(
            strict_types=True, default=self._extend, unicode_errors="surrogatepass", buf_size=256
        )
        packed: bytes = packer.pack(value)
        return packed

    def _extend(self, value: object) -> object:
        kind, fields = self._fields(value)
        return msgpack.ExtType(kind, self.pack(fields))

    def _attach(self, data: Array) -> list[int]:
        """Put bytes after the tree, and return where they start and end."""
        self.arrays.append(data)
        self.size += len(data)
        return [self.size - len(data), self.size]

    def _fields(self, value: Any) -> tuple[int, list[Any]]:
        torch, pil = sys.modules.get("torch"), sys.modules.get("PIL.Image")
        if type(value) is tuple:
            return _Kind.TUPLE, list(value)
        if isinstance(value, np.generic) and value.dtype.kind not in "OV":
            return _Kind.SCALAR, [np.asarray(value)]
        if type(value) in (np.ndarray, np.memmap) and value.dtype.kind not in "OV":
            span = self._attach(np.ascontiguousarray(value).reshape(-1).view(np.uint8))
            return _Kind.ARRAY, [value.dtype.str, list(value.shape), *span]
        if torch and isinstance(value, torch.Tensor) and value.is_cpu and not value.is_sparse:
            span = self._attach(tensor_bytes(value))
            dtype = str(value.dtype).removeprefix("torch.")
            subclass = None if type(value) is torch.Tensor else _class_name(type(value))
            return _Kind.TENSOR, [dtype, list(value.shape), *span, subclass, vars(value)]
        if pil and isinstance(value, pil.Image):
            span = self._attach(np.frombuffer(value.tobytes(), np.uint8))
            palette = value.palette and [value.getpalette(None), value.palette.mode]
            info = {key: each for key, each in value.info.items() if _is_plain(each)}
            return _Kind.IMAGE, [value.mode, list(value.size), *span, palette, info]
        if isinstance(value, SparseTensor):
            return _Kind.SPARSE, [value.indices, value.values, value.dense_shape]
        return _Kind.INSTANCE, [_contents(value), *_class_name(type(value))]


def _is_plain(value: object) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else type(value) in _PLAIN_INFO


def _contents(value: Any) -> object:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, pathlib.PurePath):
        return str(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return list(value)
    if type(value) is OrderedDict:
        return dict(value)
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return fields | getattr(value, "__dict__", {})
    raise NotCacheableError(
        f"a cache cannot hold {type(value).__name__} values ({value!r:.60}). Return numbers, "
        "strings, arrays, CPU tensors or PIL images, alone or in tuples, lists, dicts or "
        "dataclasses"
    )


def _instance(contents: Any, module: str, name: str) -> object:
    kind = _find_class(module, name)
    if issubclass(kind, enum.Enum | pathlib.PurePath) or kind is OrderedDict:
        return kind(contents)
    if issubclass(kind, tuple):
        return tuple.__new__(kind, contents)
    if not hasattr(kind, "__dataclass_fields__"):
        raise NotCacheableError(f"a cached {name} cannot be rebuilt: it is no longer a dataclass")
    made = object.__new__(kind)
    for field, value in contents.items():
        object.__setattr__(made, field, value)
    return made


def _tensor(data: memoryview, dtype: str, shape: list[int], subclass: Any, state: Any) -> object:
    import torch

    if dtype in _NUMPY_DTYPES:
        tensor = torch.from_numpy(np.ndarray(shape, dtype, data).copy())
    else:
        tensor = torch.empty(shape, dtype=getattr(torch, dtype), device="cpu")
        tensor.view(-1).view(torch.uint8).numpy()[:] = np.frombuffer(data, np.uint8)
    if subclass:
        tensor = tensor.as_subclass(_find_class(*subclass))
    vars(tensor).update(state)
    return tensor


def _image(data: memoryview, mode: str, size: list[int], palette: Any, info: Any) -> object:
    from PIL import Image

    image = Image.frombytes(mode, (size[0], size[1]), data)
    if palette:
        image.putpalette(*palette)
    image.info = info
    return image


def decode_item(row: memoryview) -> Any:
    """An item again, in memory of its own."""
    end = _LENGTH_BYTES + int.from_bytes(row[:_LENGTH_BYTES], "little")
    return _Decoder(row[end:]).unpack(row[_LENGTH_BYTES:end])


class _Decoder:
    def __init__(self, arrays: memoryview) -> None:
        self._arrays = arrays

    def unpack(self, tree: bytes | memoryview) -> Any:
        return msgpack.unpackb(
            tree, ext_hook=self._build, strict_map_key=False, unicode_errors="surrogatepass"
        )

    def _build(self, kind: int, packed: bytes) -> object:
        fields = self.unpack(packed)
        match kind:
            case _Kind.TUPLE:
                return tuple(fields)
            case _Kind.SCALAR:
                return fields[0][()]
            case _Kind.SPARSE:
                return SparseTensor(*fields)
            case _Kind.INSTANCE:
                return _instance(*fields)
        form, shape, start, stop, *details = fields
        data = self._arrays[start:stop]
        if kind == _Kind.ARRAY:
            return np.ndarray(shape, form, data).copy()
        return (_tensor if kind == _Kind.TENSOR else _image)(data, form, shape, *details)
