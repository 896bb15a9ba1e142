"""The tables that `feedline-cache` prints, in the layout that scripts for MindSpore's parse."""

from collections.abc import Sequence
from typing import Any

_COLUMNS = ("Session", "Cache Id", "Mem cached", "Disk cached", "Avg cache size", "Numa hit")
_FIELDS = ("id", "num_mem_cached", "num_disk_cached", "avg_cache_sz")
_SETTINGS = {
    "hostname": "hostname",
    "port": "port",
    "number of workers": "workers",
    "log level": "loglevel",
    "spill dir": "spilldir",
}
_NO_SESSIONS = "No active sessions."


def _table(rows: Sequence[Sequence[object]]) -> list[str]:
    widths = [max(len(str(cell)) for cell in column) + 2 for column in zip(*rows, strict=True)]
    return [
        "".join(str(cell).rjust(width) for cell, width in zip(row, widths, strict=True))
        for row in rows
    ]


def session_list(port: int, sessions: list[dict[str, Any]]) -> str:
    if not sessions:
        return _NO_SESSIONS
    rows: list[list[object]] = [[*_COLUMNS, "Name"]]
    for session in sessions:
        for cache in session["caches"] or [{}]:
            cells = [session["id"], *map(cache.get, _FIELDS), None, session["name"]]
            rows.append([cell or "n/a" for cell in cells])
    if not any(session["name"] for session in sessions):
        rows = [row[:-1] for row in rows]
    return "\n".join([f"Sessions of the server on port {port}", "", *_table(rows)])


def server_info(info: dict[str, Any]) -> str:
    settings = _table([(label, info[key]) for label, key in _SETTINGS.items()])
    sessions = ["Active sessions:", *map(str, info["sessions"])]
    return "\n".join(
        ["Cache server settings:", *settings, *(sessions if info["sessions"] else [_NO_SESSIONS])]
    )
