"""The folder that `--report` fills."""

from pathlib import Path

from . import stored
from .junit import junit_xml
from .model import VERSION, Report
from .page import html_page


def write_reports(folder: Path, report: Report) -> Path:
    """Returns the page's path."""
    stored.write(folder / "report.json", stored.to_json(report))
    stored.write(folder / "junit.xml", junit_xml(report))
    stored.write(page := folder / "report.html", html_page([(folder.name, report)]))
    return page


def read_report(path: Path) -> Report:
    """`path` is the folder, or its JSON file."""
    return stored.load(path / "report.json" if path.is_dir() else path, Report, VERSION)
