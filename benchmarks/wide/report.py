"""Results as Markdown. A result maps each contender to its seconds for an epoch."""

from statistics import geometric_mean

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
    lines = [
        f"| Case | Ratio | feedline, ms an epoch | {' | '.join(PEERS.values())} |",
        "|---|--:|--:|--:|--:|",
    ]
    for name, result in sorted(results.items(), key=lambda pair: ratio(pair[1])):
        peers = _peer_seconds(result)
        times = [result["feedline"], *map(peers.get, PEERS)]
        cells = [f"{each * 1000:.2f}" if each else "" for each in times]
        lines.append(f"| {name} | {ratio(result):.2f} | {' | '.join(cells)} |")
    return "\n".join(lines)
