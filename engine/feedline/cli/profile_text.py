"""A profile's report as a table and a few sentences."""

from collections.abc import Iterator

from rich.console import Console
from rich.padding import Padding

from feedline.inspection.profiling.report import Data
from feedline.inspection.terminal import counted, lines_of, plain, size_text, table_of, time_text

_BAR_CELLS = 20


def print_profile(report: Data, console: Console) -> None:
    table = table_of("Step", "Rows", "Time", "Per row", "CPU", "Share", "", numbers=range(1, 6))
    for step in report["steps"]:
        worst = all(report["bottleneck"][key] == value for key, value in step.items())
        rows, seconds = step["rows"], step["seconds"]
        table.add_row(
            Padding.indent(plain(step["name"]), 2 * step["depth"]),
            f"{rows:,}" if rows else "",
            time_text(seconds),
            time_text(seconds / rows) if rows else "",
            f"{step['cpu_seconds'] / seconds:.0%}" if seconds else "",
            f"{step['share']:.1%}",
            "#" * round(step["share"] * _BAR_CELLS),
            style="bold red" if worst else None,
        )
    console.print(lines_of(console, table), end="\n\n")
    findings = table_of("", "")
    findings.show_header, findings.columns[0].no_wrap = False, True
    for title, text in _findings(report):
        findings.add_row(plain(title, "bold"), plain(text))
    console.print(lines_of(console, findings))


def _findings(report: Data) -> Iterator[tuple[str, str]]:
    rate, worst = report["throughput"], report["bottleneck"]
    batches = f" ({rate['items'] / rate['seconds']:,.1f} batches/s)" * report["batched"]
    workers = counted(rate["workers"], "worker")
    computed = f", with {rate['cache_misses']:,} cache misses" * bool(rate["cache_misses"])
    yield "Throughput", f"{rate['rows_per_second']:,.0f} rows/s{batches} on {workers}{computed}"
    yield "Warm-up", _warm_up(report["warm_up"])
    inside = f", run by {worst['runs_in']}" if worst["runs_in"] else ""
    share = f"{worst['share']:.0%} of the time, on {counted(worst['workers'], 'worker')}"
    yield "Bottleneck", f"{worst['name']}{inside}: {share}. {worst['remedy'] or ''}"
    hits, misses = report["measured"]["cache_hits"], report["measured"]["cache_misses"]
    if hits or misses:
        cold = " If it is not full, `feedline warm` fills it." * bool(misses)
        yield "Cache", f"It served {hits:,} of {hits + misses:,} rows.{cold}"
    for at, text in enumerate(_cache_advice(report["cache"])):
        yield "" if at else "Cache", text
    yield "Trace", report["trace"]


def _warm_up(warm_up: Data) -> str:
    parts = {"first row": warm_up["first_item_seconds"], **warm_up["set_aside_seconds"]}
    if warm_up["cache_fill_seconds"]:
        parts["the epoch that filled the cache"] = warm_up["cache_fill_seconds"]
    listed = ", ".join(f"{name} {time_text(seconds)}" for name, seconds in parts.items())
    return f"Not counted above: {listed}"


def _cache_advice(advice: Data | None) -> Iterator[str]:
    if advice is None:
        return
    best = advice["suggestion"]
    if best is None:
        yield f"None is suggested: {advice['limit']}."
        return
    if best["pays"]:
        how = "End the map there and pass it cache=" if best["splits_map"] else "Pass cache= there"
        yield f"A cache after {best['after']} would {_effect(best)}. {how}."
    else:
        yield f"A cache after {best['after']} would not pay: it saves little work."
    if smaller := advice["smaller"]:
        yield f"One after {smaller['after']} would {_effect(smaller)}."
    if advice["limit"] and not best["covers_bottleneck"]:
        yield f"It can go no later: {advice['limit']}."


def _effect(suggestion: Data) -> str:
    size = f"{size_text(round(suggestion['bytes_per_row']))} a row"
    if suggestion["bytes"] is not None:
        size = f"{size_text(suggestion['bytes'])} ({suggestion['rows']:,} rows, {size})"
    return f"cut the work of later epochs about {suggestion['gain']:,.1f} times, and take {size}"
