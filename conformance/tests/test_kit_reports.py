import json
import os
import platform
import pty
import subprocess
from contextlib import suppress
from importlib.metadata import version
from xml.etree import ElementTree

import pytest
from faulty_adapters import MARKUP
from kit_commands import CONFORM, TESTS, conform
from made_up_reports import result, saved_report

from feedline_conformance.cli import main
from feedline_conformance.reports.folder import read_report
from feedline_conformance.reports.matrix import columns_of


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports") / "made" / "anew"
    selectors = ["determinism.batches", "tfrecord.global-shuffle"]
    done = conform("--engine", "faulty_adapters:SpeaksMarkup", *selectors, "--report", folder)
    assert done.returncode == 1, done.stderr
    assert sorted(os.listdir(folder)) == ["junit.xml", "report.html", "report.json"]
    return folder


def test_the_json_has_versions_platform_and_each_outcome(written):
    report = json.loads((written / "report.json").read_text())
    assert (report["version"], report["suite"]) == (1, version("feedline"))
    assert report["engine"] == f"engine {MARKUP}"
    assert platform.python_version() in report["platform"]
    assert [(one["id"], one["outcome"], one["covers"]) for one in report["scenarios"]] == [
        ("determinism.batches.short-last", "passed", []),
        ("determinism.batches.drop-remainder", "failed", []),
        ("tfrecord.global-shuffle", "unsupported", ["test_tfrecord_shuffle"]),
    ]


def test_the_junit_file_parses_whatever_the_engine_said(written):
    (suite,) = ElementTree.parse(written / "junit.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [[child.tag for child in case] for case in suite] == [[], ["failure"], ["skipped"]]
    assert suite[1][0].get("message").endswith(rf"{MARKUP} \x00\x1b[31m \udcff")
    assert suite[2][0].get("message").startswith("unsupported: TFRecord")


def test_the_page_holds_the_engines_markup_as_text(written):
    page = (written / "report.html").read_text()
    assert "&lt;img src=x" in page
    assert "<img" not in page
    assert "{{ 7*7 }}" in page


def test_a_long_log_keeps_its_start_and_end(tmp_path):
    details = "start" + "x" * 10**6 + "end"
    folder = saved_report(tmp_path, "engine", result("map.a", "failed", details=details))
    kept = read_report(folder).scenarios[0].details
    assert (kept[:5], kept[-3:]) == ("start", "end")
    assert len(kept) < 60_000


def test_runs_of_one_engine_share_a_column_unless_they_overlap(tmp_path):
    runs = {"suite": "map.a", "bench": "benchmark.a", "again": "map.a"}
    folders = [saved_report(tmp_path / name, "one 1.0", result(id)) for name, id in runs.items()]
    folders.append(saved_report(tmp_path / "other", "two 2.0", result("map.a", "failed")))
    columns = columns_of((folder.name, read_report(folder)) for folder in folders)
    assert [(one.title, list(one.entries), one.succeeded) for one in columns] == [
        ("one 1.0 (suite)", ["map.a", "benchmark.a"], True),
        ("one 1.0 (again)", ["map.a"], True),
        ("two 2.0", ["map.a"], False),
    ]


def test_a_report_saved_by_an_editor_reads_the_same(tmp_path):
    clean = read_report(saved_report(tmp_path, "engine", result("map.a")))
    file = tmp_path / "report.json"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert read_report(file) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "not a usable report"),
        (b"\xff\xfe{", "utf-8"),
        (b'{"version": 2}', "version 2 and this kit reads 1"),
        (b'{"version": 1}', "missing required field `suite`"),
        (b'{"a":' * 100_000, "not a usable report"),
    ],
    ids=["missing", "empty", "utf-16", "newer", "partial", "nested"],
)
def test_a_bad_report_is_named_and_no_page_is_written(tmp_path, capsys, content, message):
    if content is not None:
        (tmp_path / "report.json").write_bytes(content)
    assert main(["report", str(tmp_path), "-o", str(tmp_path / "all.html")]) == 1
    complaint = capsys.readouterr().err
    assert str(tmp_path / "report.json") in complaint
    assert message in complaint
    assert not (tmp_path / "all.html").exists()


def test_a_bad_report_folder_is_refused_before_the_run(tmp_path):
    (tmp_path / "file").touch()
    done = conform("--report", tmp_path / "file" / "report")
    assert (done.returncode, done.stdout) == (1, "")
    assert "cannot make the folder" in done.stderr


def test_a_terminal_shows_progress():
    ours, theirs = pty.openpty()
    command, shown = [*CONFORM, "determinism.batches"], b""
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(command, cwd=TESTS, env=environment, stdout=theirs):
        os.close(theirs)
        with suppress(OSError):  # how Linux says that the other end has closed
            while more := os.read(ours, 65536):
                shown += more
    os.close(ours)
    assert b"1/2" in shown
    assert b"determinism.batches.drop-remainder" in shown
