"""The files that users keep: old ones open, damaged ones are refused, and limits hold."""

import io
import itertools
import os
import sys
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kit_commands import run
from stored_readers import GOLDEN, READERS, STORED, catalog, load_baseline

from feedline_conformance.cli import main
from feedline_conformance.goldens import archive, files
from feedline_conformance.goldens.check import check_golden
from feedline_conformance.goldens.compare import Comparison
from feedline_conformance.goldens.files import UnreadableGolden, read_golden
from feedline_conformance.goldens.recording import record
from feedline_conformance.known_failures.lists import load
from feedline_conformance.reports.folder import read_report

SEEDED = {"derandomize": True, "database": None, "deadline": None}


def test_a_golden_of_version_1_opens():
    rows = [
        {"image": np.full((2, 3), n / 4 + 0.1, np.float32), "name": f"é{n}"}
        | ({"extra": None} if n else {})
        for n in (2, 0, 1)
    ]
    check_golden(GOLDEN, rows, tolerance={"image": 0.125}, any_order=True)
    golden = read_golden(GOLDEN)
    assert (golden.tolerances, golden.any_order) == ({"image": 0.125}, True)


def test_a_report_of_version_1_opens():
    order, skipped, text, queue = read_report(STORED / "report-1.json").scenarios
    assert (order.id, order.outcome, skipped.outcome) == ("determinism.order", "passed", "skipped")
    assert text.rows_per_second > 0
    assert (queue.measurement.situation, len(queue.measurement.rounds)) == ("balanced", 2)


def test_a_baseline_of_version_1_opens():
    ((id, saved),) = load_baseline(STORED / "baseline-1.json").measurements.items()
    assert (id, saved.depth, len(saved.rounds)) == ("benchmark.balanced.batch-16.depth-8", 8, 2)


def test_known_failures_of_version_1_open():
    entries = load(STORED / "known-failures-1.toml", catalog())
    assert {id: (entry.flaky, entry.findings) for id, entry in entries.items()} == {
        "determinism.shards.padded": (False, ()),
        "faults.local-cache.random": (False, ()),
        "map.basic.on-map": (True, ("ran again",)),
    }


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused_by_name(tmp_path, name):
    read, example = READERS[name]
    bytes_put = st.binary(min_size=1, max_size=2) | st.sampled_from([b"", b"0", b"9", b"-", b'"'])

    @settings(max_examples=60, **SEEDED)
    @given(st.lists(st.tuples(st.integers(0, len(example)), bytes_put), min_size=1, max_size=3))
    def damaged(edits):
        content = bytearray(example)
        for at, new in edits:
            content[at : at + max(len(new), 1)] = new
        read(tmp_path / "file", bytes(content))

    damaged()


def npy(descr, shape, data=b""):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue() + data


def text(value):
    return npy(f"<U{len(value)}", (), value.encode("utf-32-le"))


def golden_with(path, claimed_size=None, method=zipfile.ZIP_DEFLATED, **changed):
    with zipfile.ZipFile(GOLDEN) as old, zipfile.ZipFile(path, "w", method) as new:
        for name in old.namelist():
            new.writestr(name, changed.get(name.removesuffix(".npy")) or old.read(name))
        new.filelist[-1].file_size = claimed_size or new.filelist[-1].file_size


CAPPED = """
import resource, sys
from feedline_conformance.cli import main
import feedline_conformance.commands.golden, feedline_conformance.commands.run, psutil

room = psutil.Process().memory_info().vms + (400 << 20)
if sys.platform == "linux":
    resource.setrlimit(resource.RLIMIT_AS, (room, room))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
for line in sys.argv[1:]:
    assert main(line.split()) == 1
"""


