import io
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from cache_support import child, private_address, running_server


@pytest.mark.parametrize("target", ["pipe:make", "pipe.py:make", "pipe:data", "pipe:Data.train"])
def test_ways_to_name_a_dataset(feedline, script, target):
    script("""
        import argparse
        argparse.ArgumentParser().parse_args()
        data = ds.range(7)
        def make(): return data
        class Data: train = make
    """)
    assert "range(0, 7)" in feedline("explain", target).out


def test_what_the_script_prints_stays_out_of_the_json(feedline, script):
    script("def make(): return print('hello') or ds.range(7)")
    done = feedline("profile", "pipe:make", "--rows", 7, "--json")
    assert (json.loads(done.out)["version"], done.err) == (1, "hello\n")


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ("", "required"),
        ("peek pipe", "expected pkg.module:name"),
        ("peek absent.py:make", "there is no file absent.py"),
        ("peek absent:make", "No module named 'absent'"),
        ("peek pipe:absent", "nothing named 'absent'"),
        ("peek pipe:number", "not a feedline dataset"),
        ("peek pipe:raises", "pipe.py:9: ValueError: [red]two lines"),
        ("peek pipe:exits", "SystemExit: 3"),
        ("peek pipe:empty", "has no rows"),
        ("peek pipe:empty --rows 101", "at most 100"),
        ("peek pipe:empty -o absent/sheet.png", "a folder that exists"),
        ("profile pipe:empty", "gave no row"),
        ("profile pipe:empty --seconds nan", "must be above 0"),
        ("profile pipe:fails", "<lambda> failed on row 3"),
    ],
)
def test_an_error_is_one_line(feedline, script, arguments, phrase):
    script(r"""
        number = 5
        def raises(): raise ValueError("[red]two\nlines")
        def exits(): raise SystemExit(3)
        empty = ds.range(0)
        fails = ds.range(9).map(lambda x: 1 // (3 - int(x)))
    """)
    done = feedline(*arguments.split())
    assert (done.code, done.out, done.err.count("\n")) == (1, "", 1)
    assert phrase in done.err


@pytest.mark.parametrize("command", ["explain", "peek", "profile", "warm"])
def test_an_interrupt_does_not_wait_for_a_call_that_never_returns(script, command):
    script("""
        import os
        def stuck(x):
            os.write(1, b"in\\n")
            time.sleep(3600)
        def make():
            return ds.range(9).map(not_random(stuck), cache=ds.DatasetCache.shared("stuck"))
    """)
    with (
        private_address() as address,
        running_server(address),
        child("-m", "feedline", command, "pipe.py:make", stderr=subprocess.PIPE) as process,
    ):
        assert process.stdout.readline() == "in\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert process.stderr.read() == "feedline: interrupted\n"


@pytest.mark.parametrize("command", ["explain", "peek"])
def test_a_look_at_a_cached_pipeline_starts_no_server(feedline, script, command):
    script("data = ds.RandomDataset(9, cache=ds.DatasetCache.shared('look'))")
    with private_address():
        assert feedline(command, "pipe:data").code == 0
        assert list(Path(os.environ["FEEDLINE_RUNTIME_DIR"]).rglob("*")) == []


def test_paths_with_spaces_accents_and_links(feedline, script, tmp_path):
    script("data = ds.NumpySlicesDataset({'image': np.zeros((2, 9, 9, 3), np.uint8)})")
    (folder := tmp_path / "données [1]").mkdir()
    (tmp_path / "pipe.py").rename(folder / "mon été.v2.py")
    (tmp_path / "link").symlink_to(folder)
    assert feedline("peek", "link/mon été.v2.py:data", "-o", "link/é 1.png").code == 0
    assert (folder / "é 1.png").read_bytes().startswith(b"\x89PNG")


def test_output_in_an_encoding_that_lacks_a_letter(feedline, script, monkeypatch):
    script("data = ds.NumpySlicesDataset({'word': [chr(0x884C)]})")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(printed := io.BytesIO(), "ascii"))
    assert feedline("peek", "pipe:data").code == 0
    assert rb"\u884c" in printed.getvalue()


def test_importing_feedline_loads_none_of_this():
    code = (
        "import sys, feedline; print([m for m in sys.modules if 'rich' in m or '.inspection' in m])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
