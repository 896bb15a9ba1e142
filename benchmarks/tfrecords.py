"""Encodes a TFRecord record, so that writing the input needs no TensorFlow."""

import struct

import numpy as np


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)


def _field(number: int, payload: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(payload)) + payload


def _feature(values: np.ndarray) -> bytes:
    if values.dtype == np.float32:
        return _field(2, _field(1, values.tobytes()))
    return _field(3, _field(1, b"".join(map(_varint, values.tolist()))))


def _crc_table() -> list[int]:
    table = np.arange(256)
    for _ in range(8):
        table = table >> 1 ^ (table & 1) * 0x82F63B78
    return table.tolist()


_CRC_TABLE = _crc_table()


def _with_crc(data: bytes) -> bytes:
    state = 2**32 - 1
    for byte in data:
        state = _CRC_TABLE[state & 255 ^ byte] ^ state >> 8
    crc = state ^ 2**32 - 1
    return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)


def record(features: dict[str, np.ndarray]) -> bytes:
    """An Example of float32 and non-negative integer features, framed."""
    entries = (_field(1, name.encode()) + _field(2, _feature(features[name])) for name in features)
    example = _field(1, b"".join(_field(1, entry) for entry in entries))
    return _with_crc(struct.pack("<Q", len(example))) + _with_crc(example)
