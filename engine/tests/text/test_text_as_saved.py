"""Tables, vocabularies and schemas as spreadsheets and Windows save them."""

import pytest

import feedline as ds
from feedline.errors import DataError
from feedline.text import Vocab

ROWS = [["café", 1200, 2.5], ["tea", 3, 0.0]]
NAMES = ["name", "count", "price"]


def table(path, delimiter=",", **options):
    data = ds.CSVDataset(path, delimiter, ["", 0, 0.0], shuffle=False, **options)
    assert data.get_col_names() == NAMES
    return [[value.tolist() for value in row] for row in data]


@pytest.mark.usefixtures("any_chunk_size")
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("sep=,\r\nname,count,price\r\ncafé,1200,2.5\r\ntea,3,\r\n", {}),
        ('\ufeff"sep=;"\nname;count;price\ncafé;1200;2.5\ntea;3;', {"delimiter": ";"}),
        ("sep=,\nname,count,price\ncafé,1200,2.5\ntea,3,", {"skip_lines": 1}),
        ("sep=,\ncafé,1200,2.5\ntea,3,", {"column_names": NAMES}),
        ('name,count,price,,\ncafé,1200,2.5,,\n,,,,\ntea,3,,"",\n', {}),
        ("name,count,price,\ncafé,1200,2.5\ntea,3,\n", {}),
        ("name,count,price\ncafé,1200,2.5,\ntea,3,,\n", {}),
        ("café,1200,2.5,\ntea,3,,\n", {"column_names": NAMES}),
    ],
)
def test_excels_hint_and_trailing_delimiters_change_nothing(write, text, options):
    assert table(write(text), **options) == ROWS


def test_excels_unicode_text(write):
    path = write("name\tcount\tprice\r\ncafé\t1200\t2.5\r\ntea\t3\t\r\n", encoding="utf-16")
    assert table(path, "\t", encoding="utf-16") == ROWS
    with pytest.raises(DataError, match="'utf-16'"):
        table(path, "\t")


@pytest.mark.parametrize(
    ("text", "delimiter", "message"),
    [
        ("sep=;\nname;count;price\n", ",", "line 1 says .* pass field_delim=';'"),
        ("sep=,\nname,count,price\nx,y,1", ",", "line 3, column 2"),
        ("name;net, EUR;gross, EUR\ntea;1,5;2,5", ",", "pass field_delim=';'"),
        ("name;count;price\ntea;3;2,5", ";", "line 2, column 3.*'2,5'.*Decimal commas"),
        ("name;count;price\ntea;12.000;2", ";", "line 2, column 2.*'12.000'.*thousands"),
        ("name,count,price,\ntea,3,1,\ntea,3,1,5", ",", "line 3: 4 cells, where the header has 3"),
        ("name,count,price\ntea,3,1\ntea,3,1,", ",", "line 3: .*trailing ','"),
        ("name,count,price\ntea,3,1\nname,count,price", ",", "line 3.*looks like a header"),
    ],
)
def test_an_ambiguous_table_names_the_cause(write, text, delimiter, message):
    with pytest.raises(DataError, match=message):
        table(write(text), delimiter)


def test_several_lines_above_the_header_are_named(write):
    with pytest.raises(DataError, match=r"line 3: .*title above the header needs skip_lines"):
        list(ds.CSVDataset(write("# Exported\n# today\na,b\n1,2\n")))


def test_quotes_settle_that_a_semicolon_is_text(write):
    (row,) = ds.CSVDataset(write('"lat;lon",name\n1;2,x\n'))
    assert [value.tolist() for value in row] == ["1;2", "x"]


@pytest.mark.parametrize(("text", "mark"), [("a\t-1.5\nb\t-2\n", "\t"), ("a;\r\nb;\r\n", ";")])
def test_a_vocabulary_with_further_columns_needs_its_delimiter(write, text, mark):
    with pytest.raises(DataError, match="pass delimiter="):
        Vocab.from_file(write(text))
    assert Vocab.from_file(write(text), mark).vocab() == {"a": 0, "b": 1}


def test_a_row_count_in_other_letter_case_is_not_ignored(write):
    with pytest.raises(DataError, match="'numrows' must be spelled 'numRows'"):
        ds.Schema(write('{"numrows": 3, "columns": {"a": {"type": "int8", "rank": 0}}}'))
