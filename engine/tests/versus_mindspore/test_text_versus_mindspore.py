import json

import numpy as np
import pytest
from engine_support import assert_same_rows, column_of, rows_of

import feedline as ds

pytestmark = pytest.mark.mindspore
ms = pytest.importorskip("mindspore.dataset")

IN_ORDER = {"shuffle": False, "num_parallel_workers": 1}
CORPUS = "the cat\tsat  on the mat\n \n早上\u3000好 é\xa0the\x1cend\nThe cat\n"


def assert_same(build):
    assert_same_rows(rows_of(build(ds)), rows_of(build(ms)))


@pytest.fixture
def write(tmp_path):
    def write(text):
        (tmp_path / "data").write_bytes(text.encode())
        return str(tmp_path / "data")

    return write


@pytest.fixture
def upstream(real_data):
    return lambda name: str(real_data / "mindspore/dataset" / name)


@pytest.mark.parametrize(
    "options", [{}, {"num_samples": 4}, {"num_shards": 3, "shard_id": 2}], ids=str
)
def test_text_files(upstream, options):
    files = upstream("testTextFileDataset/*")
    assert_same(lambda m: m.TextFileDataset(files, **IN_ORDER, **options))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("1.csv", {"column_defaults": [0, 0.0, ""]}),
        ("append.csv", {"num_shards": 2, "shard_id": 1}),
        ("chinese.csv", {"column_names": list("abcde")}),
        ("default.csv", {"column_defaults": ["", 0, 0.0, ""]}),
        ("embedded.csv", {}),
        ("header.csv", {"column_names": None}),
        ("number.csv", {"column_defaults": [0.0, 0.0, 0, 0.0]}),
        ("quoted.csv", {}),
        ("separated.csv", {"field_delim": "|"}),
        ("size.csv", {}),
    ],
)
def test_csv_files(upstream, name, options):
    options = {"column_names": list("abcd"), **IN_ORDER, **options}
    assert_same(lambda m: m.CSVDataset(upstream(f"testCSV/{name}"), **options))


def test_csv_floats_round_alike(write):
    numbers = np.random.default_rng(0).normal(size=500) * np.logspace(-30, 30, 500)
    path = write("x\n" + "".join(f"{number}\n" for number in numbers.tolist()))
    assert_same(lambda m: m.CSVDataset(path, ",", [0.0], **IN_ORDER))


@pytest.mark.parametrize(("name", "usage"), [("train", "train"), ("dev", "eval"), ("test", "test")])
def test_clue_files(upstream, name, usage):
    path = upstream(f"testCLUE/afqmc/{name}.json")
    assert_same(lambda m: m.CLUEDataset(path, "AFQMC", usage, **IN_ORDER))


@pytest.mark.parametrize("usage", ["train", "eval", "test"])
@pytest.mark.parametrize("task", ["AFQMC", "TNEWS", "IFLYTEK", "CMNLI", "WSC", "CSL"])
def test_every_clue_task(write, task, usage):
    strings = [
        "sentence",
        "sentence1",
        "sentence2",
        "text",
        "abst",
        "keywords",
        "label_des",
        "label_desc",
    ]
    target = {"span1_index": 1, "span1_text": "他", "span2_index": 7, "span2_text": "b"}
    row = {name: f"{name} 早" for name in strings} | {"keyword": ["k", "词"], "target": target}
    rows = [row | {"label": each, "id": each, "idx": 4} for each in ("1", 2, -3, 0.1)]
    path = write("\n".join(map(json.dumps, rows)))
    assert_same(lambda m: m.CLUEDataset(path, task, usage, **IN_ORDER))


def test_marks_and_carriage_returns_reach_values_only_in_mindspore(write):
    path = write("\ufeffa\r\n")
    assert column_of(ds.TextFileDataset(path), "text") == ["a"]
    assert column_of(ms.TextFileDataset(path), "text") == ["\ufeffa\r"]


def test_empty_cells_and_rows_differ(write):
    path = write("a,b\n,x\n,\n")
    assert column_of(ds.CSVDataset(path, ",", ["d", "d"], **IN_ORDER), "a") == ["d"]
    assert column_of(ms.CSVDataset(path, ",", ["d", "d"], **IN_ORDER), "a") == ["", ""]


def test_only_mindspore_reads_part_of_a_number(write):
    path = write("a\n12.7ab\n")
    assert column_of(ms.CSVDataset(path, ",", [0]), "a") == [12]
    with pytest.raises(RuntimeError, match="line 2, column 1"):
        rows_of(ds.CSVDataset(path, ",", [0]))


def test_only_mindspore_keeps_the_quotes_of_a_header(write):
    path = write('"a"\n1\n')
    assert list(rows_of(ds.CSVDataset(path))[0]) == ["a"]
    assert list(rows_of(ms.CSVDataset(path))[0]) == ['"a"']


def test_only_mindspore_loses_a_last_line_of_one_cell(write):
    path = write("a\n1\n2")
    assert column_of(ds.CSVDataset(path, **IN_ORDER), "a") == ["1", "2"]
    assert column_of(ms.CSVDataset(path, **IN_ORDER), "a") == ["1"]


def tokens(m, path):
    return m.TextFileDataset(path, **IN_ORDER).map(m.text.WhitespaceTokenizer(), "text")


def test_tokenizers(write):
    path = write(CORPUS)

    def mapped(m, tokenizer, outputs):
        return m.TextFileDataset(path, **IN_ORDER).map(tokenizer, "text", outputs)

    assert_same(lambda m: mapped(m, m.text.WhitespaceTokenizer(True), ["token", "start", "stop"]))
    assert_same(lambda m: mapped(m, m.text.PythonTokenizer(lambda s: s.split(" ")), ["token"]))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"top_k": 4, "special_tokens": ["<s>", "<e>"]},
        {"freq_range": (None, 1), "special_tokens": ["<s>"], "special_first": False},
    ],
    ids=str,
)
def test_vocab_from_dataset(write, options):
    path = write(CORPUS)
    ours, theirs = (m.text.Vocab.from_dataset(tokens(m, path), **options) for m in (ds, ms))
    assert ours.vocab() == theirs.vocab()


@pytest.mark.parametrize("arguments", [(), (",;",), (",", 2, ["<s>"], False)], ids=str)
def test_vocab_from_file(write, arguments):
    path = write("a,1\nb b,2\n\nc;d,3\n")
    ours, theirs = (m.text.Vocab.from_file(path, *arguments) for m in (ds, ms))
    assert ours.vocab() == theirs.vocab()


def test_only_mindspore_refuses_a_special_token_in_the_corpus(write):
    path, options = write("a <unk>\n"), {"special_tokens": ["<unk>"]}
    assert ds.text.Vocab.from_dataset(tokens(ds, path), **options).vocab() == {"<unk>": 0, "a": 1}
    with pytest.raises(RuntimeError, match="already in the vocab"):
        ms.text.Vocab.from_dataset(tokens(ms, path), **options)


def test_lookup(write):
    path = write(CORPUS)

    def ids(m):
        vocab = m.text.Vocab.from_list(["cat", "the", "早上"], ["<pad>", "<unk>"])
        return tokens(m, path).map(m.text.Lookup(vocab, "<unk>"), "text")

    assert_same(ids)


def test_only_mindspore_unwraps_a_list_of_one_token():
    assert ds.text.Vocab.from_list(["a"]).tokens_to_ids(["a"]) == [0]
    assert ms.text.Vocab.from_list(["a"]).tokens_to_ids(["a"]) == 0
