"""A filler is killed after a change to its inputs, and the change is then undone."""

import pytest
from cache_support import script, wait_until

PROGRAM = """
    import os, sys
    import feedline as ds
    from feedline.caching.allowance import Allowance
    from feedline.caching.watch import Watch

    session, folder, kind, checks, role = sys.argv[1:]
    if checks == "costly":
        Allowance.left = False
        Watch.settle = lambda self: None  # as if killed before it got that far

    @ds.transforms.not_random
    def shift(value):
        return int(value) + 100 * len(os.listdir(f"{folder}/extra"))

    if kind == "stream":
        source = ds.TextFileDataset(f"{folder}/lines", shuffle=False)
    else:
        source = ds.range(50)
    cache = ds.DatasetCache(int(session))
    data = source.map(shift, cache=cache, files=f"{folder}/extra")
    if role == "victim":
        from feedline.caching.recipe import Recipe

        def open_then_edit(*arguments, original=Recipe.open):
            watch = original(*arguments)
            open(f"{folder}/extra/new", "w").close()
            return watch

        Recipe.open = open_then_edit
    rows = data.create_tuple_iterator(num_epochs=2)
    print([int(value) for (value,) in rows], flush=True)
    input()
"""


@pytest.mark.parametrize("checks", ["cheap", "costly"])
@pytest.mark.parametrize("kind", ["mappable", "stream"])
def test_its_rows_are_not_served(tmp_path, server, session_id, kind, checks):
    (tmp_path / "extra").mkdir()
    (tmp_path / "lines").write_text("".join(f"{row}\n" for row in range(50)))
    with script(PROGRAM, session_id, tmp_path, kind, checks, "victim") as victim:
        assert victim.stdout.readline() == f"{list(range(100, 150))}\n"
        wait_until(lambda: server.caches(session_id)[0]["num_mem_cached"] == 50)
    (tmp_path / "extra" / "new").unlink()
    with script(PROGRAM, session_id, tmp_path, kind, checks, "reader") as reader:
        assert reader.stdout.readline() == f"{list(range(50))}\n"


ITEMS = """
    import multiprocessing, os, sys
    import feedline as ds
    from feedline.caching.allowance import Allowance

    session, folder, ending, edit = sys.argv[1:]
    Allowance.left = False

    class Items:
        def __len__(self):
            return 8

        def __getitem__(self, index):
            return index + 100 * len(os.listdir(folder))

    def read():
        data[0]
        if edit == "edit":
            open(f"{folder}/new", "w").close()
        print(data.__getitems__(range(1, 8)), flush=True)

    data = ds.cached(Items(), ds.DatasetCache(int(session)), files=folder, cache_key=1)
    if ending == "worker":
        (worker := multiprocessing.get_context("fork").Process(target=read)).start()
        worker.join()
    else:
        read()
    if ending == "killed":
        os.kill(os.getpid(), 9)
    if ending == "collected":
        del data
        os._exit(0)
"""


def items_read(*arguments):
    with script(ITEMS, *arguments) as process:
        return process.communicate()[0]


@pytest.mark.parametrize("ending", ["killed", "exit", "worker", "collected"])
def test_unchecked_items_of_a_change_are_not_served(tmp_path, session_id, ending):
    assert items_read(session_id, tmp_path, ending, "edit") == f"{list(range(101, 108))}\n"
    (tmp_path / "new").unlink()
    assert items_read(session_id, tmp_path, "exit", "none") == f"{list(range(1, 8))}\n"


@pytest.mark.parametrize("ending", ["exit", "worker", "collected"])
def test_unchecked_items_outlast_a_writer_that_ends_in_order(tmp_path, server, session_id, ending):
    for _ in range(2):
        items_read(session_id, tmp_path, ending, "none")
    assert [(each["misses"], each["hits"]) for each in server.caches(session_id)] == [(8, 8)]
