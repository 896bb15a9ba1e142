"""The results as Markdown tables."""

from page import table
from results import Measured, Results, fastest
from workloads import WORKLOADS


def _verdict(met: bool) -> str:
    return "met" if met else "**short**"


def _megabytes(measured: Measured) -> str:
    return f"{measured.peak_bytes / 1e6:,.0f}"


def details(name: str, field: list[Measured]) -> str:
    ours, best = fastest(field, "feedline"), fastest(field, "peer")
    header = ["Contender", "Cold rows/s", "Warm rows/s", "Warm range", "CPU s an epoch", "Peak MB"]
    rows = [
        [
            each.label
            + (f", on 1/{each.part} of the rows" if each.part > 1 else "")
            + (" (fastest peer)" if each is best else ""),
            f"{each.cold_rate:,.0f}",
            f"{each.rate:,.0f}",
            f"{min(each.rates):,.0f} to {max(each.rates):,.0f}" if each.rates[1:] else "one round",
            f"{each.epoch_cpu_seconds:.3f}",
            _megabytes(each),
            f"{ours.rate / each.rate:.2f}" if ours else "",
        ]
        for each in field
    ]
    return f"### {WORKLOADS[name].title}\n\n" + table([*header, "feedline's ratio"], rows)


def targets(results: Results) -> str:
    rows = [
        [
            WORKLOADS[name].short_title + verdict.ours.label.removeprefix("feedline"),
            verdict.rival.label + (" (fastest peer)" if verdict.rival is best else ""),
            f"{verdict.ours.rate:,.0f}",
            f"{verdict.rival.rate:,.0f}",
            verdict.figure,
            verdict.target,
            _verdict(verdict.met),
        ]
        for name, field in results.items()
        for best in [fastest(field, "peer")]
        for target in WORKLOADS[name].targets
        if (verdict := target.judge(field))
    ]
    header = ["Workload", "Rival", "feedline, rows/s", "Rival, rows/s", "Result", "Target", ""]
    return table(header, rows, text_columns=2)


def memory(results: Results) -> str:
    rows = [
        [
            WORKLOADS[name].short_title,
            loader.label,
            _megabytes(ours),
            _megabytes(loader),
            _verdict(ours.peak_bytes <= loader.peak_bytes),
            *(f"{(each.peak_bytes - each.imported_bytes) / 1e6:,.0f}" for each in (ours, loader)),
        ]
        for name, field in results.items()
        if (ours := fastest(field, "feedline")) and (loader := fastest(field, "peer", "DataLoader"))
    ]
    header = ["Workload", "Fastest DataLoader", "feedline, MB", "DataLoader, MB", "No more"]
    above = ["feedline, above its imports", "DataLoader, above its imports"]
    return table(header + above, rows, text_columns=2)
