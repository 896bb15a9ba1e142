from pathlib import Path

import pytest
from kit_commands import TESTS, conform, run_pytest

from feedline_conformance import scenarios
from feedline_conformance.known_failures.hooks import whole_catalog
from feedline_conformance.known_failures.lists import ListError, load, shipped_list

CATALOG = list(whole_catalog())
FAILS, PASSES = "determinism.batches.short-last", "determinism.batches.drop-remainder"
REASON = "It exits with status 7, naïvely."


def listing(*selectors, extra=""):
    return (
        f'version = 1\n\n[[failure]]\nscenarios = {list(selectors)}\nreason = "{REASON}"\n{extra}'
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "known.toml"


@pytest.fixture
def run(path):
    def with_list(text, *arguments, engine="plain_adapters:Crashes"):
        path.write_text(text)
        return conform("--engine", engine, "--known-failures", path, *arguments)

    return with_list


def test_a_listed_failure_is_no_failure_and_shows_its_reason(run):
    done = run(listing(FAILS), "-v", "determinism.batches")
    assert done.returncode == 0, done.stdout
    assert "1 passed, 1 known failure" in done.stdout
    assert REASON in done.stdout


def test_a_listed_pass_fails_the_run(run, path):
    done = run(listing("determinism.batches"), "determinism.batches")
    assert done.returncode == 1
    assert f"FAILED {PASSES}" in done.stdout
    assert f"it passes, so remove it from {path}" in done.stdout


def test_a_flaky_scenario_may_pass_or_fail(run):
    done = run(listing("determinism.batches.*", extra="flaky = true"), "determinism.batches")
    assert done.returncode == 0, done.stdout
    assert "1 passed, 1 known failure" in done.stdout


@pytest.mark.parametrize(("finding", "status"), [("exit status 7", 0), ("did not answer", 1)])
def test_an_entry_with_findings_excuses_no_other_failure(run, finding, status):
    done = run(listing(FAILS, extra=f"findings = ['unrelated', '{finding}']"), FAILS)
    assert done.returncode == status, done.stdout


def test_a_stale_entry_fails_even_a_partial_run(run):
    done = run(listing("map.no-longer-there"), PASSES)
    assert (done.returncode, done.stdout) == (1, "")
    assert "'map.no-longer-there' matches no scenario" in done.stderr


@pytest.mark.parametrize("scenario", ["map.basic.on-map", "map.server-workers.1"])
def test_a_server_that_does_not_start_is_not_excused(run, scenario):
    done = run(listing(scenario), scenario, engine="odd_adapters:ServerNeverStarts")
    assert done.returncode == 1
    assert f"FAILED {scenario}" in done.stdout


def test_a_second_process_that_cannot_load_the_engine_is_not_excused(run):
    scenario = "determinism.processes"
    done = run(listing(scenario), scenario, engine="odd_adapters:LoadsOnce")
    assert done.returncode == 1
    assert "cannot load the engine" in done.stdout


def test_under_xdist_with_one_file_of_the_suite(path):
    path.write_text(listing(FAILS, "admin.start.twice"))
    file = Path(scenarios.__file__).with_name("test_determinism.py")
    options = ["--feedline-engine=plain_adapters:Crashes", f"--feedline-known-failures={path}"]
    done = run_pytest(TESTS, "-n2", "-p", "no:cacheprovider", f"{file}::test_batches", *options)
    assert done.returncode == 0, done.stdout
    assert "1 passed, 1 xfailed" in done.stdout


def test_the_catalog_is_what_pytest_collects():
    ids = [line.partition("\t")[0] for line in conform("list").stdout.splitlines()]
    assert sorted(one.id for one in CATALOG) == sorted(ids)


@pytest.mark.parametrize("engine", ["mindspore", "tfdata", "torch"])
def test_the_shipped_lists_are_current(engine):
    assert load(shipped_list(engine), CATALOG)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "  \n\n"])
def test_an_editor_s_habits_change_nothing(path, encoding, line_end):
    path.write_bytes(listing(FAILS).replace("\n", line_end).encode(encoding))
    assert {id: entry.reason for id, entry in load(path, CATALOG).items()} == {FAILS: REASON}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "starts with `version = 1`"),
        (b"version = 2\nnew_key = 1", "has version 2; this kit reads version 1"),
        (b"version = 1\n[[failure]\n", "line 2"),
        (listing(FAILS).encode("utf-16"), "save it as UTF-8"),
        (listing(FAILS).replace(REASON, " ").encode(), "failure[0].reason"),
        (listing(FAILS).replace("reason", "#").encode(), "missing required field `reason`"),
        (listing(FAILS, extra="findings = ['']").encode(), "failure[0].findings[0]"),
        (listing().encode(), "failure[0].scenarios"),
        (listing(FAILS, extra="flakey = true").encode(), "unknown field `flakey`"),
        (listing(FAILS, extra=listing("determinism")[11:]).encode(), f"{FAILS} is in two entries"),
        (b"version = " + b"[" * 5000, "nested too deeply"),
        (b"#" * (2**20 + 1), "at most 1 MiB"),
        (None, "No such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_list_is_refused_by_name_and_cause(path, content, message):
    if content is not None:
        path.write_bytes(content)
    with pytest.raises(ListError) as caught:
        load(path, CATALOG)
    assert str(path) in str(caught.value)
    assert message in str(caught.value)
