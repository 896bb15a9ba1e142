"""The engine's own parsers, each as a function of any bytes, with sound examples.

A target returns whether the input was read, and raises on anything but a clear refusal.
Run as a script, this gives every target seeded damage, with all bounds checked.
"""

import gzip
import json
import random
import re
import sys
import tempfile
from pathlib import Path

import image_files_support as images
import mindrecord_support as mind
import parser_bounds
import tfrecord_support as tf

import feedline as ds
from feedline.errors import DataError, StateError

ds.config.set_num_parallel_workers(1)
FEATURES = {"ids": [1, -2, 300, 2**40] * 3, "name": [b"cat", "é".encode()], "x": [0.5, 2.0]}
SCHEMAS = [
    [],
    [("ids", "int64", [-1, 2]), ("name", "string", None), ("x", "float16", [2])],
    [("name", "uint8", [-1, 4]), ("ids", "float64", [])],
    [("name", "bytes", []), ("x", "float32", [])],
]
# Short pages leave few of an example's bytes unused.
mind.HEADER_BYTES, mind.PAGE_BYTES = 1200, 640


def rows(make):
    """The rows as lists, or None if they were refused."""
    try:
        return [[value.tolist() for value in row] for row in make()]
    except DataError as error:
        # A step's own exception becomes the text of a DataError.
        if re.search("is out of bounds|MemoryError|Unable to allocate", str(error)):
            raise
        return None
    finally:
        parser_bounds.finish_input()


def _records(path, choice, **options):
    schema = ds.Schema()
    for column in SCHEMAS[choice % len(SCHEMAS)]:
        schema.add_column(*column)
    return ds.TFRecordDataset(path, schema, shuffle=False, **options)


def example(folder, data):
    """The first byte picks a schema. The rest is a message, which gets sound CRCs."""
    path = tf.write_records(folder / "input", [data[1:], FEATURES, data[1:]])
    return rows(lambda: _records(path, sum(data[:1]))) is not None


def frames(folder, data):
    """The first byte picks the options, and whether the lengths' CRCs are mended."""
    choice, content, at = sum(data[:1]), bytearray(data[1:]), 0
    while choice & 1 and at + 12 <= len(content):
        length = int.from_bytes(content[at : at + 8], "little")
        content[at : at + 12] = tf.header(length)
        at += length + 16
    path = images.write(folder / "input", content)
    options = {"on_error": "skip" if choice & 2 else "raise", "shard_equal_rows": True}
    options |= {"compression_type": "GZIP" if choice & 4 else None, "num_shards": 2, "shard_id": 0}
    return rows(lambda: _records(path, 0, **options)) is not None


def mindrecord(folder, data):
    path = images.write(folder / "input", data)
    return rows(lambda: ds.MindDataset(path, shuffle=False)) is not None


def _mindrecords(folder):
    written = [mind.row_of_all_types(number) for number in range(5)]
    for version in ("2.0", "3.0"):
        yield mind.write_mindrecord(folder / "input", mind.ALL_TYPES, written, version).read_bytes()


def pages(folder, data):
    """A MindRecord file's rows, behind a sound header."""
    path = folder / "input"
    header = path.read_bytes()[: mind.HEADER_BYTES]
    return mindrecord(folder, header + data.ljust(3 * mind.PAGE_BYTES, b"\0"))


def _pages(folder):
    yield list(_mindrecords(folder))[-1][mind.HEADER_BYTES :]


def idx(folder, data):
    """Ten bytes of labels, then images."""
    images.write(folder / "train-labels-idx1-ubyte", data[:10])
    images.write(folder / "train-images-idx3-ubyte", data[10:])
    found = rows(lambda: ds.MnistDataset(folder, shuffle=False))
    assert not found or bytes(label for _, label in found) == data[8:10]
    return found is not None


def _idx_files(folder):
    images.write_mnist(folder, "train", 2)
    yield b"".join(path.read_bytes() for path in sorted(folder.iterdir(), reverse=True))


def cifar(folder, data):
    images.write(folder / "train_data_batch.bin", data)
    read = False
    for source, size in ((ds.Cifar10Dataset, 3073), (ds.Cifar100Dataset, 3074)):
        found = rows(lambda source=source: source(folder, shuffle=False))
        assert [row[0][31][31][2] for row in found or ()] == [*data[size - 1 :: size]] * bool(found)
        read |= found is not None
    return read


