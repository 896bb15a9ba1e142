"""Draws warm rates as bars, a panel for each workload."""

from html import escape

from results import Measured, Results
from workloads import WORKLOADS

COLUMNS, PANEL_WIDTH, LABEL_WIDTH, BAR_WIDTH, LINE = 2, 440, 175, 185, 18
# Mid-tones, which can be read on white and on black: an image cannot see its page's theme.
INK = "#7b8491"
FILLS = {"peer": "#8c96a3", "hand-tuned": "#d18b1f", "feedline": "#2f81f7"}
LEGEND = {"feedline": "feedline", "peer": "Peer, at its best", "hand-tuned": "Hand-tuned form"}


def _text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 11}" {style}>{escape(words)}</text>'


def _bar(x: float, y: float, width: float, role: str) -> str:
    fill = FILLS[role.partition(",")[0]]
    return f'<rect x="{x}" y="{y}" width="{max(width, 1):.1f}" height="13" fill="{fill}"/>'


def _bars(field: list[Measured]) -> dict[str, Measured]:
    """Fastest first, with each peer once."""
    bars: dict[str, Measured] = {}
    for each in sorted(field, key=lambda each: -each.rate):
        if each.role != "bare":
            bars.setdefault(each.label.split(",")[0] if each.role == "peer" else each.label, each)
    return bars


def _panel(left: int, top: int, title: str, bars: dict[str, Measured]) -> list[str]:
    most, start = max(each.rate for each in bars.values()), left + LABEL_WIDTH
    shapes = [_text(left, top, title, 'font-size="14" font-weight="bold"')]
    for line, (label, each) in enumerate(bars.items(), 1):
        y, width = top + 4 + line * LINE, BAR_WIDTH * each.rate / most
        shapes.append(_text(start - 6, y, label, 'text-anchor="end"'))
        shapes.append(_bar(start, y, width, each.role))
        shapes.append(_text(start + width + 5, y, f"{each.rate:,.0f}"))
    return shapes


def svg(results: Results) -> str:
    panels = [(WORKLOADS[name].short_title, _bars(field)) for name, field in results.items()]
    shapes, top = [_text(4, 4, "Warm rows/s; each panel has its own scale")], 2 * LINE
    for at, (role, words) in enumerate(LEGEND.items()):
        x = PANEL_WIDTH + at * 135
        shapes += [_bar(x, 4, 13, role), _text(x + 18, 4, words)]
    for first in range(0, len(panels), COLUMNS):
        row = panels[first : first + COLUMNS]
        for column, panel in enumerate(row):
            shapes += _panel(4 + column * PANEL_WIDTH, top, *panel)
        top += LINE * (2 + max(len(bars) for _, bars in row))
    size = f'width="{COLUMNS * PANEL_WIDTH}" viewBox="0 0 {COLUMNS * PANEL_WIDTH} {top}"'
    style = f'font-family="Helvetica, Arial, sans-serif" font-size="12" fill="{INK}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
    return "\n".join([opening, *shapes, "</svg>\n"])
