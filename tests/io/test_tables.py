"""What programs and people write into tables is read back as it was meant."""

import csv
import json
import os
import threading
import unicodedata

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from bitkin import FileFormatError
from bitkin.io import read_vectors
from bitkin.io.files import Source
from bitkin.io.tables import holds_texts, read_grouped, read_ids, read_texts


def names_of(grouped):
    [(names, places)] = grouped.groups
    return names[places].tolist()


def by_csv(columns, path):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def by_duckdb(form):
    def write(columns, path):
        duckdb.from_arrow(pl.DataFrame(columns).to_arrow()).query(
            "t", f"COPY t TO '{path}' ({form})"
        )

    return write


def by_polars_csv(columns, path):
    lists = {name: list(map(json.dumps, columns[name])) for name in ("labels", "vector")}
    pl.DataFrame(columns | lists).write_csv(path, separator=";")


WRITERS = {
    "csv": by_csv,
    "pandas": lambda columns, path: pd.DataFrame(columns).to_csv(path),
    "pandas JSON": lambda c, path: pd.DataFrame(c).to_json(
        path, orient="records", lines=True, double_precision=15
    ),
    "pandas Parquet": lambda columns, path: pd.DataFrame(columns).to_parquet(path),
    "polars": by_polars_csv,
    "polars JSON": lambda columns, path: pl.DataFrame(columns).write_ndjson(path),
    "polars Parquet": lambda columns, path: pl.DataFrame(columns).write_parquet(path),
    "DuckDB": by_duckdb("FORMAT csv, HEADER"),
    "DuckDB JSON": by_duckdb("FORMAT json"),
}
numbers = st.floats(-1e9, 1e9).map(lambda x: round(x, 2) + 0.0625)
words = st.text("ab é,;|'\"\\=[", min_size=1, max_size=6).map(lambda text: f"x{text}y")
rows = st.tuples(
    st.text("ab é,;|'\"\\\n#", max_size=9).map(lambda text: f"x{text}y"),
    st.lists(words, min_size=1, max_size=3, unique=True),
    numbers,
    st.lists(numbers, min_size=3, max_size=3),
    st.integers(2**62, 2**63 - 1),
)


@pytest.mark.filterwarnings("ignore:.*quotation marks join")
@pytest.mark.parametrize("writer", WRITERS)
@settings(max_examples=15)
@given(st.lists(rows, min_size=1, max_size=4))
def test_a_written_table_reads_back(tmp_path, writer, rows):
    names = "text", "labels", "value", "vector", "id"
    columns, path = (
        dict(zip(names, map(list, zip(*rows, strict=True)), strict=True)),
        tmp_path / "t",
    )
    WRITERS[writer](columns, path)
    texts, grouped = read_texts(path), read_grouped(path, ["value"], ["text"])
    assert (texts.texts, texts.labels) == (columns["text"], columns["labels"])
    assert names_of(grouped) == columns["text"]
    assert_allclose(grouped.values[0], columns["value"])
    assert read_ids(path).tolist() == columns["id"]
    assert_allclose(read_vectors(Source(str(path), drop=["text"])), columns["vector"])


@pytest.fixture
def write(tmp_path):
    def write(text, name="table.csv"):
        (tmp_path / name).write_text(text, "utf-8")
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["('a', 'b c')", "('d',)"], [["a", "b c"], ["d"]]),
        (["[np.str_('a'), np.str_(\"it's\")]", "[]"], [["a", "it's"], []]),
        (["['a' 'b'\n 'c']", "array(['d'], dtype='<U1')"], [["a", "b", "c"], ["d"]]),
        (["{'a'}", "set()"], [["a"], []]),
        (['{a,"b, c",NULL}', "{}"], [["a", "b, c"], []]),
        (["[web 2, x]", "[mp3]"], [["web 2", "x"], ["mp3"]]),
        (["[ 4 27]", "[np.int64(3)]"], [["4", "27"], ["3"]]),
        (["[1, 0, 0]", "[0. 1. 1.]"], [["0"], ["1", "2"]]),
        (
            ["<u:1> <u:2>", "<u:1><u:3>", "http://a/1 http://a/2"],
            [["<u:1>", "<u:2>"], ["<u:1>", "<u:3>"], ["http://a/1", "http://a/2"]],
        ),
        (["[draft]", "(none)", "a b"], [["[draft]"], ["(none)"], ["a b"]]),
        ([unicodedata.normalize("NFD", "é"), "é"], [["é"], ["é"]]),
    ],
)
def test_lists_in_a_cell(tmp_path, cells, expected):
    by_csv({"text": ["a"] * len(cells), "labels": cells}, tmp_path / "a.csv")
    assert read_texts(tmp_path / "a.csv").labels == expected


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ('__label__a "cod, chips\n__label__b tart __label__c\n', [["a"], ["b", "c"]]),
        ('"cod, chips\t<u:a>\ntart\t<u:b> <u:c>\n', [["u:a"], ["u:b", "u:c"]]),
        ('text,subject_uris\n"""cod, chips",<u:a>\ntart,<u:b> <u:c>\n', [["u:a"], ["u:b", "u:c"]]),
        (
            '{"text": "\\"cod, chips", "subjects": [{"uri": "u:a", "label": "A"}]}\n'
            '{"text": "tart", "subjects": []}',
            [["u:a"], []],
        ),
        ('0\t"cod, chips\n1,2\ttart\n', [["0"], ["1", "2"]]),
    ],
    ids=["fastText", "Annif TSV", "Annif CSV", "Annif JSONL", "PECOS"],
)
def test_the_files_of_other_taggers(write, text, labels):
    assert holds_texts(path := write(text, "corpus"))
    assert (read_texts(path).texts, read_texts(path).labels) == (['"cod, chips', "tart"], labels)


