"""Feeds arbitrary bytes to the cache's readers. Each must refuse them or stay within bounds."""

import contextlib

import numpy as np

from feedline_cache import CacheError, protocol
from feedline_cache.client import RowArray, TableSpec, wire
from feedline_cache.client.arrays import GroupView, layout_of, pack
from feedline_cache.server.remote import RemoteTables
from feedline_cache.store.memory import Budget
from feedline_cache.store.sessions import Store

ROWS = np.arange(3)
ARRAYS = {
    "0 numbers": RowArray.stacked(np.arange(12, dtype=np.int16).reshape(3, 2, 2)),
    "1 lengths": RowArray.stacked(np.array([[1, 2], [0, 3], [3, 0]])),
    "1 text": RowArray.stacked(np.frombuffer(b"abcdefghi", np.uint8).reshape(3, 3)),
}
SEGMENT_BYTES = 1024
BUDGET = Budget()


def assert_inside(arrays):
    """In Python's integers, which do not overflow."""
    for buffer, starts, shapes in arrays.values():
        for start, shape in zip(starts.tolist(), shapes.tolist(), strict=True):
            size = np.prod(shape, dtype=object)
            assert min([start, *shape]) >= 0
            assert start + size <= len(buffer)


def read_segment(data):
    """A file of rows, and then its layout."""
    segment = np.frombuffer(data[:SEGMENT_BYTES].ljust(SEGMENT_BYTES, b"\0"), np.uint8)
    with contextlib.suppress(CacheError, IndexError):
        arrays = GroupView(data[SEGMENT_BYTES:], segment).read(ROWS * 7)
        assert_inside(arrays)
        return arrays
    return None


def example_segment():
    segment = bytearray(SEGMENT_BYTES)
    for position, piece in pack(ARRAYS, len(ROWS), 0):
        segment[position : position + len(piece)] = piece
    return bytes(segment) + layout_of(ARRAYS)


def request(name, body=(), /, **arguments):
    head = {"ticket": 0, "session": "s", "hits": 0, "name": name, "arguments": arguments}
    return next(wire.messages(head, body))


def example_requests():
    body = []
    layout, sizes = wire.pack_block(ROWS, ARRAYS, body)
    return [
        request("write", body, layout=layout, sizes=sizes, checked=True),
        request("open", **TableSpec("t", {"a": "b"}, rows=8).request("s", False)),
        request("read", rows=ROWS.tobytes()),
        request("holds", rows=ROWS.tobytes()),
        request("file_ends", start=0),
        request("count", misses=1),
        request("call", name="claim", arguments={"rows": ROWS.tobytes()}),
        request("call", name="stat", arguments={}),
    ]


WRITE, OPEN, *_ = example_requests()


def serve_request(data):
    """Give a server the message as an opening and as a request. Returns what its table holds."""
    store = Store(BUDGET, max_lease=1 << 16)
    tables = RemoteTables(store, bool)
    ticket, _ = tables.begin(OPEN, bool)

    def ask(message):
        parcel = tables.receive(message)
        parcel.head["ticket"] = ticket
        reply = wire.Parcel(b"".join(tables.answer(parcel)), 1 << 30)
        return protocol.value_of(reply.head), reply.body()

    try:
        with contextlib.suppress(CacheError):
            # Spilling would make files in the user's cache folder.
            if not tables.receive(data).head["arguments"].get("spilling"):
                tables.end(tables.begin(data, bool)[0])
        for message in (data, WRITE, data):
            with contextlib.suppress(CacheError):
                ask(message)
        blocks, body = ask(request("read", rows=ROWS.tobytes()))
        found = [body.block(*block)[1] for block in blocks]
        for arrays in found:
            assert_inside(arrays)
        return found
    finally:
        tables.end(ticket)
        for session in list(store.sessions.values()):
            store.destroy_session(session)
