import re

import pytest
from kit_commands import TESTS, conform

from feedline_conformance import Cache, Function, Pipeline, Transform
from feedline_conformance.catalog import GROUPS, scenario


def listed(*arguments):
    done = conform("list", "-v", *arguments)
    assert done.returncode == 0, done.stderr
    return [line.split("\t") for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def catalog():
    return listed()


def test_every_upstream_test_is_covered(catalog):
    upstream = set((TESTS / "upstream_tests.txt").read_text().split())
    assert len(upstream) == 138
    assert {name for *_, covers in catalog for name in covers.split()} == upstream


def test_ids_are_unique_and_every_group_has_some(catalog):
    ids = [line[0] for line in catalog]
    assert len(set(ids)) == len(ids)
    assert {one.partition(".")[0] for one in ids} == set(GROUPS)
    assert all(re.fullmatch(r"[a-z_]+(\.[a-z0-9-]+)+", one) for one in ids)
    assert {line[1] for line in catalog} == {"upstream", "stricter"}


def test_an_id_outside_the_groups_is_refused():
    with pytest.raises(ValueError, match="must start with one of determinism, map"):
        scenario("mapp.basic", "A rule")


def test_selection_by_group_id_and_pattern(catalog):
    chosen = listed("map", "tfrecord.golden", "admin.start.plain", "*.dtype.float*")
    wanted = ("map.", "tfrecord.golden.", "admin.start.plain", "map_and_batch.dtype.float")
    assert chosen == [line for line in catalog if line[0].startswith(wanted)]


def test_selection_by_words_of_ids_and_upstream_names():
    chosen = listed("-k", "consume-beyond or test_cache_map_basic3")
    assert [line[0] for line in chosen] == [
        "map.basic.getters-first",
        "device_queue.consume-beyond-produce",
    ]


def test_capabilities_follow_from_the_description():
    other = Pipeline.source("range", 3).batch(2, drop_remainder=None)
    operations = [Transform.of("Decode", to_pil=True), Function("sparse")]
    pipeline = Pipeline.source("ImageFolder", "images", num_shards=2).then("zip", other)
    assert pipeline.map("image", *operations, cache=Cache({"size": 1})).needs() == {
        *("ImageFolder", "ImageFolder.num_shards", "zip", "range", "batch"),
        *("map", "map.cache", "cache.size", "Decode", "Decode.to_pil", "sparse"),
    }
