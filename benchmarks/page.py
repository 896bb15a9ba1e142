"""Puts measured tables into a page of the documentation.

A page marks each place with the lines `<!-- begin NAME -->` and `<!-- end NAME -->`. A script calls
`publish`, or has its output piped here: `python script.py | python benchmarks/page.py NAME`.
"""

import argparse
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

PERFORMANCE = Path(__file__).resolve().parents[1] / "docs" / "performance.md"


def table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> str:
    """Markdown. The columns after the first `text_columns` are aligned right."""
    rule = ["---" if at < text_columns else "--:" for at in range(len(header))]
    head, *body = (f"| {' | '.join(map(str, row))} |" for row in (header, *rows))
    return "\n".join([head, f"|{'|'.join(rule)}|", *body, ""])


def publish(name: str, markdown: str, page: Path = PERFORMANCE) -> None:
    """Replace what stands between the markers of that name."""
    before, begin, rest = page.read_text().partition(f"<!-- begin {name} -->")
    _, end, after = rest.partition(f"<!-- end {name} -->")
    if not end:
        raise SystemExit(f"{page} lacks <!-- begin {name} --> and <!-- end {name} -->")
    if not markdown.strip():
        raise SystemExit(f"there is nothing to publish as {name}")
    page.write_text(f"{before}{begin}\n\n{markdown.strip()}\n\n{end}{after}")


def add_publish_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--publish", action="store_true", help="also write docs/performance.md")


def show(name: str, markdown: str, publishing: bool) -> None:
    print(markdown)
    if publishing:
        publish(name, markdown)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--page", type=Path, default=PERFORMANCE)
    options = parser.parse_args()
    publish(options.name, sys.stdin.read(), options.page)


if __name__ == "__main__":
    main()
