"""What was measured, and the JSON file that keeps it."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

FILE = Path(__file__).with_name("results.json")
VERSION = 1


@dataclass
class Measured:
    """One contender on one workload. Each turn has `rows`, `seconds` and `cpu_seconds`."""

    label: str
    role: str
    part: int
    imported_bytes: int
    peak_bytes: int
    cold: dict[str, float]
    warm: list[dict[str, float]]

    @property
    def cold_rate(self) -> float:
        return self.cold["rows"] / self.cold["seconds"]

    @property
    def rates(self) -> list[float]:
        return [turn["rows"] / turn["seconds"] for turn in self.warm]

    @property
    def rate(self) -> float:
        return statistics.median(self.rates)

    @property
    def epoch_cpu_seconds(self) -> float:
        """For a warm epoch over the whole input."""
        a_row = statistics.median(turn["cpu_seconds"] / turn["rows"] for turn in self.warm)
        return a_row * self.cold["rows"] * self.part


Results = dict[str, list[Measured]]


def fastest(field: Iterable[Measured], role: str, label: str = "") -> Measured | None:
    """Of those in the role whose label starts with `label`."""
    fitting = [each for each in field if each.role == role and each.label.startswith(label)]
    return max(fitting, key=lambda each: each.rate, default=None)


def load(path: Path) -> Results:
    if not path.exists():
        return {}
    stored = json.loads(path.read_text())
    if stored["version"] != VERSION:
        raise SystemExit(f"{path} has version {stored['version']}; delete it and measure again")
    return {name: [Measured(**each) for each in own] for name, own in stored["workloads"].items()}


def save(path: Path, name: str, field: list[Measured]) -> None:
    """Replace one workload, and keep the others."""
    merged = {**load(path), name: field}
    stored = {"version": VERSION, "workloads": merged}
    path.write_text(json.dumps(stored, default=asdict, indent=1) + "\n")
