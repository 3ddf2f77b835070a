import gzip

import numpy as np
import pytest

from bitkin import FileFormatError
from bitkin.io.files import Source
from bitkin.io.tables._supervision import read_label_sets, read_labels, read_triplets

LABELS = ["007", "NA", "7", "é, ü", "007", "NA"]


@pytest.fixture
def write(tmp_path):
    def write(content, name="my file.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        '007\nNA\n7\n"é, ü"\n007\nNA',
        '\ufeff007 \r\nNA\r\n\r\n7\r\n"é, ü"\r\n007\r\nNA\r\n\r\n',
        '"007";;\n"NA";;\n;;\n"7";;\n"é, ü";;\n"007";;\n"NA";;\n',
    ],
)
def test_labels_stay_as_typed(write, text):
    assert read_labels(write(text), 6).tolist() == LABELS
    assert read_labels(write(gzip.compress(text.encode()), "a.gz"), 6).tolist() == LABELS


def test_a_heading_is_known_by_its_name_and_the_count_or_else_by_a_flag(write):
    assert read_labels(write("Export\n\nlabel\na\nb\na\n"), 3).tolist() == ["a", "b", "a"]
    assert read_labels(write("label\na\nb\n"), 3).tolist() == ["label", "a", "b"]
    with pytest.raises(FileFormatError, match="--header"):
        read_labels(path := write("intent\na\nb\na\n"), 3)
    assert read_labels(Source(str(path), header=True), 3).tolist() == ["a", "b", "a"]


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_a_column_is_found_under_a_title_in_any_case(write, separator):
    rows = [f'{i}{separator}"{label}"' for i, label in enumerate(LABELS)]
    path = write("\n".join(["Export, May", "", f"{separator} Intent ", *rows]))
    assert read_labels(path, 6, "intent").tolist() == LABELS


def test_label_sets(write):
    expected = [["a", "b"], [], ["c"]]
    assert read_label_sets(write("a; b\n\nc\n"), 3) == expected
    assert read_label_sets(write('id,tags\n0,"a,b"\n1,\n2,c\n'), 3, "tags") == expected


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        ("a\nb\n", None, "2 labels, for 3 vectors"),
        ("a\nb\na\nb\n", None, "4 labels"),
        ("label\na\n\na\n", None, "line 3: its label is empty"),
        ("0,a\n1,b\n2,a\n", None, "line 1: it has several columns"),
        ("id,y\n0,a\n1,\n2,a\n", "y", "line 3: its label is empty"),
        ("id,y\n0,a\n1,b,c\n2,a\n", "y", "line 3: it has 3 cells"),
        ("y,y\na,a\n", "y", "line 1: more than one column"),
        ("id,y\n0,a\n", "z", "no column called 'z'"),
        ("é\nb\né\n".encode("latin-1"), None, "UTF-8"),
        ("a\nb\na\n".encode("utf-16-le"), None, "UTF-8"),
    ],
)
def test_bad_labels_are_named(write, content, column, message):
    with pytest.raises(FileFormatError, match=message):
        read_labels(write(content), 3, column)


@pytest.mark.parametrize(
    "text",
    [
        "0,1,2\n3,4,5",
        "0  1 2\n\n3 4 5\n",
        "My triplets, 2026\nanchor;similar;dissimilar\n0;1,0;2\n;;\n3;4;5\n",
        ",Negative,Anchor,Positive\n0,2,0,1\n1,5,3,4\n",
        "0.00e+00 1.00e+00 2.00e+00\n3.00e+00 4.00e+00 5.00e+00\n",
    ],
)
def test_triplets_as_people_write_them(write, text):
    assert np.array_equal(read_triplets(write(text), 6), [[0, 1, 2], [3, 4, 5]])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1,2\n3,4,6\n", "line 2: 6 is not one of the rows"),
        ("0,1,2\n3,4\n", "line 2: it has 2 cells"),
        ("O,1,2\n3,4,5\n", "line 1: 'O'"),
        ("0;1.000;2\n", "'1.000' has a decimal mark or"),
        ("0,-1,2\n", "-1 is not one of the rows"),
        ("a,b,c\n", "no row of numbers"),
    ],
)
def test_bad_triplets_are_named(write, text, message):
    with pytest.raises(FileFormatError, match=message):
        read_triplets(write(text), 6)
