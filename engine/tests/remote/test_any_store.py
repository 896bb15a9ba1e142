"""Read-ahead, and what holds for any fsspec driver, shown on one that blocks."""

import subprocess
import sys
import threading
import traceback
from concurrent.futures import Future
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from engine_support import (
    assert_same_rows,
    column_of,
    engine_threads,
    rows_before_error,
    rows_of,
    wait_until,
)
from image_files_support import write_celeba

import feedline as ds
from feedline import storage
from feedline.caching.stamps import stamp_files
from feedline.errors import DataError
from feedline.storage.ahead import AHEAD_BYTES
from feedline.storage.prefetch import Prefetcher

pytestmark = pytest.mark.remote


def folder(watched, count):
    return [watched.write(f"data/class/{n:03}.jpg", str(n)) for n in range(count)]


def hold_until_asked(watched, held, later):
    """The read of `held` fails unless `later` is asked for while it waits."""
    asked = threading.Event()

    def before_read(path):
        if path.endswith(later):
            asked.set()
        assert not path.endswith(held) or asked.wait(20)

    watched.before_read = staticmethod(before_read)


def test_one_worker_has_later_images_on_their_way_and_reads_each_once(watched):
    folder(watched, 300)
    hold_until_asked(watched, "000.jpg", "005.jpg")
    data = ds.ImageFolderDataset("watched://data", shuffle=False, num_parallel_workers=1)
    assert [int(row["image"].tobytes()) for row in rows_of(data)] == list(range(300))
    assert len(watched.reads) == 300


def test_the_images_of_a_queued_task_are_on_their_way_after_a_shuffle(watched):
    folder(watched, 200)
    ds.config.set_seed(1)
    source = ds.ImageFolderDataset("watched://data", shuffle=False, num_parallel_workers=1)
    data = source.shuffle(200).batch(1)
    order = [int(row["image"].tobytes()) for row in rows_of(data)]
    watched.reads.clear()
    hold_until_asked(watched, f"{order[0]:03}.jpg", f"{order[2]:03}.jpg")
    assert [int(row["image"].tobytes()) for row in rows_of(data)] == order
    assert len(watched.reads) == 200


def test_later_files_of_a_stream_are_on_their_way(watched):
    for number in range(20):
        watched.write(f"text/{number:02}.txt", str(number))
    hold_until_asked(watched, "05.txt", "09.txt")
    before = engine_threads()
    data = ds.TextFileDataset("watched://text/*", shuffle=False)
    assert column_of(data, "text") == list(map(str, range(20)))
    assert column_of(data.take(3), "text") == ["0", "1", "2"]
    wait_until(lambda: engine_threads() <= before)


def test_the_rows_before_a_failing_object_arrive_and_its_error_hides_secrets(watched, monkeypatch):
    from fsspec.config import conf

    secret = "open-" + "sesame"

    def refuse(path):
        if path.endswith("3.txt"):
            raise PermissionError(f"the password {secret} is wrong")

    monkeypatch.setitem(conf, "watched", {"password": secret})
    urls = [watched.write(f"data/class/{n}.txt", str(n)) for n in range(9)]
    watched.before_read = staticmethod(refuse)
    for data in (
        ds.TextFileDataset(urls, shuffle=False),
        ds.ImageFolderDataset("watched://data", shuffle=False, extensions=[".txt"]),
    ):
        rows, error = rows_before_error(data)
        assert len(rows) == 3
        assert isinstance(error, DataError)
        assert f"{urls[3]}: PermissionError: the password *** is wrong" in str(error)
        assert secret not in "".join(traceback.format_exception(error))


def started_by(takes, size):
    started = []

    def start(position):
        started.append(position)
        return [Future()]

    prefetcher = Prefetcher(10**6, start, lambda position: size, workers=2)
    for positions in takes:
        prefetcher.take(list(positions))
    return started


