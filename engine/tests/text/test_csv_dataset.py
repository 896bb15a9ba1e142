import csv
import io

import numpy as np
import pytest
from engine_support import assert_same_rows, rows_before_error, rows_of
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import feedline as ds
from feedline.errors import DataError, StateError
from feedline.sources.text import csv_rows, lines


def table(files, *arguments, **options):
    data = ds.CSVDataset(files, *arguments, shuffle=False, **options)
    return [[value.tolist() for value in row] for row in data]


def test_defaults_give_the_types_and_fill_empty_cells(write):
    path = write('n,x,s,rest\n1,2.5,a,7\n,"",,z\n-2147483648,1e3,"b",\n')
    assert_same_rows(
        rows_of(ds.CSVDataset(path, column_defaults=[9, 0.5, "é"], shuffle=False)),
        [
            {"n": np.int32(1), "x": np.float32(2.5), "s": "a", "rest": "7"},
            {"n": np.int32(9), "x": np.float32(0.5), "s": "é", "rest": "z"},
            {"n": np.int32(-(2**31)), "x": np.float32(1000), "s": "b", "rest": ""},
        ],
    )


def test_numbers_as_other_programs_write_them(write):
    path = write("n,x\n+5, .5\n 3.0 ,-inf\n007,NaN\n")
    np.testing.assert_equal(table(path, ",", [0, 0.0]), [[5, 0.5], [3, -np.inf], [7, np.nan]])


def test_strings_that_look_like_something_else_are_kept(write):
    assert table(write("a,b,c\nNA,007, 2020-01-01 \n")) == [["NA", "007", " 2020-01-01 "]]


@pytest.mark.usefixtures("any_chunk_size")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_marks_line_ends_and_blank_rows_change_nothing(write, end):
    text = '\ufeff\n,\n"a",b\n"x\n\n,\ny",1\n\n,\n"",""\n,,,\n  \n",",\n,""""'.replace("\n", end)
    data = ds.CSVDataset(write(text))
    assert data.get_col_names() == ["a", "b"]
    assert data.get_dataset_size() == 3
    assert table(write(text)) == [["x\n\n,\ny", "1"], [",", ""], ["", '"']]


@settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=st.lists(st.lists(st.text('ab,;|" \né早', max_size=4), min_size=3, max_size=3)),
    delimiter=st.sampled_from(",;|\t"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    chunk=st.sampled_from([1, 9, 1000]),
)
def test_reads_what_the_csv_module_writes(write, monkeypatch, rows, delimiter, quoting, chunk):
    monkeypatch.setattr(lines, "CHUNK_CHARACTERS", chunk)
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(["xyz", "123", *rows])
    assert table(write(text.getvalue()), delimiter) == [list("123"), *filter(any, rows)]


@pytest.mark.usefixtures("any_chunk_size")
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("s,12.7ab,1", "line 5, column 2 ('n'): '12.7ab' is not a whole number"),
        ("s,12.7,1", "line 5, column 2 ('n')"),
        ("s,2147483648,1", "line 5, column 2 ('n')"),
        ("s,0xFFFFFFFF,1", "line 5, column 2 ('n')"),
        ("s,nan,1", "line 5, column 2 ('n')"),
        ("s,1,1e39", "line 5, column 3 ('x'): '1e39' is not a number that fits float32"),
        ('s,1,"1,5"', "line 5, column 3 ('x')"),
        ("s\0,1,2", "line 5, column 1 ('s'): 's\\x00' ends in a NUL"),
        ("s,1", "line 5: 2 cells, where the header has 3"),
        ("s,1,2,3", "line 5: 4 cells, where the header has 3"),
        ('s,5" nail,1', "line 5, column 2: stray quote"),
        ('"s,t",1,"2"x', "line 5, column 3: stray quote"),
        ('s,"1,2', "line 5, column 2: a quote is not closed"),
    ],
)
def test_a_bad_row_is_located_and_follows_the_good_ones(write, row, message):
    path = write(f's,n,x\n"two\nlines",1,2\n\n{row}\nlater,3,4\n')
    rows, error = rows_before_error(ds.CSVDataset(path, ",", ["", 0, 0.0], shuffle=False))
    assert rows == [["two\nlines", 1, 2.0]]
    assert isinstance(error, DataError)
    assert f"{path}, {message}" in str(error)


def test_a_wide_table_fails_only_on_its_bad_row(write):
    rows = np.arange(20 * 150).reshape(20, 150).tolist()
    rows[8][120] = "x"
    path = write("\n".join(",".join(map(str, row)) for row in rows))
    options = {"column_defaults": [0] * 150, "column_names": [f"c{at}" for at in range(150)]}
    read, error = rows_before_error(ds.CSVDataset(path, shuffle=False, **options))
    assert read == rows[:8]
    assert "line 9, column 121 ('c120')" in str(error)
    assert table(path, num_shards=2, shard_id=1, **options) == rows[10:]


