"""Pipelines through a cache that is reached by TLS."""

import pytest
from cache_support import TOKEN, private_address, running_tls_server, script

import feedline as ds

pytestmark = pytest.mark.remote


@pytest.fixture(scope="module")
def server():
    with private_address() as address, running_tls_server(address) as started:
        yield started


@pytest.fixture
def cache(server, session_id):
    return ds.DatasetCache(session_id, **server.options)


@ds.transforms.not_random
def doubled(value):
    return value * 2


def values(data):
    return [value.item() for (value,) in data]


def test_rows_stored_remotely_are_hits_for_a_local_client(cache, session_id):
    for each in (cache, ds.DatasetCache(session_id), cache):
        assert values(ds.range(300).map(doubled, cache=each)) == list(range(0, 600, 2))
    assert (cache.get_stat().misses, cache.get_stat().hits) == (300, 600)


@pytest.mark.parametrize("missing", ["certificate", "token"])
def test_another_host_needs_both_credentials(server, missing):
    with pytest.raises(RuntimeError, match=r"same host.*certificate and a token"):
        ds.DatasetCache(1, hostname="127.0.0.2", **server.options | {missing: None})


def test_the_token_shows_in_no_description_state_or_error(server, cache, capsys):
    data = ds.range(4).map(doubled, cache=cache)
    next(rows := data.create_tuple_iterator(num_epochs=1))
    with pytest.raises(TypeError) as caught:
        ds.DatasetCache(1, **server.options | {"token": TOKEN.encode()})
    shown = f"{cache} {vars(cache)} {rows.state_dict()} {data.explain()} {caught.value}"
    shown += capsys.readouterr().out
    assert f"127.0.0.1:{server.port}" in shown
    assert TOKEN not in shown
    rows.stop()


def test_with_fallback_a_stream_outlasts_its_session(server, session_id, tmp_path):
    lines = [f"line {row}" for row in range(50)]
    (path := tmp_path / "lines").write_text("\n".join(lines))
    cache = ds.DatasetCache(session_id, fallback=True, **server.options)
    data = ds.TextFileDataset(path, shuffle=False, cache=cache)
    assert values(data) == lines
    rows = data.repeat(200).create_tuple_iterator(num_epochs=1)
    first = next(rows)
    server.call("destroy_session", session=session_id)
    assert values([first, *rows]) == lines * 200


def test_hosts_that_installed_the_same_library_at_other_times_share_rows(tmp_path, session_id):
    code = """
        import sys, feedline as ds
        sys.path.insert(0, sys.argv[2])
        import steps
        cache = ds.DatasetCache(int(sys.argv[1]))
        list(ds.range(3).map(ds.transforms.not_random(steps.shift), cache=cache))
        print(cache.get_stat().hits)
    """
    for host, hits in (("a", 0), ("b", 3)):
        (package := tmp_path / host / "site-packages" / "steps").mkdir(parents=True)
        (package / "__init__.py").write_text("def shift(x): return x + 1")
        with script(code, session_id, package.parent) as process:
            assert process.stdout.read() == f"{hits}\n"


class Squares:
    def __len__(self):
        return 40

    def __getitem__(self, index):
        return index * index


def test_forked_loader_workers_fill_and_read_a_named_cache(server):
    from torch.utils.data import DataLoader

    data = ds.cached(Squares(), "squares", **server.options)
    loader = DataLoader(data, 8, num_workers=2, multiprocessing_context="fork", timeout=60)
    for _ in range(2):
        assert [item for batch in loader for item in batch.tolist()] == [n * n for n in range(40)]
    assert (data.get_stat().misses, data.get_stat().hits) == (40, 40)
