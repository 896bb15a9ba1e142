import subprocess
import sys
from pathlib import Path

TESTS = Path(__file__).parents[1]


def python(*words):
    done = subprocess.run([sys.executable, *words], cwd=TESTS, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_damage_is_read_or_refused_and_reaches_past_no_buffer():
    refused = dict(map(str.split, python("parser_inputs.py", "80").splitlines()))
    assert len(refused) == 9
    assert all(0 < int(count) < 80 for count in refused.values()), refused


def test_the_checks_notice_an_overrun():
    script = """
import contextlib, numpy as np, parser_bounds as bounds
bounds.interpret_kernels(), bounds.check_windows()
from feedline.sources.mindrecord.kernels import _little_endian
from feedline.sources.tfrecord.frame_kernels import are_intact
data, one = np.zeros(8, np.uint8), np.ones(1, int)
for call, *given in [
    (are_intact, data, one, 5 * one),
    (_little_endian, data, -1, 1),
    (bounds.Strided, data, one, 8 * one[:, None]),
]:
    with contextlib.suppress(IndexError):
        call(*given)
print(*(fault.split()[1] for fault in bounds.faults))
"""
    assert python("-c", script).split() == ["address", "index", "window"]
