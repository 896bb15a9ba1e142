"""Any change that can alter a row misses, and nothing else does."""

import dataclasses
import enum
import functools
import gzip
import logging
import os
import re
import shutil
import sys
import types

import numpy as np
import pytest
from cache_support import script
from engine_support import assert_same_rows, column_of, rows_of

import feedline as ds
from feedline import vision
from feedline.caching.fingerprint import fingerprint
from feedline.caching.stamps import stamp_files
from feedline.transforms import TypeCast, not_random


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
    assert stamp_files([path], unchanged_since=edited) == stamp_files([path])
    assert stamp_files([path], unchanged_since=edited - 1) != stamp_files([path])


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
    "environment": "os.environ['USER_SIZE'] = '@'\nf = lambda: os.environ['USER_SIZE']",
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_fingerprint_follows_everything_that_code_refers_to(name, monkeypatch):
    monkeypatch.setitem(sys.modules, "user", types.ModuleType("user"))
    monkeypatch.setenv("USER_SIZE", "0")

    def digest(value, prefix=""):
        modules = (dataclasses, enum, functools, logging, os, re, sys.modules["user"])
        namespace = {"__name__": "user", "np": np} | {each.__name__: each for each in modules}
        exec(prefix + re.sub(r"@(?![a-z])", value, PROGRAMS[name]), namespace)
        return fingerprint(namespace["f"], name)

    assert digest("1") == digest("1", "\n\nother = 3\n") != digest("2")


def test_a_mapped_array_is_known_by_its_file_and_window(tmp_path):
    np.save(path := tmp_path / "table.npy", np.arange(8))

    def digest(start):
        return fingerprint(np.load(path, mmap_mode="r")[start : start + 2], "table")

    first = digest(0)
    assert first == digest(0) != digest(1)
    np.save(path, np.arange(8) + 1)
    assert digest(0) != first
