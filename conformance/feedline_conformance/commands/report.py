"""Merge the reports that `--report` wrote into one page, with a column for each engine."""

import argparse
from pathlib import Path

from ..reports import stored
from ..reports.folder import read_report
from ..reports.page import html_page


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folders", nargs="+", type=Path, metavar="DIR", help="a report's folder")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path("report.html"),
        metavar="FILE",
        help="the page to write (default: report.html)",
    )


def execute(arguments: argparse.Namespace) -> int:
    reports = [(str(folder), read_report(folder)) for folder in dict.fromkeys(arguments.folders)]
    stored.write(arguments.output, html_page(reports))
    print(f"Wrote {arguments.output}")
    return 0