@pytest.mark.filterwarnings("ignore:.*not taken as features")
@pytest.mark.parametrize(
    "text",
    [
        'the 0.5 1 -2\n" 3 4.5 6\n. . . 7 8 9\n',
        "3 3\n</s> 0.5 1 -2 \n# 3 4.5 6 \n1999 7 8 9 \n",
        "# id,a,b,c\n7,0.5,1,-2\n3,3,4.5,6\n9,7,8,9\n",
        "movieId;a;b;c\n7;0,5;1;-2\n3;3;4,5;6\n9;7;8;9\n",
        "cat,0.5,1,-2\ndog,3,4.5,6\nelk,7,8,9\n",
        'name,v\na,"{0.5,1,-2}"\nb,[3.  4.5 6. ]\nc,"[np.float32(7.0), 8, 9]"\n',
        '{"a": 0.5, "b": true, "c": -2}\n{"c": 6, "a": 3, "b": 4.5}\n{"a": 7, "b": 8, "c": 9}\n',
    ],
)
def test_vectors_beside_words_and_ids(write, text):
    assert_array_equal(read_vectors(write(text)), [[0.5, 1, -2], [3, 4.5, 6], [7, 8, 9]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("NA,NA,0.5\n1,2,3\n", "line 1: 'NA'"),
        (",,.5\n1,2,3\n", "line 1: ''"),
        ("?,?,.5\n1,2,3\n", r"line 1: '\?'"),
        ("land,2019,2020\nfi,1.5,2\n", "--header"),
        ("sku,a,b\n1,.5,.5\n2,.1,.7\n3,.2,.4\n", "'sku' could be ids or a feature"),
        ("a,b\n1,2\n3,4\n5,6\n7,8\n16,20\n", "line 6: it is the sum of the rows"),
        ("3 2\na .1 .2\nb .3 .4\n", "2 rows, but declares 3"),
        ("v\n[0.1 0.2 ... 0.9]\n", "items left out"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*not taken as features")
def test_no_row_or_id_is_taken_wrongly_in_silence(write, text, message):
    with pytest.raises(FileFormatError, match=message):
        read_vectors(write(text))


def test_stray_quotation_marks_are_never_silent(write):
    text = 'text\tlabels\n"it began\ta\ndull\tb\nit ended"\tc\n'
    with pytest.raises(FileFormatError, match=r"line 2: quotation marks join 3 lines.*--no-quotes"):
        read_texts(write(text))
    assert read_texts(Source(str(write(text)), quotes=False)).labels == [["a"], ["b"], ["c"]]
    with pytest.warns(UserWarning, match="quotation marks join 3 lines"):
        read_texts(write(text.replace("\t", ",")))


def test_a_long_cell_leaves_pythons_own_limit_alone(write):
    limit = csv.field_size_limit()
    assert read_vectors(write('v\n"' + str([0.123456789] * 20_000) + '"\n')).shape == (1, 20_000)
    assert csv.field_size_limit() == limit


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read_as_a_file_is(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    (writer := threading.Thread(target=pipe.write_text, args=["a,b\n1,2\n"])).start()
    assert_array_equal(read_vectors(pipe), np.array([[1, 2]]))
    writer.join()


@pytest.mark.parametrize(
    ("last", "cause"), [("b\0,1\n", "it is not UTF-8"), ('"b,1', "a quotation mark is never")]
)
def test_a_fault_far_down_a_file_is_given_its_line(tmp_path, last, cause):
    (path := tmp_path / "a.csv").write_text('g,v\n"two\nlines",1\n' + "a,1\n" * 9000 + last)
    with pytest.raises(FileFormatError, match=f"line 9004: {cause}"):
        read_grouped(path, ["v"], ["g"])


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
def test_groups_in_parquet_are_normalised_and_may_be_missing(tmp_path, kind):
    names = pl.Series(["\u00e9", None, "e\u0301", "", "b"] * 30_000, dtype=kind)
    pl.DataFrame({"g": names, "v": 1.0}).write_parquet(path := tmp_path / "a.parquet")
    assert (
        names_of(read_grouped(path, ["v"], ["g"])) == ["\u00e9", None, "\u00e9", None, "b"] * 30_000
    )


def test_a_decimal_mark_may_be_settled_far_down_a_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("a;b\n" + "1,250;2,500\n" * 2000 + "1,5;2,5\n")
    assert_array_equal(read_vectors(path)[[0, -1]], [[1.25, 2.5], [1.5, 2.5]])


@pytest.mark.parametrize("lists", [[["a"], ["b", "c"]], [[1], [2, 3]]])
def test_a_list_in_parquet_is_a_group_named_as_it_prints(tmp_path, lists):
    pl.DataFrame({"g": lists, "v": 1.0}).write_parquet(path := tmp_path / "a.parquet")
    assert names_of(read_grouped(path, ["v"], ["g"])) == list(map(str, lists))
