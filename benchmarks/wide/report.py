"""Results as Markdown. A case's result maps each contender to its seconds for an epoch."""

from collections import defaultdict
from statistics import geometric_mean

from ..page import table
from .case import SIZES

Results = dict[str, dict[str, float]]
PEERS = {"mindspore": "MindSpore", "torchvision": "torchvision"}


def _peer_seconds(result: dict[str, float]) -> dict[str, float]:
    """Each peer at its best setting."""
    settings = {peer: [s for name, s in result.items() if name.startswith(peer)] for peer in PEERS}
    return {peer: min(seconds) for peer, seconds in settings.items() if seconds}


def ratio(result: dict[str, float]) -> float:
    """How many times as fast as its fastest peer feedline is."""
    return min(_peer_seconds(result).values()) / result["feedline"]


def verdict(results: Results) -> str:
    ratios = list(map(ratio, results.values()))
    return (
        f"Over {len(ratios)} cases, the geometric mean is **{geometric_mean(ratios):.1f}** times "
        f"the fastest peer. feedline is slower in {sum(each < 1 for each in ratios)}."
    )


def by_case(results: Results) -> str:
    def line(name: str) -> list[str]:
        times = [results[name]["feedline"], *map(_peer_seconds(results[name]).get, PEERS)]
        milliseconds = [f"{each * 1000:.2f}" if each else "" for each in times]
        return [name, f"{ratio(results[name]):.2f}", *milliseconds]

    names = sorted(results, key=lambda name: ratio(results[name]))
    return table(["Case", "Ratio", "feedline, ms an epoch", *PEERS.values()], map(line, names))


def _cell(result: dict[str, float] | None) -> str:
    if not result:
        return ""
    peers, value = _peer_seconds(result), ratio(result)
    figure = f"**{value:.2f}**" if value < 1 else f"{value:.{int(value < 10)}f}"
    return figure + "†" * (min(peers, key=peers.__getitem__) == "torchvision")


def by_feature(results: Results) -> str:
    """A line for each feature, from the worst mean up."""
    features: dict[str, Results] = defaultdict(dict)
    for name, result in results.items():
        feature, _, column = name.partition("/")
        features[feature][column] = result
    means = {name: geometric_mean(map(ratio, own.values())) for name, own in features.items()}
    columns = [f"{size.name}/{mode}" for mode in ("batched", "rows") for size in SIZES]
    lines = [
        [name, f"{means[name]:.1f}", *(_cell(features[name].get(column)) for column in columns)]
        for name in sorted(means, key=means.__getitem__)
    ]
    titles = [column.replace("/", ", ").capitalize() for column in columns]
    return table(["Feature", "Mean", *titles], lines)
