"""Bottlenecks are planted on a clock that only the planted work advances."""

import itertools
import json
import sys
import threading
from pathlib import Path

import pytest

import feedline as ds
from feedline import vision
from feedline.blocks import copy_kernels
from feedline.inspection.profiling import placement
from feedline.inspection.tracing import instrument, tracer


class Work(threading.local):
    """Each thread's clock: the seconds spent, and a nanosecond for every look at it."""

    seconds = 0.0

    def spend(self, seconds):
        self.seconds += seconds

    def __call__(self):
        self.spend(1e-9)
        return self.seconds


@pytest.fixture
def work(monkeypatch):
    work = Work()
    for module, clock in itertools.product((tracer, instrument), ("perf_counter", "thread_time")):
        monkeypatch.setattr(module, clock, work)
    monkeypatch.setattr(placement, "perf_counter", work)
    monkeypatch.setitem(sys.modules, "work", work)
    return work


@pytest.fixture
def profile(feedline, script):
    def run(code, rows=20):
        script(code)
        done = feedline("profile", "pipe.py:make", "--rows", rows, "--json")
        assert done.code == 0, done.err
        report = json.loads(done.out)
        report["named"] = {step["name"]: step for step in report["steps"]}
        return report

    return run


STEPS = """
import work
def step(name, seconds):
    def function(x):
        __import__("work").spend(seconds)
        return x
    function.__name__ = name
    return not_random(function)
light, heavy = step("light", 1), step("heavy", 8)
def rows():
    for row in range(20):
        work.spend(8)
        yield row
"""


@pytest.mark.parametrize(
    ("pipeline", "name"),
    [
        ("ds.range(20).map(heavy).map(light)", "heavy"),
        ("ds.range(20).map([light, heavy])", "heavy"),
        ("ds.range(20).map([heavy, light])", "heavy"),
        ("ds.range(1, 21).map(light).filter(heavy).shuffle(4)", "heavy"),
        ("ds.range(20).map(light).zip(ds.range(20).map(heavy).rename('value', 'y'))", "heavy"),
        ("ds.range(20).map(light).flat_map(lambda x: ds.range(1).map(heavy))", "flat_map"),
        ("ds.GeneratorDataset(rows, 'x').map(light)", "GeneratorDataset"),
    ],
)
def test_each_step_is_charged_with_its_own_work(profile, work, pipeline, name):
    report = profile(f"{STEPS}\ndef make(): return {pipeline}")
    assert report["bottleneck"]["name"] == name
    assert report["named"][name]["seconds"] == pytest.approx(20 * 8, rel=1e-3)
    assert report["named"]["light"]["seconds"] == pytest.approx(20, rel=1e-3)
    assert report["bottleneck"]["share"] == pytest.approx(8 / 9, rel=1e-3)


def test_a_step_with_few_workers_is_the_bottleneck_before_a_longer_one(profile, work):
    pipeline = "ds.range(20).map(light, None, None, 1).map(heavy, None, None, 16)"
    assert profile(f"{STEPS}\ndef make(): return {pipeline}")["bottleneck"]["name"] == "light"


def test_fused_work_is_charged_to_its_kernel(profile, work, monkeypatch):
    real = copy_kernels.copy_windows
    monkeypatch.setattr(copy_kernels, "copy_windows", lambda *a: (work.spend(len(a[1])), real(*a)))
    report = profile("""
        def make():
            data = ds.NumpySlicesDataset({"image": np.zeros((40, 9, 9, 3), np.uint8)})
            return data.map([vision.RandomCrop(8), vision.Rescale(2, 0)]).batch(2)
    """)
    worst = report["bottleneck"]
    assert (worst["name"], worst["runs_in"]) == ("fused RandomCrop + Rescale", "batch")
    assert (worst["rows"], worst["share"]) == (40, pytest.approx(1, abs=1e-3))
    assert (report["throughput"]["items"], report["throughput"]["rows"]) == (20, 40)


def test_a_first_call_and_a_late_compilation_are_kept_apart(profile, work):
    report = profile("""
        import work
        from numba.core.compiler_lock import global_compiler_lock
        calls = []
        def lazy(x):
            work.spend(1 if calls else 500)
            calls.append(x)
            if len(calls) == 10:
                with global_compiler_lock, global_compiler_lock:
                    work.spend(300)
            return x
        def make(): return ds.range(20).map(lazy)
    """)
    assert report["named"]["lazy"]["seconds"] == pytest.approx(20, rel=1e-3)
    aside = report["warm_up"]["set_aside_seconds"]
    assert aside == {"loading and compiling kernels": pytest.approx(300, rel=1e-3)}


def test_the_cache_goes_as_high_as_its_rules_allow(profile, work):
    pipeline = "ds.range(20).map(heavy).map([step('last', 1), lambda x: light(x), light])"
    advice = profile(f"{STEPS}\ndef make(): return {pipeline}")["cache"]
    best = advice["suggestion"]
    assert (best["after"], best["splits_map"], best["pays"]) == ("last", True, True)
    assert best["gain"] == pytest.approx(11 / 2, rel=1e-3)
    assert "not_random" in advice["limit"]


def test_no_cache_is_urged_where_it_would_not_pay_or_is_refused(profile, work):
    report = profile(f"{STEPS}\ndef make(): return ds.range(20).map(light).take(20).map(heavy)")
    assert report["cache"]["suggestion"]["pays"] is False
    advice = profile(f"{STEPS}\ndef make(): return ds.GeneratorDataset(rows, 'x')")["cache"]
    assert advice["suggestion"] is None
    assert "cache_key" in advice["limit"]


