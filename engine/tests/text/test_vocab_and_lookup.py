from collections import Counter

import numpy as np
import pytest
from engine_support import column_of, rows_before_error
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as ds
from feedline.errors import DataError, StateError
from feedline.text import Lookup, PythonTokenizer, Vocab, WhitespaceTokenizer

SPECIALS = ["<pad>", "<unk>"]


@pytest.fixture
def tokens(write):
    def tokens(text):
        return ds.TextFileDataset(write(text), shuffle=False).map(WhitespaceTokenizer())

    return tokens


def test_special_tokens_come_first_or_last():
    assert Vocab.from_list(["b", "a"], ["<s>"]).vocab() == {"<s>": 0, "b": 1, "a": 2}
    assert Vocab.from_list(["b", "a"], ["<s>"], False).vocab() == {"b": 0, "a": 1, "<s>": 2}


def test_tokens_and_ids_convert_both_ways():
    vocab = Vocab.from_dict({"a": 5, "早": 0})
    vocab.vocab().clear()
    assert vocab.tokens_to_ids("a") == 5
    assert vocab.tokens_to_ids(["a"]) == [5]
    assert vocab.tokens_to_ids(np.array(["早", "?"])) == [0, -1]
    assert vocab.ids_to_tokens(0) == "早"
    assert vocab.ids_to_tokens(np.array([5, 1])) == ["a", ""]


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: Vocab.from_list(["a", "a"]), ValueError),
        (lambda: Vocab.from_list(["a"], ["a"]), ValueError),
        (lambda: Vocab.from_list("abc"), TypeError),
        (lambda: Vocab.from_list([1]), TypeError),
        (lambda: Vocab.from_dict({"a": -1}), ValueError),
        (lambda: Vocab.from_dict(["a"]), TypeError),
        (lambda: Vocab.from_file("no such file"), ValueError),
        (lambda: Vocab.from_dataset(["a"]), TypeError),
        (lambda: Vocab.from_dataset(ds.range(1), freq_range=(3, 2)), ValueError),
        (lambda: Vocab.from_dataset(ds.range(1), top_k=0), ValueError),
        (lambda: Vocab.from_dataset(ds.range(1)), DataError),
        (lambda: Vocab.from_list(["a"]).ids_to_tokens(-1), ValueError),
        (lambda: Lookup({"a": 0}), TypeError),
        (lambda: Lookup(Vocab.from_list(["a"]), data_type=str), TypeError),
        (lambda: Lookup(Vocab.from_list(["a"]), "<unk>"), RuntimeError),
        (lambda: Lookup(Vocab.from_dict({"a": 256}), data_type=np.uint8), RuntimeError),
        (lambda: Lookup(Vocab.from_list(["a"]))(1), RuntimeError),
    ],
)
def test_bad_arguments(make, error):
    with pytest.raises(error):
        make()


@pytest.mark.usefixtures("any_chunk_size")
def test_in_a_file_an_id_is_a_line_number(write):
    path = write("\ufeffa,9\r\n\r\n\u2028,8\r\nb c\r\n\r\n\r\n")
    assert Vocab.from_file(path, ",").vocab() == {"a": 0, "": 1, "\u2028": 2, "b c": 3}
    assert Vocab.from_file(path, "", 1, ["<s>"]).vocab() == {"<s>": 0, "a,9": 1}


def test_an_empty_file_is_no_vocab(write):
    with pytest.raises(DataError, match="holds no words"):
        Vocab.from_file(write("\n"))


def test_a_duplicate_in_a_file_names_both_lines(write):
    with pytest.raises(DataError, match="line 3: duplicate word 'a', also on line 1"):
        Vocab.from_file(write("a\nb\na\n"))
    with pytest.raises(DataError, match="line 2: duplicate word 'b', also in special_tokens"):
        Vocab.from_file(write("a\nb\n"), special_tokens=["b"])


def test_a_dataset_is_ranked_by_frequency_and_then_alphabetically(tokens):
    data = tokens("z b <unk> é\nz a B\nz b a <unk>\n")
    assert list(Vocab.from_dataset(data).vocab()) == ["z", "<unk>", "a", "b", "B", "é"]
    vocab = Vocab.from_dataset(data.repeat(), "text", (None, 2), 3, SPECIALS)
    assert vocab.vocab() == {"<pad>": 0, "<unk>": 1, "a": 2, "b": 3, "B": 4}
    with pytest.raises(DataError, match="kept none"):
        Vocab.from_dataset(data, freq_range=(4, None))


def test_a_corpus_from_text_to_padded_ids(tokens):
    numbers = np.random.default_rng(0).zipf(1.3, (2000, 6))
    lines = [[f"w{each}" for each in row[: 1 + at % 6]] for at, row in enumerate(numbers)]
    counts = Counter(word for line in lines for word in line)
    ranked = sorted(counts, key=lambda word: (-counts[word], word))[:500]
    ids = {word: at for at, word in enumerate(ranked, 2)}
    data = tokens("\n".join(map(" ".join, lines)))
    vocab = Vocab.from_dataset(data, top_k=500, special_tokens=SPECIALS)
    data = data.map([Lookup(vocab, "<unk>"), ds.transforms.PadEnd([6])]).batch(2000)
    expected = [[ids.get(word, 1) for word in line] + [0] * (6 - len(line)) for line in lines]
    assert column_of(data, "text") == [expected]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.sets(st.text("abé", max_size=4)), st.lists(st.text("abé", max_size=4), min_size=1))
def test_lookup_agrees_with_a_dict(words, asked):
    ids = {word: 3 * at for at, word in enumerate(["?", *sorted(words)])}
    assert Lookup(Vocab.from_dict(ids), "?")(asked).tolist() == [ids.get(w, 0) for w in asked]


def test_lookup_keeps_the_shape_and_takes_a_dtype():
    vocab = Vocab.from_list(["a", "b"])
    scalar, square = Lookup(vocab)("b"), Lookup(vocab, None, np.int64)([["b", "a"], ["a", "a"]])
    assert (scalar.tolist(), scalar.dtype) == (1, np.int32)
    assert (square.tolist(), square.dtype) == ([[1, 0], [0, 0]], np.int64)


def test_a_miss_names_the_token_and_its_line(tokens):
    rows, error = rows_before_error(tokens("a\n" * 40 + "a 早\na\n").map(Lookup(Vocab({"a": 7}))))
    assert rows == [[[7]]] * 40
    assert "line 41" in str(error)
    assert "'早' is not in the vocab" in str(error)


def test_a_state_knows_its_vocab(tokens):
    def rows(words):
        return tokens("a b").map(Lookup(Vocab.from_list(words))).create_tuple_iterator()

    state = rows(["a", "b"]).state_dict()
    rows(["a", "b"]).load_state_dict(state)
    with pytest.raises(StateError):
        rows(["b", "a"]).load_state_dict(state)


def test_tokens_and_ids_are_cached(write):
    path = write("a b\nb\n")
    for words, expected in [(["a", "b"], [[0, 1], [1]]), (["b", "a"], [[1, 0], [0]])]:
        steps = [PythonTokenizer(str.split), Lookup(Vocab.from_list(words))]
        cache = ds.DatasetCache.local()
        data = ds.TextFileDataset(path, shuffle=False).map(steps, cache=cache)
        assert column_of(data, "text") == column_of(data, "text") == expected
