"""`report.html`: one file that loads nothing else."""

import base64
import hashlib
from collections.abc import Iterable
from importlib.resources import files

import jinja2

from . import charts, matrix
from .model import Report


def html_page(reports: Iterable[tuple[str, Report]]) -> bytes:
    columns = matrix.columns_of(reports)
    style, script = (
        (files(__package__) / f"page.{end}").read_text("utf-8") for end in ("css", "js")
    )
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = templates.get_template("page.html").render(
        columns=columns,
        troubled=[one for one in columns if one.tally().keys() & {"failed", "known failure"}],
        groups=matrix.rows_by_group(columns),
        outcomes=matrix.OUTCOMES,
        rates=charts.rate_charts(columns),
        situations=charts.situations(columns),
        metrics=charts.METRICS,
        style=style,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return page.encode()