def test_an_unclosed_quote_does_not_swallow_a_large_file(write, monkeypatch):
    monkeypatch.setattr(lines, "CHUNK_CHARACTERS", 50)
    monkeypatch.setattr(csv_rows, "MOST_ROW_CHARACTERS", 200)
    with pytest.raises(DataError, match="line 2, column 1: a quote is not closed within 200"):
        table(write('a,b\n"1,2\n' + "3,4\n" * 1000))


@pytest.mark.parametrize("names", [None, ["a", "b"]])
@pytest.mark.parametrize("text", ["a;b\n1,5;2\n", '"a";"b"\n1;2\n', "a\tb\n1\t2\n"])
def test_another_delimiter_is_named(write, text, names):
    with pytest.raises(DataError, match=r"line 1.*pass field_delim='(;|\\t)'"):
        table(write(text), column_names=names)


@pytest.mark.parametrize("title", ["Sales report\n\n", "Sales report,,\n,,\n", "Sales, 2020\n\n"])
def test_a_title_above_the_header_is_named_and_can_be_skipped(write, title):
    path = write(f"{title}a,b,c\n1,2,3\n")
    with pytest.raises(DataError, match=r"line 1.*title above the header, pass skip_lines"):
        table(path)
    assert table(path, skip_lines=1) == [["1", "2", "3"]]


@pytest.mark.usefixtures("any_chunk_size")
def test_skipped_lines_may_hold_anything_and_are_still_counted(write):
    with pytest.raises(DataError, match=r"line 5, column 1 \('a'\)"):
        table(write('5" nails\n\nnote\na\nx\n'), ",", [0], skip_lines=3)


def test_a_header_that_is_read_as_numbers_is_named(write):
    with pytest.raises(DataError, match="looks like a header"):
        table(write("a,b\n1,2\n"), ",", [0, 0], ["a", "b"])


def test_an_unnamed_first_column_gets_a_name(write):
    assert ds.CSVDataset(write(",a\n0,x\n")).get_col_names() == ["column_0", "a"]


def test_every_file_has_the_same_header(write):
    files = [write("", "0.csv"), write("a,b\n1,2\n", "1.csv"), write("a,b\n", "2.csv")]
    assert table([*files, write("a,b\n3,4", "3.csv")]) == [["1", "2"], ["3", "4"]]
    with pytest.raises(DataError, match=r"4\.csv, line 1: the header \['b', 'a'\] differs"):
        table([*files, write("b,a\n3,4", "4.csv")])


@pytest.mark.parametrize(
    ("text", "defaults", "message"),
    [
        ("a,a\n1,2\n", None, "names 'a' twice"),
        ("a,b\n", None, "no valid data"),
        ("", None, "no valid data"),
        ("a\n1\n", [0, 0], "column_defaults has 2 values"),
    ],
)
def test_unusable_files(write, text, defaults, message):
    with pytest.raises(DataError, match=message):
        table(write(text), column_defaults=defaults)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"field_delim": ",,"}, ValueError),
        ({"field_delim": '"'}, ValueError),
        ({"field_delim": 1}, TypeError),
        ({"column_defaults": 0}, TypeError),
        ({"column_defaults": [None]}, TypeError),
        ({"column_defaults": [2**31]}, ValueError),
        ({"column_defaults": [1e39]}, ValueError),
        ({"column_names": ["a", "a"]}, ValueError),
        ({"skip_lines": -1}, ValueError),
    ],
)
def test_bad_arguments(write, options, error):
    with pytest.raises(error, match=next(iter(options))):
        ds.CSVDataset(write("a\n1\n"), **options)


@pytest.mark.usefixtures("any_chunk_size")
def test_batches_shards_and_resuming(write):
    path = write("n\n" + "".join(f"{number}\n" for number in range(50)))

    def batches(default=0):
        data = ds.CSVDataset(path, ",", [default], shuffle=False, num_shards=2, shard_id=1)
        return data.batch(10).create_tuple_iterator(num_epochs=1)

    first, resumed = batches(), batches()
    assert next(first)[0].tolist() == list(range(25, 35))
    resumed.load_state_dict(first.state_dict())
    assert [batch.tolist() for (batch,) in resumed] == [list(range(35, 45)), list(range(45, 50))]
    with pytest.raises(StateError):
        batches(0.0).load_state_dict(first.state_dict())
