import json
from itertools import chain
from pathlib import Path

import pytest
from launch_support import own_cache_server, torchrun

import feedline as ds

pytestmark = pytest.mark.extras


@pytest.fixture(scope="module")
def ranks(tmp_path_factory):
    pytest.importorskip("torch")
    folder = tmp_path_factory.mktemp("ranks")
    with own_cache_server():
        status, output = torchrun(Path(__file__).with_name("torchrun_job.py"), folder)
    assert status == 0, output
    return [json.loads((folder / f"{rank}.json").read_text()) for rank in range(2)]


@pytest.mark.parametrize("epoch", [0, 1], ids=["by-environment", "by-process-group"])
def test_ranks_take_equal_steps_over_disjoint_rows_with_their_own_draws(ranks, epoch):
    shards = [rank["epochs"][epoch] for rank in ranks]
    assert [list(map(len, shard)) for shard in shards] == [[4, 4, 3]] * 2
    assert [rank["length"] for rank in ranks] == [3, 3]
    values = list(chain(*chain(*shards)))
    # The second rank's last row is the padding.
    assert sorted(map(int, values[:-1])) == list(range(21))
    assert len({round(value % 1, 9) for value in values}) == 22


def test_ranks_share_the_cache_and_the_cpus(ranks):
    assert min(rank["hits"] for rank in ranks) >= 22
    assert {rank["workers"] for rank in ranks} == {max(ds.config.usable_cpus() // 2, 1)}


def test_a_split_under_seeds_that_differ_is_refused(ranks):
    (refusal,) = filter(None, (rank["refusal"] for rank in ranks))
    assert "Split before each rank sets its own seed" in refusal