def test_a_bad_row_outside_the_passes_costs_only_the_suggestion(profile):
    code = "data = ds.range(50).map(not_random(lambda x: 1 // (40 - int(x))))\nmake = lambda: data"
    advice = profile(code, rows=5)["cache"]
    assert advice["suggestion"] is None
    assert "ZeroDivisionError" in advice["limit"]


def real_bytes(make):
    cache = ds.DatasetCache.local()
    list(iter(make(cache)))
    return cache.get_stat().mem_bytes


@pytest.mark.parametrize(("sampled", "tolerance"), [(1000, 0.01), (10, 0.25)])
def test_the_size_is_that_of_a_real_cache_of_every_shard(
    profile, photos, monkeypatch, sampled, tolerance
):
    monkeypatch.setattr(placement, "_SAMPLE_ROWS", sampled)
    best = profile("""
        def make():
            data = ds.ImageFolderDataset("photos", num_shards=4, shard_id=1)
            return data.map([vision.Decode(), vision.RandomCrop(32)]).batch(2)
    """)["cache"]["suggestion"]
    real = real_bytes(lambda cache: ds.ImageFolderDataset(photos).map(vision.Decode(), cache=cache))
    assert (best["after"], best["rows"]) == ("Decode", 40)
    assert best["bytes"] == pytest.approx(real, rel=tolerance)


def test_the_size_of_a_stream_follows_from_its_files(profile, monkeypatch):
    monkeypatch.setattr(placement, "_SAMPLE_ROWS", 1000)
    for name, count in (("a.txt", 3000), ("b.txt", 6000)):
        Path(name).write_text("".join(f"line {row:05}\n" for row in range(count)))
    report = profile("def make(): return ds.TextFileDataset(['a.txt', 'b.txt'], num_samples=50)")
    best = report["cache"]["suggestion"]
    real = real_bytes(lambda cache: ds.TextFileDataset(["a.txt", "b.txt"], cache=cache))
    assert best["sampled_rows"] < best["rows"] == 9000
    assert best["bytes"] == pytest.approx(real, rel=0.05)


def test_a_place_below_the_conversion_to_floats_is_offered_too(profile, work):
    advice = profile(f"""{STEPS}
def make():
    data = ds.NumpySlicesDataset({{"image": np.zeros((20, 40, 40, 3), np.uint8)}})
    return data.map([heavy, vision.Rescale(2, 0), vision.HWC2CHW()]).map(lambda x: light(x))
""")["cache"]
    assert (advice["suggestion"]["after"], advice["smaller"]["after"]) == ("HWC2CHW", "heavy")
    assert advice["suggestion"]["bytes"] == pytest.approx(4 * advice["smaller"]["bytes"], rel=0.02)


def test_the_epoch_that_fills_a_cache_is_warm_up(profile, photos):
    code = """
        def make():
            cache = ds.DatasetCache.local()
            return ds.ImageFolderDataset("photos").map(vision.Decode(), cache=cache)
    """
    report = profile(code, rows=100)
    assert report["warm_up"]["cache_fill_seconds"] > 0
    assert (report["measured"]["cache_hits"], report["measured"]["cache_misses"]) == (100, 0)
    assert "Decode" not in report["named"]
    assert report["cache"] is None
    cold = profile(code, rows=10)
    assert cold["named"]["Decode"]["rows"] == cold["named"]["ImageFolderDataset"]["rows"] >= 9
    assert cold["throughput"]["cache_misses"] >= 9


def test_worker_processes_start_in_the_warm_up(profile):
    report = profile("""
        def make():
            data = ds.NumpySlicesDataset({"image": np.zeros((8, 9, 9, 3), np.uint8)})
            steps = [vision.HorizontalFlip(), np.negative, np.square]
            return data.map(steps, num_parallel_workers=1, python_multiprocessing=True)
    """)
    assert "starting worker processes" in report["warm_up"]["set_aside_seconds"]
    assert report["named"]["negative + square"]["rows"] == 20


def test_an_iterator_that_can_be_read_once_is_measured(profile):
    report = profile("def make(): return ds.GeneratorDataset(iter(range(15)), 'x').map(abs)")
    assert report["named"]["abs"]["rows"] == report["throughput"]["rows"] == 15


def test_seconds_end_an_endless_pipeline_that_stops_delivering(feedline, script):
    script("def make(): return ds.range(10**15).filter(lambda x: x < 1).repeat()")
    done = feedline("profile", "pipe.py:make", "--seconds", 0.4)
    assert (done.code, done.err) == (0, "")
    assert "Bottleneck" in done.text


def test_the_trace_holds_every_pass_with_nested_spans(profile):
    profile("def make(): return ds.range(40).map(abs).batch(2)")
    events = json.loads(Path("feedline-trace.json").read_text())["traceEvents"]
    passes = {
        each["args"]["name"]: each["pid"] for each in events if each["name"] == "process_name"
    }
    assert list(passes) == ["warm-up", "one step at a time", "all workers"]
    spans = [each for each in events if each["ph"] == "X" and each["pid"] == passes["all workers"]]
    calls = [each for each in spans if each["name"] == "abs"]
    assert sum(each["args"]["rows"] for each in calls) == 40
    for call in calls:
        around = [each for each in spans if (each["name"], each["tid"]) == ("batch", call["tid"])]
        assert any(0 <= call["ts"] - each["ts"] <= each["dur"] - call["dur"] for each in around)


def test_the_table_names_the_bottleneck_and_the_cache_as_plain_text(feedline, script, work):
    script(f"{STEPS}\ndef make(): return ds.range(20).map([step('[red]x', 9), lambda x: light(x)])")
    done = feedline("profile", "pipe.py:make", "--rows", 20)
    assert "Bottleneck [red]x: 90% of the time" in done.text
    assert "A cache after [red]x would cut the work of later epochs about 10.0 times" in done.text
    assert done.out.isascii()
    assert "\x1b" not in done.out
