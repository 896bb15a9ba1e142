"""The parser against the protobuf library, on messages that no ordinary writer would make."""

import random
import struct

import numpy as np
import pytest
from engine_support import assert_same_rows, rows_of
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st
from tfrecord_support import Example, UnpackedExample, example, write_records

import feedline as ds
from feedline.errors import DataError

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=60)
VALUES = {
    "bytes_list": st.binary(max_size=150),
    "float_list": st.floats(width=32),
    "int64_list": st.integers(0, 63).flatmap(lambda bits: st.integers(-(2**bits), 2**bits - 1)),
}
NAMES = ["a", "ab", "a name that is longer than a word", "é" * 70]


def varint(value):
    return bytes([value & 0x7F | 0x80]) + varint(value >> 7) if value > 0x7F else bytes([value])


def sized(number, body):
    return varint(number << 3 | 2) + varint(len(body)) + body


def as_array(feature):
    kind = feature.WhichOneof("kind") or "int64_list"
    values = list(getattr(feature, kind).value)
    if kind == "bytes_list":
        width = max(map(len, values), default=0)
        return np.frombuffer(b"".join(value.ljust(width) for value in values), np.uint8)
    return np.array(values, np.float32 if kind == "float_list" else np.int64)


def by_protobuf(payload):
    features = Example.FromString(payload).features.feature
    return {name: as_array(features[name]) for name in sorted(features)}


def read(folder, payloads):
    return rows_of(ds.TFRecordDataset(write_records(folder / "a", payloads), shuffle=False))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("records")


rows_of_all_kinds = st.lists(
    st.fixed_dictionaries(
        {name: st.lists(values, min_size=1, max_size=40) for name, values in VALUES.items()}
    ),
    min_size=1,
    max_size=4,
)


@seeded
@given(rows_of_all_kinds, st.sampled_from([Example, UnpackedExample]))
def test_what_the_library_writes_is_read_back(folder, rows, kind):
    payloads = [example(row, kind) for row in rows]
    assert_same_rows(read(folder, payloads), list(map(by_protobuf, payloads)))


def unknown_field(draw):
    tag = draw.choice([4, 15, 16, 2**29 - 1]) << 3
    return draw.choice(
        [
            varint(tag) + varint(draw.getrandbits(64)),
            varint(tag | 1) + draw.randbytes(8),
            sized(tag >> 3, draw.randbytes(draw.randrange(200))),
            varint(tag | 3) + sized(1, b"within a group") + varint(tag | 4),
            varint(tag | 5) + draw.randbytes(4),
            # A known number with a wire type that it never has.
            varint(1 << 3 | 1) + draw.randbytes(8),
        ]
    )


def mixed(draw, make, least=0):
    """A few known fields among some unknown ones."""
    fields = [make(draw) for _ in range(draw.randint(least, 3))]
    fields += [unknown_field(draw) for _ in range(draw.randrange(2))]
    draw.shuffle(fields)
    return b"".join(fields)


def some_bytes(draw):
    return sized(1, draw.randbytes(draw.randrange(5)))


def some_floats(draw):
    values = [struct.pack("<f", draw.random()) for _ in range(draw.randrange(40))]
    return draw.choice([sized(1, b"".join(values)), b"".join(b"\x0d" + each for each in values)])


def some_integers(draw):
    values = [varint(draw.getrandbits(draw.choice([7, 21, 56, 63, 64]))) for _ in range(70)]
    values = values[: draw.randrange(70)]
    return draw.choice([sized(1, b"".join(values)), b"".join(b"\x08" + each for each in values)])


def some_list(draw):
    number, make = draw.choice([*enumerate([some_bytes, some_floats, some_integers], 1)])
    return sized(number, mixed(draw, make))


def some_entry(draw):
    parts = [sized(1, draw.choice(NAMES).encode()) for _ in range(draw.randint(1, 2))]
    parts += [sized(2, mixed(draw, some_list, 1)) for _ in range(draw.randint(1, 2))]
    draw.shuffle(parts)
    return sized(1, b"".join(parts))


def some_example(draw):
    """Repeated keys, values and lists, packed and unpacked runs, and unknown fields."""
    return mixed(draw, lambda draw: sized(1, mixed(draw, some_entry, 1)), 1)


def test_unusual_encodings_mean_what_they_mean_to_the_library(folder):
    for seed in range(300):
        payload = some_example(random.Random(seed))
        assert_same_rows(read(folder, [payload]), [by_protobuf(payload)])


def mutated(draw, payload):
    changed = bytearray(payload)
    for _ in range(draw.randint(1, 3)):
        at = draw.randrange(len(changed))
        byte = draw.choice([0, 0x7F, 0x80, 0xFF, draw.randrange(256)])
        changed[at : at + draw.choice([0, 1, 1, 1, 1, 9])] = [byte] * draw.choice([1, 1, 1, 1, 11])
    return bytes(changed)


def test_mutated_messages_are_refused_or_read_as_the_library_reads_them(folder):
    outcomes = {"refused": 0, "agreed": 0}
    for seed in range(600):
        draw = random.Random(seed)
        payload = mutated(draw, some_example(draw))
        try:
            expected = by_protobuf(payload)
        except DecodeError:
            expected = None
        try:
            (row,) = read(folder, [payload])
        except DataError as error:
            assert expected is None or "Example" not in str(error)  # noqa: PT017
            outcomes["refused"] += 1
            continue
        # The library also checks lists that are replaced, and sets aside entries with odd fields.
        if expected and list(expected) == list(row):
            assert_same_rows([row], [expected])
            outcomes["agreed"] += 1
    assert min(outcomes.values()) > 50


@pytest.mark.parametrize(
    "values",
    [
        sized(3, sized(1, b"\x80")),
        sized(3, sized(1, b"\x80" * 10 + b"\x01")),
        sized(3, b"\x08" + b"\x80" * 10 + b"\x01"),
        sized(2, sized(1, b"12345")),
        sized(1, b"\x0a" + varint(2**64 - 1)),
        sized(1, b"\x0a" + varint(2**63 - 1)),
        sized(1, b"\x23" * 200),
        sized(1, b"\x24"),
        sized(1, b"\x02\x00"),
        sized(1, b"\x0f"),
    ],
)
def test_malformed_lists_are_refused(folder, values):
    payload = sized(1, sized(1, sized(1, b"a") + sized(2, values)))
    with pytest.raises(DecodeError):
        Example.FromString(payload)
    with pytest.raises(DataError, match="not a valid Example"):
        read(folder, [payload])
