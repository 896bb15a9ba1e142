"""Rewrites the tables and the chart of docs/performance.md from compare.py's results."""

import argparse
from pathlib import Path

import chart
import page
import results
import tables
from workloads import HEADLINE, WORKLOADS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=results.FILE)
    parser.add_argument("--page", type=Path, default=page.PERFORMANCE)
    options = parser.parse_args()
    if not (stored := results.load(options.results)):
        print(f"{options.results} holds no results, so the page stays as it is")
        return
    measured = {name: stored[name] for name in WORKLOADS if name in stored}
    headline = {name: field for name, field in measured.items() if name in HEADLINE}
    details = [tables.details(name, field) for name, field in measured.items()]
    page.publish("targets", tables.targets(headline), options.page)
    page.publish("memory", tables.memory(headline), options.page)
    page.publish("workloads", "\n".join(details), options.page)
    options.page.with_suffix(".svg").write_text(chart.svg(headline))


if __name__ == "__main__":
    main()
