"""Any change that can alter a row misses, and nothing else does."""

import contextlib
import dataclasses
import enum
import functools
import gzip
import logging
import os
import re
import shutil
import sys
import threading
import types

import numpy as np
import pytest
from cache_support import Server, private_address, running_server, script
from engine_support import assert_same_rows, column_of, rows_of

import feedline as ds
from feedline import vision
from feedline.caching.fingerprint import fingerprint
from feedline.caching.stamps import stamp_files
from feedline.transforms import TypeCast, not_random
from feedline_cache.store.memory import measure_memory


def rewrite_keeping_size_and_time(path, data):
    before = path.stat()
    assert len(data) == before.st_size
    path.write_bytes(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_rewritten_text_file_is_read_again_and_the_log_says_why(tmp_path, cache, caplog):
    (path := tmp_path / "lines.txt").write_text("old\n")
    data = ds.TextFileDataset(path, cache=cache)
    assert column_of(data, "text") == ["old"]
    assert not caplog.text
    rewrite_keeping_size_and_time(path, b"new\n")
    assert column_of(data, "text") == ["new"]
    assert caplog.messages == ["The cache is being refilled. Changed: the input files"]


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: shutil.copy(folder / "01.png", folder / "00.png"),
        lambda folder: shutil.copy(folder / "01.png", folder / "0.png"),
        lambda folder: (folder / "01.png").unlink(),
        lambda folder: folder.rename(folder.with_name("class9")),
    ],
    ids=["edited", "added", "removed", "relabelled"],
)
def test_a_changed_image_folder_is_read_again(images, cache, change):
    data = ds.ImageFolderDataset(images, shuffle=False, decode=True, cache=cache)
    rows_of(data)
    change(images / "class0")
    assert_same_rows(
        rows_of(data), rows_of(ds.ImageFolderDataset(images, shuffle=False, decode=True))
    )


def test_a_file_that_changes_while_it_is_being_opened_matches_nothing(tmp_path):
    (path := tmp_path / "data").write_text("new")
    edited = path.stat().st_ctime_ns
    assert stamp_files([str(path)], unchanged_since=edited) == stamp_files([str(path)])
    assert stamp_files([str(path)], unchanged_since=edited - 1) != stamp_files([str(path)])