WORDS = ["?", "a", "café", "早", "ab"]
# Python also counts four separators of ASCII as white space, which Unicode does not.
_TOKEN = re.compile(r"[\S\x1c-\x1f]+")


def text(folder, data):
    """Lines through the tokenizer and a lookup, beside what Python makes of them."""
    path = images.write(folder / "input", data)

    def tokens():
        return ds.TextFileDataset(path, shuffle=False).map(ds.text.WhitespaceTokenizer())

    if (lines := rows(lambda: ds.TextFileDataset(path, shuffle=False))) is None:
        return False
    expected = [_TOKEN.findall(line) or [""] for (line,) in lines]
    ends_in_nul = any(token.endswith("\0") for line in expected for token in line)
    assert rows(tokens) == (None if ends_in_nul else [[line] for line in expected])
    lookup = ds.text.Lookup(ds.text.Vocab.from_list(WORDS), "?")
    ids = [[[WORDS.index(each) if each in WORDS else 0 for each in line]] for line in expected]
    assert rows(lambda: tokens().map(lookup)) == ids
    return True


def csv(folder, data):
    path = images.write(folder / "input", data)
    return rows(lambda: ds.CSVDataset(path, ",", ["", 0, 0.0], shuffle=False)) is not None


def _iterator():
    data = ds.NumpySlicesDataset(list(range(12)), ["n"], shuffle=True)
    return data.repeat(2).batch(4).create_tuple_iterator(num_epochs=2)


def state(folder, data):
    """JSON that replaces some of a sound state's keys."""
    try:
        changes = json.loads(data)
    except (ValueError, RecursionError):
        return False
    iterator = _iterator()
    try:
        saved = iterator.state_dict() | changes if isinstance(changes, dict) else changes
        iterator.load_state_dict(saved)
        batches = [batch.tolist() for (batch,) in iterator]
    except StateError:
        return False
    finally:
        iterator.stop()
    assert len(batches) == (max(6 - saved["row"], 0) if saved["epoch"] < 2 else 0)
    assert all(0 <= value < 12 for batch in batches for value in batch)
    return True


_MESSAGES = [tf.example(FEATURES, kind) for kind in (tf.Example, tf.UnpackedExample)]
_FILE = tf.record(FEATURES) * 3
# Each target, and what gives its examples once it has a folder.
TARGETS = {
    "example": (example, lambda _: [bytes([n]) + m for n in range(4) for m in _MESSAGES]),
    "frames": (
        frames,
        lambda _: [b"\1" + _FILE, b"\3" + _FILE, b"\4" + gzip.compress(_FILE, mtime=0)],
    ),
    "mindrecord": (mindrecord, _mindrecords),
    "pages": (pages, _pages),
    "idx": (idx, _idx_files),
    "cifar": (cifar, lambda _: [random.Random(0).randbytes(size) for size in (3073, 6148)]),
    "text": (text, lambda _: ["a café\u3000早\r\n\n \t\nab\x85 \U0001f600x\xa0".encode()]),
    "csv": (csv, lambda _: [b'sep=,\ns,n,x,\r\n"a,""\nb",1,2.5,\n,,,\n\xc3\xa9,-3,inf,']),
    "state": (state, lambda _: [b'{"version":1,"seed":7,"seeded":true,"epoch":1,"row":3}']),
}


def damaged(data, draw):
    content = bytearray(data)
    used = [at for at, byte in enumerate(data) if byte]
    for at in sorted(draw.sample(used, draw.randint(1, 2)), reverse=True):
        byte = draw.choice([0, 0x7F, 0x80, 0xFF, content[at] ^ 1, draw.choice(data)])
        content[at : at + draw.choice([1, 1, 1, 2])] = bytes([byte]) * draw.choice([1, 1, 1, 0, 8])
    return bytes(content)


if __name__ == "__main__":
    parser_bounds.interpret_kernels()
    parser_bounds.check_windows()
    for name, (target, examples) in TARGETS.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder, draw = Path(scratch), random.Random(name)
            sound = list(examples(folder))
            assert all(target(folder, each) for each in sound), name
            trials = (damaged(draw.choice(sound), draw) for _ in range(int(sys.argv[1])))
            print(name, sum(not target(folder, each) for each in trials))
