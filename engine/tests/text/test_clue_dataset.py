import json

import numpy as np
import pytest
from engine_support import assert_same_rows, rows_before_error, rows_of

import feedline as ds
from feedline.errors import DataError

GOOD = '{"sentence1": "a", "sentence2": "b", "label": "0"}\n'
SPANS = {"span1_index": 1, "span1_text": "他", "span2_index": 7, "span2_text": "b"}
EVERY_KEY = {
    **dict.fromkeys(["sentence", "sentence1", "sentence2", "text", "abst", "keywords"], "早"),
    "label": "1",
    "label_des": "x",
    "label_desc": "y",
    "id": 3,
    "idx": 4,
    "keyword": ["k", "词"],
    "target": SPANS,
}


def as_lines(objects):
    return "".join(json.dumps(each) + "\n" for each in objects)


@pytest.mark.parametrize(
    ("task", "usage", "columns"),
    [
        ("AFQMC", "train", "label sentence1 sentence2"),
        ("AFQMC", "test", "id sentence1 sentence2"),
        ("CMNLI", "eval", "label sentence1 sentence2"),
        ("TNEWS", "train", "keywords label label_desc sentence"),
        ("TNEWS", "test", "id keywords sentence"),
        ("IFLYTEK", "eval", "label label_des sentence"),
        ("IFLYTEK", "test", "id sentence"),
        ("CSL", "train", "abst id keyword label"),
        ("CSL", "test", "abst id keyword"),
        ("WSC", "train", "idx label span1_index span1_text span2_index span2_text text"),
        ("WSC", "test", "idx span1_index span1_text span2_index span2_text text"),
    ],
)
def test_the_columns_of_each_task(write, task, usage, columns):
    values = {name: (EVERY_KEY | SPANS)[name] for name in columns.split()}
    row = {name: np.uint32(each) if type(each) is int else each for name, each in values.items()}
    data = ds.CLUEDataset(write(as_lines([EVERY_KEY] * 30)), task, usage)
    assert_same_rows(rows_of(data), [row] * 30)


@pytest.mark.usefixtures("any_chunk_size")
def test_each_value_decides_its_own_type(write):
    kinds = [np.uint32(1), np.uint32(2**32 - 1), np.int32(-1), np.float32(2), "2020-01-01"]
    kinds += [np.array(["a", "b"]), np.array([], str)]
    labels = [np.asarray(each) for each in kinds for _ in range(20)]
    objects = [{"label": each.tolist(), "sentence1": "", "sentence2": "🙂"} for each in labels]
    data = ds.CLUEDataset(write(as_lines(objects)), shuffle=False).project("label")
    assert_same_rows(rows_of(data), [{"label": each} for each in labels])


def test_marks_line_ends_and_blank_lines_change_nothing(write):
    path = write(f"\ufeff{GOOD}\n \t\n  {GOOD}".replace("\n", "\r\n"))
    assert_same_rows(
        rows_of(ds.CLUEDataset(path)), [{"label": "0", "sentence1": "a", "sentence2": "b"}] * 2
    )
    assert ds.CLUEDataset(path).get_dataset_size() == 2


@pytest.mark.usefixtures("any_chunk_size")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"sentence1": "a" "x"}', ", column 19: bad JSON"),
        (GOOD.strip() * 2, ", column 51: bad JSON"),
        ("[", ", column 2: bad JSON"),
        ("null", ": 'null' is no object"),
        ("[" * 100_000, ": the JSON is nested too deeply"),
        (GOOD.replace("label", "id"), ": the key 'label' is missing"),
        (GOOD.replace('"0"', "null"), ": 'label' is null"),
        (GOOD.replace('"0"', "true"), ": 'label' is true"),
        (GOOD.replace('"0"', "[1]"), ": 'label' is [1]"),
        (GOOD.replace('"0"', "4294967296"), ": 'label' is 4294967296"),
        (GOOD.replace('"0"', "1e39"), ": 'label' is 1e+39"),
        (GOOD.replace('"0"', r'"\udc00"'), r""": 'label' is "\udc00"""),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_line_is_located_and_follows_the_good_ones(write, line, message):
    path = write(GOOD * 30 + f"\n{line}\n" + GOOD)
    rows, error = rows_before_error(ds.CLUEDataset(path, shuffle=False))
    assert rows == [["0", "a", "b"]] * 30
    assert isinstance(error, DataError)
    assert f"{path}, line 32{message}" in str(error)


@pytest.mark.parametrize("options", [{"task": "SQUAD"}, {"usage": "dev"}])
def test_an_unknown_task_or_usage(write, options):
    with pytest.raises(ValueError, match="must be one of"):
        ds.CLUEDataset(write(GOOD), **options)