def test_read_ahead_is_bounded_in_bytes():
    takes = [range(first, first + 10) for first in range(0, 100, 10)]
    assert started_by(takes, AHEAD_BYTES // 5) == list(range(105))
    assert started_by(takes, AHEAD_BYTES + 1) == list(range(100))


def test_read_ahead_follows_a_ranks_share_after_a_resume_and_workers_out_of_turn():
    takes = [range(first, first + 40, 4) for first in (5001, 5041, 5121, 5081, 5161)]
    assert sorted(started_by(takes, AHEAD_BYTES // 5)) == list(range(5001, 5221, 4))


def test_announced_rows_wait_for_room():
    started = []
    prefetcher = Prefetcher(100, lambda row: started.append(row) or [], lambda _: AHEAD_BYTES, 2)
    prefetcher.expect(np.array([70, 20, 50]))
    assert started == [70]
    prefetcher.take([70])
    assert started == [70, 20]


def test_workers_far_apart_are_each_followed():
    started = started_by([[0], [9000], [1], [9001]], 1)
    assert {2, 3, 9002, 9003} <= set(started)
    assert len(started) == len(set(started))


def test_scattered_rows_cause_no_read_ahead():
    takes = [[900], [17], [400, 3, 77], [5000], [2500, 2600]]
    assert started_by(takes, 1) == [position for each in takes for position in each]


def test_a_stamp_takes_no_request_for_each_object(watched):
    urls = folder(watched, 50)
    watched.stats.clear()
    before = stamp_files(urls)
    assert not watched.stats
    assert stamp_files(urls) == before
    watched.write("data/class/007.jpg", "8")
    assert stamp_files(urls) != before


def test_a_replaced_object_is_noticed_by_its_time(watched):
    file = storage.stat(watched.write("a/b", "old"))
    assert storage.read_ranges(file, [(1, 9), (0, 0)]) == [b"ld", b""]
    watched.write("a/b", "new")
    with pytest.raises(OSError, match="changed while it was being read"):
        storage.read_ranges(file, [(0, 2)])


class Unlisted(SimpleHTTPRequestHandler):
    def list_directory(self, path):
        self.send_error(403)

    def log_message(self, *details):
        pass


def test_a_web_server_that_lists_nothing(tmp_path):
    rows = write_celeba(tmp_path, [f"{n}é.png" for n in range(6)], "0" * 6)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Unlisted, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            url = f"http://127.0.0.1:{server.server_port}"
            assert_same_rows(rows_of(ds.CelebADataset(url, shuffle=False)), rows)
            files = storage.stats(f"{url}/{n}é.png" for n in range(7))
        finally:
            server.shutdown()
    assert [file and file.size for file in files] == [*(len(row["image"]) for row in rows), None]


@pytest.mark.parametrize("url", ["watched://me:hunter2@host/a", "watched://host/a?x=1&sig=hunter2"])
def test_a_url_that_holds_a_secret_is_refused_without_showing_it(watched, url):
    with pytest.raises(ValueError, match="fsspec's configuration") as caught:
        ds.TextFileDataset(url)
    assert "hunter2" not in str(caught.value)


def test_unknown_and_chained_protocols_are_refused(watched):
    with pytest.raises(ValueError, match="no driver for s4://"):
        ds.TextFileDataset("s4://bucket/a")
    with pytest.raises(ValueError, match="chained URL"):
        ds.TextFileDataset("simplecache::watched://a/b")


def test_local_paths_need_no_fsspec_and_what_is_missing_is_named(tmp_path, bucket):
    (path := tmp_path / "a.txt").write_text("a")
    code = f"""
import sys, pytest, feedline as ds
assert len(list(ds.TextFileDataset(["{path}", "file://{path}"]))) == 2
assert "fsspec" not in sys.modules
sys.modules["s3fs"] = sys.modules["fsspec"] = None
with pytest.raises(ImportError, match=r"feedline\\[remote\\]"):
    ds.TextFileDataset("s3://bucket/a")
del sys.modules["fsspec"]
with pytest.raises(ImportError, match="s3://bucket/a needs s3fs"):
    ds.TextFileDataset("s3://bucket/a")
"""
    subprocess.run([sys.executable, "-c", code], check=True)
