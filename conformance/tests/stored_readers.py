"""Takes any bytes through each stored format's reader, and through all that uses its result.

Only a refusal that names the file may come of it. The property tests and fuzz/ share these.
"""

import io
import zipfile
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from types import SimpleNamespace

from feedline_conformance.benchmarks import baseline
from feedline_conformance.commands import golden as golden_command
from feedline_conformance.errors import CommandError
from feedline_conformance.known_failures import lists
from feedline_conformance.known_failures.hooks import whole_catalog
from feedline_conformance.reports import stored
from feedline_conformance.reports.folder import read_report
from feedline_conformance.reports.page import html_page

STORED = Path(__file__).with_name("stored")
GOLDEN = STORED / "golden-1.npz"
_NEXT, _NAMED = b"\n--next--\n", b"\n--named--\n"


@cache
def catalog():
    return list(whole_catalog())


@contextmanager
def _holding(path, content):
    path.write_bytes(content)
    try:
        yield
    except (CommandError, lists.ListError) as refusal:
        if str(path) not in str(refusal):
            raise


def golden(path, content):
    with _holding(path, content), redirect_stdout(io.StringIO()):
        for action, *files in [("show", path), ("diff", GOLDEN, path), ("diff", path, GOLDEN)]:
            golden_command.execute(SimpleNamespace(action=action, files=files, all=True))


def golden_members(path, content):
    """The archive is made here, since a changed byte in one would only fail its CRC."""
    members = dict(part.partition(_NAMED)[::2] for part in content.split(_NEXT))
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, body in members.items():
            archive.writestr(zipfile.ZipInfo(ascii(name[:40])[2:-1] or "none"), body)
    golden(path, file.getvalue())


def _members_of(path):
    with zipfile.ZipFile(path) as archive:
        return _NEXT.join(n.encode() + _NAMED + archive.read(n) for n in archive.namelist())


def report(path, content):
    with _holding(path, content):
        html_page([("one", read_report(path)), ("other", read_report(STORED / "report-1.json"))])


def load_baseline(path):
    return stored.load(path, baseline.Baseline, baseline.VERSION)


def saved_baseline(path, content):
    measured = load_baseline(STORED / "baseline-1.json").measurements
    with _holding(path, content):
        found = baseline.find_regressions(load_baseline(path), measured, 0.25, lambda _: {})
        list(map(str, found.values()))


def known_failures(path, content):
    with _holding(path, content):
        lists.load(path, catalog())


#: Each reader, with a sound input for it.
READERS = {
    "golden": (golden, GOLDEN.read_bytes()),
    "golden-members": (golden_members, _members_of(GOLDEN)),
    "report": (report, (STORED / "report-1.json").read_bytes()),
    "baseline": (saved_baseline, (STORED / "baseline-1.json").read_bytes()),
    "known-failures": (known_failures, (STORED / "known-failures-1.toml").read_bytes()),
}
