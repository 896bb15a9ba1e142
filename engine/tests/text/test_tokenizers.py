import re

import numpy as np
import pytest
from engine_support import column_of, rows_before_error
from hypothesis import given, settings
from hypothesis import strategies as st

import feedline as ds
from feedline.errors import TransformError
from feedline.text import PythonTokenizer, WhitespaceTokenizer

# Python counts four control characters as white space that Unicode does not.
SPACES = "".join(c for c in map(chr, range(0x3100)) if c.isspace() and c not in "\x1c\x1d\x1e\x1f")
NEAR_SPACES = "a\x1cé\xa1\u1681\u200b\u2027\u3001早🙂"


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.text(SPACES + NEAR_SPACES * 3, max_size=12), min_size=1))
def test_whitespace_tokens_and_their_byte_offsets(strings):
    data = ds.range(len(strings)).map(lambda at: strings[at])
    data = data.map(WhitespaceTokenizer(True), "value", ["tokens", "starts", "stops"])
    for string, (tokens, starts, stops) in zip(strings, data, strict=True):
        found = list(re.finditer(f"[^{SPACES}]+", string)) or [re.match("", string)]
        assert tokens.tolist() == [each[0] for each in found]
        assert starts.tolist() == [len(string[: each.start()].encode()) for each in found]
        assert stops.tolist() == [len(string[: each.end()].encode()) for each in found]
        assert starts.dtype == stops.dtype == np.uint32


@pytest.mark.parametrize("tokenizer", [WhitespaceTokenizer(), PythonTokenizer(str.split)])
def test_a_tokenizer_takes_one_string_and_is_not_random(tokenizer):
    assert tokenizer("a  早").tolist() == ["a", "早"]
    assert not tokenizer.random
    for unfit in [(["a", "b"],), (3,), ("a", "b")]:
        with pytest.raises(TransformError, match="expected"):
            tokenizer(*unfit)


def test_a_python_tokenizer_may_yield_any_number_of_tokens(write):
    data = ds.TextFileDataset(write("ab\n \n早\n"), shuffle=False)
    letters = PythonTokenizer(lambda line: (each for each in line if each != " "))
    assert column_of(data.map(letters), "text") == [["a", "b"], [], ["早"]]
    assert PythonTokenizer(str.upper)("a b").tolist() == ["A B"]


@pytest.mark.parametrize(
    ("fault", "message"), [(lambda: 1 / 0, "ZeroDivisionError"), (lambda: 7, "must be a str")]
)
def test_a_failing_python_tokenizer_names_its_line_and_runs_once_a_row(write, fault, message):
    seen = []

    def tokenize(line):
        seen.append(line)
        yield line
        if line == "30":
            yield fault()

    data = ds.TextFileDataset(write("\n".join(map(str, range(40)))), shuffle=False)
    rows, error = rows_before_error(data.map(PythonTokenizer(tokenize)))
    assert rows == [[[str(number)]] for number in range(30)]
    assert "line 31" in str(error)
    assert message in str(error)
    assert len(seen) == len(set(seen))