def test_input_past_a_limit_is_refused_within_400_mib_and_20_cpu_seconds(tmp_path):
    def tables(content):
        return dict.fromkeys(("md5", "shape", "dtype"), content)

    wide = npy("<U1", (1_666_667, 3), bytes(4 * 3 * 1_666_667))
    goldens = [
        ({"claimed_size": 3 << 30}, "at most 2 GiB"),
        ({"method": zipfile.ZIP_BZIP2}, "not compressed as NumPy does it"),
        ({"value0": npy("<f8", (10**11,))}, "does not hold an array of shape"),
        (tables(npy("<U0", (10**11, 3))), "is not text"),
        ({"columns": npy("<U1", (0,)), **tables(npy("<U1", (10**11, 0)))}, "its tables"),
        (tables(wide), "at most 5,000,000"),
        ({"about": text('{"a":' * 100_000)}, "recursion"),
    ]
    lists = [
        ("a." * 400_000 + "a = 1", "keys are nested too deeply"),
        ("[" + '"a" . ' * 100_000 + "a]", "keys are nested too deeply"),
        ("[[failure]]\nreason = 'x'\nscenarios = [" + "'*'," * 100_000 + "]", "at most 5,000"),
    ]
    cases = {
        "report /dev/zero": "at most 64 MiB",
        "bench --baseline /dev/zero": "at most 64 MiB",
        "--known-failures /dev/zero": "at most 1 MiB",
    }
    for number, (changes, message) in enumerate(goldens):
        golden_with(tmp_path / f"{number}.npz", **changes)
        cases[f"golden show {number}.npz"] = message
    for number, (content, message) in enumerate(lists):
        (tmp_path / f"{number}.toml").write_text(f"version = 1\n{content}")
        cases[f"--known-failures {number}.toml"] = message

    done = run([sys.executable, "-c", CAPPED, *cases], tmp_path)
    assert done.returncode == 0, done.stderr
    for message, line in zip(cases.values(), done.stderr.splitlines(), strict=True):
        assert message in line


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"about": text('{"tolerances": {"image": "1"}}')}, "Expected `float`"),
        ({"about": text("[]")}, "Expected `object`"),
        ({"value1": npy("<f4", (1,), bytes(4))}, "'value1' does not have the shape"),
        ({"columns": npy("<U1", (3,), b"\xff" * 12)}, "'columns' is not text"),
    ],
)
def test_a_golden_whose_parts_disagree(tmp_path, changes, message):
    golden_with(tmp_path / "a.npz", **changes)
    with pytest.raises(UnreadableGolden, match=message):
        read_golden(tmp_path / "a.npz")


def test_a_golden_that_git_lfs_has_not_fetched(tmp_path):
    (tmp_path / "a.npz").write_text("version https://git-lfs.github.com/spec/v1\nsize 1256\n")
    with pytest.raises(UnreadableGolden, match="git lfs pull"):
        read_golden(tmp_path / "a.npz")


@pytest.mark.parametrize(("module", "limit"), [(archive, "MOST_BYTES"), (files, "_MOST_CELLS")])
def test_no_golden_is_written_that_could_not_be_read(tmp_path, monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 9)
    with pytest.raises(ValueError, match="set a limit="):
        check_golden(tmp_path / "a.npz", range(10), update=True)
    assert os.listdir(tmp_path) == []


def test_writing_goes_through_a_link(tmp_path):
    (folder := tmp_path / "données [1]").mkdir()
    for name in ("é 1.npz", "é 1.html"):
        (tmp_path / name).symlink_to(folder / name)
    check_golden(tmp_path / "é 1.npz", [1], update=True)
    assert main(["report", str(STORED / "report-1.json"), "-o", str(tmp_path / "é 1.html")]) == 0
    assert sorted(os.listdir(folder)) == ["é 1.html", "é 1.npz"]
    check_golden(folder / "é 1.npz", [1])


def test_writing_to_a_pipe_does_not_replace_it(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        with files.replacing(pipe) as file:
            file.write(b"page")
        assert reader.read() == b"page"


PAIRS = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 2)), min_size=6, max_size=6)


@settings(max_examples=60, **SEEDED)
@given(PAIRS, st.permutations(range(6)), st.lists(st.integers(-1, 2), min_size=6, max_size=6))
def test_any_order_matches_exactly_if_some_permutation_does(old, order, shifts):
    new = [(old[n][0] + shift, old[n][1]) for n, shift in zip(order, shifts, strict=True)]
    possible = any(
        all(abs(a - c) <= 1 and abs(b - d) <= 1 for (a, b), (c, d) in zip(old, each, strict=True))
        for each in itertools.permutations(new)
    )
    recordings = (record(np.array(rows), {0: 1}, any_order=True) for rows in (old, new))
    assert (Comparison(*recordings).difference() is None) == possible


@pytest.mark.parametrize("change", ["reordered", "changed", "alike"])
def test_pairing_compares_each_row_with_few_others(monkeypatch, change):
    old = np.random.default_rng(0).random((500, 8)) * (change != "alike")
    new = {"reordered": old[::-1] + 1e-4, "changed": old + 0.01, "alike": np.zeros((1000, 8))}
    compared, settled = itertools.count(), Comparison._settled

    def counting(*arguments):
        next(compared)
        return settled(*arguments)

    monkeypatch.setattr(Comparison, "_settled", counting)
    recordings = (record(rows, {0: 1e-3}, any_order=True) for rows in (old, new[change] + 1e-5))
    assert (Comparison(*recordings).difference() is None) == (change == "reordered")
    assert next(compared) < 2000
