import subprocess
import sys
from pathlib import Path

import pytest
from cache_support import private_address, running_server

COUNTED = """
@not_random
def counted(x):
    with open("calls", "a") as calls:
        calls.write(".")
    return x
"""


@pytest.fixture(scope="module")
def server():
    with private_address() as address, running_server(address) as started:
        yield started


def calls():
    return len(Path("calls").read_text())


@pytest.mark.parametrize(
    "source",
    [
        "ds.ImageFolderDataset('photos', **selection)",
        "ds.TextFileDataset(['a.txt', 'b.txt'], **selection).repeat(selection and -1 or 1)",
    ],
)
def test_every_row_is_kept_for_a_later_run_of_the_script(
    feedline, script, photos, server, tmp_path, source
):
    for name in ("a.txt", "b.txt"):
        Path(name).write_text("line\n" * 20)
    script(f"""{COUNTED}
def build(**selection):
    return {source}.map(counted, cache=ds.DatasetCache.shared({tmp_path.name!r}))
def make():
    return build(num_shards=4, shard_id=1, num_samples=3).repeat().batch(2)
if __name__ == "__main__":
    print(len(list(iter(build()))))
""")
    done = feedline("warm", "pipe.py:make")
    assert (done.code, done.err, calls()) == (0, "", 40)
    assert "holds all 40 rows" in done.text
    assert [s["keep"] for s in server.call("list_sessions") if s["name"] == tmp_path.name] == [True]
    later = subprocess.run([sys.executable, "pipe.py"], capture_output=True, text=True, timeout=60)
    assert (later.stdout, later.stderr, calls()) == ("40\n", "", 40)
    assert "holds all 40 rows" in feedline("warm", "pipe.py:make").text
    assert calls() == 40


def test_each_cache_of_a_pipeline_is_filled(feedline, script, server):
    script("""
        def part(count):
            return ds.range(count).map(not_random(lambda x: x), cache=ds.DatasetCache.shared("two"))
        def make(): return (part(5) + part(7)).take(1)
    """)
    assert feedline("warm", "pipe.py:make").code == 0
    assert sorted(each["num_mem_cached"] for each in server.caches("two")) == [5, 7]


def test_the_result_of_cached_is_filled(feedline, script, server):
    script("def make(): return ds.cached(list(range(50)), 'items', transform=lambda x: 1 / 0)")
    assert "holds all 50 rows" in feedline("warm", "pipe.py:make").text
    assert [s["keep"] for s in server.call("list_sessions") if s["name"] == "items"] == [True]


BIG = ".map(not_random(lambda x: np.zeros(100_000, np.uint8)), cache=ds.DatasetCache.shared({}))"


@pytest.mark.parametrize(
    ("pipeline", "phrase"),
    [
        ("ds.range(4)", "has no cache"),
        ("ds.range(4).map(counted, cache=ds.DatasetCache.local())", "cache is local"),
        ("ds.range(4).map(abs, cache=ds.DatasetCache.shared('r'))", "random operation"),
        ("ds.range(4).map(counted, cache=ds.DatasetCache(5, fallback=True))", "not found"),
        (
            "ds.range(30)" + BIG.format("'a', size=1"),
            "holds 10 of 30, and all would take about 3.0",
        ),
        ("ds.TextFileDataset('a.txt')" + BIG.format("'b', size=1"), "Out of memory"),
    ],
)
def test_a_cache_that_cannot_be_warmed_is_one_line(
    feedline, script, server, caplog, pipeline, phrase
):
    Path("a.txt").write_text("line\n" * 30)
    script(f"{COUNTED}\ndef make(): return {pipeline}")
    done = feedline("warm", "pipe.py:make")
    assert (done.code, done.out, done.err.count("\n"), caplog.text) == (1, "", 1, "")
    assert phrase in done.err


def test_spilled_rows_count(feedline, script, server):
    script("def make(): return ds.range(30)" + BIG.format("'c', size=1, spilling=True"))
    assert (
        "all 30 rows: 1.0 MB in memory and 2.0 MB on disk" in feedline("warm", "pipe.py:make").text
    )
