"""`feedline-conform check` and `PipelineChecks`, as a user runs them."""

import psutil
import pytest
from kit_commands import conform, run_pytest

PIPELINES = """
import multiprocessing, threading, time

def sound(seed, workers):
    return [{"id": n} for n in range(10)]

def doubled(workers):
    return [{"id": n} for n in range(10)] * workers

def hangs():
    threading.Thread(target=threading.Event().wait).start()
    child = multiprocessing.get_context("fork").Process(target=time.sleep, args=[600])
    child.start()
    print(child.pid, file=open("pid", "w"), flush=True)
    child.join()

def needs(path):
    return []
"""


@pytest.fixture
def check(tmp_path):
    (tmp_path / "mine.py").write_text(PIPELINES)
    return lambda *words: conform("check", *words, cwd=tmp_path)


def test_undecided_rules_fail_only_when_strict(check):
    done = check("mine:sound")
    assert done.returncode == 0
    assert ["undecided", "workers", "add", "--row-id"] in [
        line.split()[:4] for line in done.stdout.splitlines()
    ]
    assert check("mine:sound", "--strict", "--row-id", "-1").returncode == 1
    assert check("mine:sound", "--strict", "--row-id", "id", "--skip", "random").returncode == 0


def test_a_failure_names_the_rule_and_the_rows(check):
    done = check("mine:doubled", "--row-id", "id")
    assert done.returncode == 1
    assert "FAILED workers More workers" in " ".join(done.stdout.split())
    assert "id 0 is in items 0, 10" in done.stdout


def test_a_file_names_the_function_too(check, tmp_path):
    (tmp_path / "my-jobs").mkdir()
    (tmp_path / "my-jobs/sizes.py").write_text("ROWS = 7")
    (tmp_path / "my-jobs/job.py").write_text("import sizes\nmake = lambda: range(sizes.ROWS)")
    assert "7 items in an epoch" in check("my-jobs/job.py:make").stdout


def test_a_hang_ends_the_command_and_what_it_started(check, tmp_path):
    done = check("mine:hangs", "--deadline", "1")
    assert done.returncode == 1
    assert "make() hangs" in done.stdout
    assert "child.join()" in done.stdout
    assert not psutil.pid_exists(int((tmp_path / "pid").read_text()))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["absent:make"], "No module named 'absent'"),
        (["absent.py:make"], "No such file"),
        (["mine:needs"], "'path'"),
        (["mine:sound", "--skip", "sed"], "no rule 'sed'"),
    ],
)
def test_a_mistake_is_named(check, words, message):
    done = check(*words)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr


USER_TESTS = """
import threading
import pytest
import mine
from feedline_conformance import PipelineChecks

class TestSound(PipelineChecks):
    row_id = "id"

    @pytest.fixture(autouse=True)
    def rows(self, tmp_path):
        self.count = 5

    def make(self, workers):
        return [{"id": n} for n in range(self.count)]

class TestDoubled(PipelineChecks):
    make = staticmethod(mine.doubled)
    row_id = "id"

class TestStrict(PipelineChecks):
    make = staticmethod(mine.sound)
    strict, skip = True, ["random", "epochs", "shuffle"]

class TestHangs(PipelineChecks):
    deadline = 0.5

    def make(self):
        print("called", file=open("calls", "a"), flush=True)
        threading.Event().wait()
"""


def test_the_base_class_makes_a_test_of_each_rule(check, tmp_path):
    (tmp_path / "test_mine.py").write_text(USER_TESTS)
    output = run_pytest(tmp_path, "-rfEp").stdout
    lines = [line.split() for line in output.splitlines() if line.startswith(("FAILED", "ERROR"))]
    failed = [words[1].removeprefix("test_mine.py::") for words in lines]
    assert failed[:3] == [
        "TestDoubled::test_rule[workers]",
        "TestStrict::test_rule[workers]",
        "TestHangs::test_rule[runs]",
    ]
    assert len(failed) == 15
    assert "PASSED test_mine.py::TestSound::test_rule[workers]" in output
    assert "id 0 is in items 0, 10" in output
    assert (tmp_path / "calls").read_text() == "called\n"


SLIPS = """
from feedline_conformance import PipelineChecks

def rows(seed):
    return [seed + 1]

class TestPlainFunction(PipelineChecks):
    make = rows

class TestOwnAttributes(PipelineChecks):
    batch, batch_size = 4, 4

    def make(self):
        return [self.batch for _ in range(3)]

class TestMisspelled(PipelineChecks):
    make = staticmethod(rows)
    rowid, batch = 0, True
"""


def test_slips_in_a_subclass(tmp_path):
    (tmp_path / "test_slips.py").write_text(SLIPS)
    output = run_pytest(tmp_path, "-rfp", "-k", "runs").stdout
    assert "PASSED test_slips.py::TestPlainFunction" in output
    assert "PASSED test_slips.py::TestOwnAttributes" in output
    assert "TestMisspelled.rowid is no option. Did you mean row_id?" in output
    assert "TestMisspelled.batch is no option. Did you mean batched?" in output


def test_output_in_an_encoding_that_lacks_a_letter(tmp_path):
    (tmp_path / "mon été").mkdir()
    (tmp_path / "mon été/job 1.py").write_text("def make(): raise OSError('行')", "utf-8")
    (tmp_path / "link.py").symlink_to(tmp_path / "mon été/job 1.py")
    done = conform("check", "link.py:make", cwd=tmp_path, PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stderr) == (1, "")
    assert r"raised OSError: \u884c" in done.stdout