@pytest.mark.parametrize(
    "steps",
    [
        (TypeCast(np.int16), TypeCast(np.int32)),
        (vision.Rescale(1, 0), vision.Rescale(1, 1e-3)),
        (vision.Resize(5), vision.Resize(5, vision.Inter.NEAREST)),
        (not_random(lambda image: image // 2), not_random(lambda image: image // 3)),
    ],
    ids=["TypeCast", "Rescale", "Resize", "lambda"],
)
def test_a_changed_parameter_or_function_misses(images, session_id, steps):
    source = ds.ImageFolderDataset(images, shuffle=False, decode=True)
    for step in steps:
        stored = source.map(step, cache=ds.DatasetCache(session_id))
        assert_same_rows(rows_of(stored), rows_of(source.map(step)))


def test_files_and_cache_key_cover_what_code_reads(tmp_path, cache, caplog):
    (folder := tmp_path / "settings").mkdir()
    (path := folder / "offset.gz").write_bytes(gzip.compress(b"1", mtime=0))

    def values(scale, key):
        shift = not_random(lambda x: scale * x + int(gzip.decompress(path.read_bytes())))
        return column_of(ds.range(2).map(shift, cache=cache, cache_key=key, files=folder))

    assert values(10, "a") == [1, 11]
    rewrite_keeping_size_and_time(path, gzip.compress(b"2", mtime=0))
    assert values(10, "a") == [2, 12]
    assert values(20, "a") == [2, 12]
    assert values(20, "b") == [2, 22]
    assert caplog.messages[-1].endswith("cache_key in step 2")


def test_an_edit_in_an_imported_module_misses_and_a_new_process_hits(tmp_path, session_id):
    code = """
        import sys, feedline as ds, steps
        cache = ds.DatasetCache(int(sys.argv[1]))
        data = ds.range(3).map(ds.transforms.not_random(lambda x: steps.shift(x)), cache=cache)
        print([int(x) for x, in data], cache.get_stat().hits)
    """

    def run(source):
        (tmp_path / "steps.py").write_text(source)
        shutil.rmtree(tmp_path / "__pycache__", ignore_errors=True)
        with script(code, session_id, cwd=tmp_path) as process:
            return process.stdout.read().strip()

    source = (
        "NAMES = {'a', 'b', 'c'}\ndef shift(x): return x + size()\ndef size(): return len(NAMES)"
    )
    assert run(source) == "[3, 4, 5] 0"
    assert run(f"# a comment\nunrelated = 1\n{source}") == "[3, 4, 5] 3"
    assert run(source.replace("len(NAMES)", "len(NAMES) * 2")) == "[6, 7, 8] 0"


PROGRAMS = {
    "constant": "def f(x): return x + @",
    "default": "def f(x, y=@): return x + y",
    "keyword default": "def f(x, *, y=@): return x + y",
    "global": "y = @\ndef f(x): return x + y",
    "closure": "def make(y): return lambda x: x + y\nf = make(@)",
    "nested code": "y = @\ndef f(x): return [y for _ in x]",
    "mutual recursion": "def f(x): return g(x)\ndef g(x): return f(x) if x else @",
    "partial": "f = functools.partial(np.add, @)",
    "lru_cache": "@functools.lru_cache\ndef g(): return @\ndef f(x): return g()",
    "library wrapper": "f = np.vectorize(lambda x: x + @)",
    "attribute": "class F:\n  def __init__(s): s.me = s\nf = F(); f.y = @",
    "inherited method": "class B:\n  def g(s): return @\nclass F(B): pass\nf = F()",
    "property": "class F:\n  y = property(lambda s: @)\nf = F().__repr__",
    "slots": "class F:\n  __slots__ = ['y']\nf = F(); f.y = @",
    "dataclass": "@dataclasses.dataclass(frozen=True)\nclass F:\n  y: int = 0\nf = F(@)",
    "enum": "class E(enum.Enum):\n  A = @\nf = lambda: E.A",
    "bound builtin": "f = {'a': @}.get",
    "array": "y = np.arange(5000); y[2500] = @\nf = lambda: y",
    "array shape": "y = np.zeros(2).reshape(@, -1)\nf = lambda: y",
    "set": "y = {('a', @), 'b', None}\nf = lambda: y",
    "big integer": "f = 2**100 + @",
    "pattern": "f = re.compile('@').sub",
    "logger": "log = logging.getLogger('a')\ndef f(x): log.info('@')",
    "module as a value": "user.y = @\nf = lambda name: getattr(user, name)",
    "local import": "user.y = @\ndef f():\n  from user import y\n  return y",
    "setting": "args = types.SimpleNamespace(y=@)\nf = lambda: args.y",
    "setting behind a property": (
        "class A:\n  y = property(lambda s: s.z)\n"
        "a = A(); vars(a).update(y=0, z=@)\nf = lambda: a.y"
    ),
    "setting in a closure": "f = (lambda c: lambda x: [c['y'] for _ in x])({'y': @})",
    "global by name": "y = @\nf = lambda: globals()['y']",
    "super": "class B:\n  y = @\nclass F(B):\n  def g(s): return super().y\nf = F.g",
    "made class": "f = dataclasses.make_dataclass('F', [('y', int, @)])",
    "metaclass": "class M(type):\n  def __call__(c): return @\nclass f(metaclass=M): pass",
    "numpy constant": "y = np.float32(@)\nf = lambda x: x * y",
    "command line": "sys.argv[1] = '@'\nf = lambda: sys.argv[1]",
    "library setting": "logging.raiseExceptions = @\nf = lambda: logging.raiseExceptions",
    "private attribute of a transform": ("class F(Rescale):\n  pass\nf = F(1, 0); f._y = @"),
    "environment": "os.environ['USER_SIZE'] = '@'\nf = lambda: os.environ['USER_SIZE']",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_fingerprint_follows_everything_that_code_refers_to(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "user", types.ModuleType("user"))
    monkeypatch.setenv("USER_SIZE", "0")
    monkeypatch.setattr(sys, "argv", ["train.py", "0"])
    monkeypatch.setattr(logging, "raiseExceptions", True)

    def digest(value, prefix=""):
        modules = (dataclasses, enum, functools, logging, os, re, sys, types, sys.modules["user"])
        namespace = {"__name__": "user", "np": np, "Rescale": vision.Rescale}
        namespace |= {each.__name__: each for each in modules}
        exec(prefix + re.sub(r"@(?![a-z])", value, PROGRAMS[name]), namespace)
        return fingerprint(namespace["f"], name)

    unrelated = "" if "globals" in PROGRAMS[name] else "other = 3"
    assert digest("1") == digest("1", f"\n\n{unrelated}\n") != digest("2")


@pytest.mark.parametrize("lookup", ["__import__(name)", "sys.modules[name]"])
def test_code_that_chooses_a_module_as_it_runs_needs_a_cache_key(lookup):
    with pytest.raises(RuntimeError, match=r"as it runs.*cache_key"):
        fingerprint(eval(f"lambda name: {lookup}.size"), "f")


@pytest.mark.parametrize("folder", ["site-packages", "checkout"], ids=["installed", "editable"])
def test_an_edit_deep_in_a_package_misses(tmp_path, session_id, folder):
    code = """
        import sys, feedline as ds
        sys.path.insert(0, sys.argv[2])
        import steps
        cache = ds.DatasetCache(int(sys.argv[1]))
        data = ds.range(2).map(ds.transforms.not_random(steps.shift), cache=cache)
        print([int(x) for x, in data])
    """
    (package := tmp_path / folder / "steps").mkdir(parents=True)
    (package / "__init__.py").write_text("from . import deep\nshift = lambda x: x + deep.size()")
    for size in (5, 50):
        (package / "deep.py").write_text(f"def size(): return {size}")
        with script(code, session_id, package.parent) as process:
            assert process.stdout.read() == f"{[size, size + 1]}\n"


def test_rows_read_from_a_folder_that_was_swapped_out_and_back_are_not_kept(tmp_path, session_id):
    for name, offset in (("a", "10"), ("b", "20")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "offset").write_text(offset)
    (current := tmp_path / "current").symlink_to("a")

    def point_at(name):
        current.unlink()
        current.symlink_to(name)

    def values(before_reading):
        def shift(x):
            before_reading()
            return x + int((current / "offset").read_text())

        options = {"cache": ds.DatasetCache(session_id), "cache_key": 1, "files": current}
        return column_of(ds.range(1).map(not_random(shift), **options))

    assert values(lambda: point_at("b")) == [20]
    point_at("a")
    assert values(lambda: None) == [10]


def test_rows_computed_after_a_value_changed_are_not_kept(session_id, caplog):
    settings = {"offset": 10}
    shift = not_random(lambda x: x + settings["offset"])

    class OneRowEachEpoch(ds.Sampler):
        rows = iter(range(2))

        def __iter__(self):
            return iter([next(self.rows, 0)])

    def through_cache(**options):
        source = ds.NumpySlicesDataset([0, 1], ["x"], **options)
        return source.map(shift, cache=ds.DatasetCache(session_id))

    rows = through_cache(sampler=OneRowEachEpoch()).create_tuple_iterator(num_epochs=2)
    assert [int(x) for (x,) in rows] == [10]
    settings["offset"] = 20
    list(rows)
    settings["offset"] = 10
    assert column_of(through_cache(shuffle=False), "x") == [10, 11]
    assert "changed while it was filling: <lambda> in step 2" in caplog.text


def test_what_a_function_loads_on_its_first_call_is_no_change(session_id, caplog):
    for hits in (0, 300):
        loaded, cache = {}, ds.DatasetCache(session_id)
        step = not_random(
            lambda x, loaded=loaded: loaded.setdefault("model", threading.Lock()) and x
        )
        assert column_of(ds.range(300).map(step, cache=cache)) == list(range(300))
        assert cache.get_stat().hits == hits
    assert not caplog.text


def test_a_cache_with_most_of_the_memory_cap_can_be_refilled(tmp_path):
    ratio = (3 << 20) / measure_memory().total
    (path := tmp_path / "lines.txt").touch()
    with private_address() as address, running_server(address, "-r", ratio) as server:
        data = ds.TextFileDataset(path, cache=ds.DatasetCache(server.call("create_session"), 2))
        for letter in "ab":
            path.write_text(letter * 1_700_000)
            assert column_of(data, "text") == [letter * 1_700_000]


def test_eight_ranks_with_their_own_settings_and_hash_seeds_share_one_copy(monkeypatch):
    code = """
        import argparse, sys, feedline as ds
        args = argparse.Namespace(rank=int(sys.argv[1]), names={"a", "bc", "def"})
        cache = ds.DatasetCache.shared("ranks")
        step = ds.transforms.not_random(lambda x: x + len(args.names))
        data = ds.NumpySlicesDataset([*range(40)], shuffle=False, num_shards=8, shard_id=args.rank)
        print("ready", flush=True)
        sys.stdin.read()
        print([int(x) for x, in data.map(step, cache=cache)])
    """
    with private_address() as address, contextlib.ExitStack() as stack:
        ranks = []
        for rank in range(8):
            monkeypatch.setenv("PYTHONHASHSEED", str(rank))
            ranks.append(stack.enter_context(script(code, rank)))
        assert [process.stdout.readline() for process in ranks] == ["ready\n"] * 8
        for process in ranks:
            process.stdin.close()
        for rank, process in enumerate(ranks):
            assert process.stdout.read() == f"{list(range(rank + 3, 43, 8))}\n"
        (stored,) = Server(address, None).caches("ranks")
        assert (stored["num_mem_cached"], stored["misses"]) == (40, 40)


def test_a_mapped_array_is_known_by_its_file_and_window(tmp_path):
    np.save(path := tmp_path / "table.npy", np.arange(8))

    def digest(start):
        return fingerprint(np.load(path, mmap_mode="r")[start : start + 2], "table")

    first = digest(0)
    assert first == digest(0) != digest(1)
    np.save(path, np.arange(8) + 1)
    assert digest(0) != first


def test_rows_from_workers_that_imported_an_edited_module_do_not_outlive_the_edit(
    tmp_path, session_id
):
    code = """
        import pathlib, sys, feedline as ds, steps
        pathlib.Path("steps.py").write_text(sys.argv[2])
        step, cache = ds.transforms.not_random(steps.shift), ds.DatasetCache(int(sys.argv[1]))
        data = ds.range(2).map(step, cache=cache, python_multiprocessing=True)
        print([int(x) for x, in data])
    """
    source = "def shift(x): return x + 1"
    for edited, expected in ((source + "0", "[10, 11]\n"), (source, "[1, 2]\n")):
        (tmp_path / "steps.py").write_text(source)
        with script(code, session_id, edited, cwd=tmp_path) as process:
            assert process.stdout.read() == expected
