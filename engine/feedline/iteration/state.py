"""The saved position of an iterator."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, get_type_hints

import xxhash

from feedline.errors import StateError

VERSION = 1


def digest(identity: Any) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(identity, sort_keys=True).encode())


@dataclass(frozen=True)
class State:
    """Orders and draws follow from the seed, so a position is all that there is to save."""

    pipeline: str
    seed: int
    seeded: bool
    epoch: int
    row: int

    def to_dict(self) -> dict[str, Any]:
        return {"version": VERSION, **asdict(self)}

    @classmethod
    def from_dict(cls, saved: object) -> State:
        if not isinstance(saved, Mapping) or "version" not in saved:
            raise StateError(f"state must be a dict from state_dict(), not {saved!r:.80}")
        if saved["version"] != VERSION:
            raise StateError(
                f"state has version {saved['version']!r}, and this feedline reads version "
                f"{VERSION}; upgrade feedline"
            )
        fields = get_type_hints(cls)
        for name, kind in fields.items():
            value = saved.get(name)
            if type(value) is not kind or (type(value) is int and not 0 <= value < 2**63):
                raise StateError(f"state is damaged: {name!r} is {value!r:.80}")
        return cls(**{name: saved[name] for name in fields})
