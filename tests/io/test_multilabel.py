import contextlib
import gzip
import re
import warnings

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from bitkin import FileFormatError
from bitkin.io import read_multilabel

X, Y = [[1.5, 0, 2], [0, 3, 0], [4, 0, 0]], [[1, 1], [0, 0], [0, 1]]
FEATURES = "@attribute f0 INTEGER\n@ATTRIBUTE\t'f 1'\treal\n@attribute f2 numeric\n"
LABELS = "@attribute a {0,1}\n@attribute b {0,1}\n"
FILES = {
    "repository": "3 3 2\n0,1 0:1.5 2:2\n 1:3\n1 0:4\n",
    "libsvm": "# a comment\n0,1 0:1.5 2:2\n 1:3\n1 0:4 # another\n",
    "from one": "1,2 1:1.5 3:2\n2:3\n2 1:4\n",
    "untidy": "3  3\t2\n1, 0\t2:2  0:1.5\n 1:3 2:0\n1,1 0:4e0\n",
    "meka": f"% about\n@relation 'x: -C 2'\n{LABELS}{FEATURES}@data\n"
    "1,1,1.5,0,2\n0,0,0,3,0\n0,1,4,0,0\n",
    "meka, sparse": f"@relation 'x: -C -2'\n{FEATURES}{LABELS}@data\n"
    "{0 1.5,2 2,3 1,4 1}\n{1 3}\n{0 4,4 1}\n",
}


@pytest.fixture
def read(tmp_path):
    def read(text, name="données 1.txt", **options):
        content = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if name.endswith(".gz") else content)
        return read_multilabel(tmp_path / name, **options)

    return read


@pytest.mark.parametrize("name", FILES)
def test_each_format_however_it_is_saved(read, name):
    text = FILES[name]
    for data in (
        read(text),
        read(text[:-1], "a.gz"),
        read("\ufeff\n" + text.replace("\n", " \r\n\r\n")),
    ):
        assert (data.X.format, data.Y.format, data.X.dtype) == ("csr", "csr", np.float32)
        assert_array_equal(data.X.toarray(), X)
        assert_array_equal(data.Y.toarray(), Y)


def test_mulans_xml_picks_the_labels_and_nominal_values_keep_their_meaning(read, tmp_path):
    xml = tmp_path / "labels.xml"
    xml.write_text('<labels xmlns="urn:x"><label name="b"><label name="a"/></label></labels>')
    head = "@relation x\n@attribute a {1,0}\n@attribute c {red,blue}\n@attribute b {0,1}\n@data\n"
    for rows in "1,red,0\n0,blue,1\n", "{}\n{0 0,1 blue,2 1}\n":
        data = read(head + rows, labels=xml)
        assert (data.label_names, data.feature_names) == (["a", "b"], ["c=red", "c=blue"])
        assert_array_equal([data.X.toarray(), data.Y.toarray()], [np.eye(2)] * 2)
    assert read(head + rows, like=data).label_names == ["a", "b"]


def test_numbered_labels_take_their_names_from_a_file(read, tmp_path):
    (tmp_path / "names").write_text("007\nNA\n")
    for name in "repository", "libsvm", "from one":
        assert read(FILES[name], labels=tmp_path / "names").label_names == ["007", "NA"]


@pytest.mark.parametrize("text", ["3 2 1\n0 0:1\n \n0 1:1\n\n", "3 2 1\n0 0:1\n\n0 1:1\n"])
def test_a_row_with_no_label_and_no_feature_keeps_its_place(read, text):
    assert_array_equal(read(text).X.toarray(), [[1, 0], [0, 0], [0, 1]])


TRAIN = "0 1:1 3:1 5:1\n" * 30 + "1 2:1 4:1 6:1\n"


def test_a_test_file_keeps_the_training_sets_columns(read):
    test = read("1,7 3:5 5:1\n", like=read(TRAIN))
    assert_array_equal(test.X.toarray(), [[0, 0, 5, 0, 1, 0]])
    assert (test.label_names, test.Y.toarray().tolist()) == (["0", "1", "7"], [[0, 1, 1]])
    with pytest.warns(UserWarning, match="1 values are of features that the training set lacks"):
        assert read("0 1:1 3:1 9:1\n", like=read(TRAIN)).X.shape == (1, 6)


def test_another_index_base_is_never_silent(read):
    from_zero, from_one = read(re.sub(r"(\d):", lambda m: f"{int(m[1]) - 1}:", TRAIN)), read(TRAIN)
    assert_array_equal(read("0 0:1 2:1\n", like=from_one).X.toarray(), [[1, 0, 1, 0, 0, 0]])
    for train, text in (from_zero, "0 1:1 3:1 5:1\n"), (from_one, "0 2:1 4:1\n"):
        with pytest.raises(FileFormatError, match="looks as if it counts from"):
            read(text, like=train)
    assert read("0 2:1 4:1\n", like=from_one, index_base=0).X.indices.tolist() == [2, 4]
    with pytest.warns(UserWarning, match="may count from 0 or from 1"):
        read("0 3:1\n")


def test_arff_features_are_matched_by_name(read):
    train = read(FILES["meka"])
    swapped = FILES["meka"].replace("f0", "@").replace("f2", "f0").replace(" @ ", " f2 ")
    assert_array_equal(read(swapped, like=train).X.toarray(), np.fliplr(X))
    with pytest.raises(FileFormatError, match="lacks the training set's feature 'f2'"):
        read(FILES["meka"].replace("f2", "g"), like=train)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "holds no data"),
        ("2 3 2\n0 0:1\n\n1 3:1\n", "line 4: feature 3 is outside the 3 features"),
        ("1 3 2\n2 0:1\n", "line 2: label 2 is outside the 2 labels"),
        ("3 3 2\n0 0:1\n", "1 rows, but its header declares 3"),
        ("1 99999999999 2\n0 0:1\n", "line 1: the limits are"),
        ("0 0:1\n" * 5000 + "0 0:1,5\n", "line 5001: '0:1,5' is not feature:value"),
        ("0 0:1\ncat 0:1\n", "line 2: 'cat' is not a list of label numbers"),
        ("0.5 0:1\n", "line 1: label 0.5"),
        ("0 0:1 0:2\n", "line 1: feature 0 is given twice"),
        ("0 0:nan\n", "line 1: feature 0 is not a finite"),
        ("0 999999999:1\n", "line 1: feature 999999999 is outside"),
        (FILES["meka"].replace(": -C 2", ""), "which attributes are labels"),
        (FILES["meka"].replace("-C 2", "-C 2-weka.filters.Remove"), "not trusted"),
        (FILES["meka"].replace("-C 2", "-C 3"), "line 9: the label 'f0' is not 0 or 1"),
        (FILES["meka"] + "0,1,4,?,0\n", "line 12: 'f 1' is missing"),
        (FILES["meka"] + "0,1,4%\n", "line 12"),
        (FILES["meka"] + "0,2,4,0,0\n", "line 12"),
    ],
)
def test_a_malformed_file_is_named_with_its_line(read, text, message):
    with pytest.raises(FileFormatError, match=message):
        read(text)


@pytest.mark.parametrize("name", FILES)
def test_a_garbled_file_is_read_or_refused_and_nothing_else(read, name):
    rng, text, n_refused = np.random.default_rng(0), FILES[name], 200
    for _ in range(200):
        place, junk = (
            rng.integers(len(text)),
            "".join(rng.choice(list("09:,.-{}'%@#? \né\x1c"), rng.integers(3))),
        )
        with warnings.catch_warnings(action="ignore"), contextlib.suppress(FileFormatError):
            data = read(text[:place] + junk + text[place + rng.integers(4) :])
            assert data.X.shape[0] == data.Y.shape[0]
            n_refused -= 1
    assert 0 < n_refused < 200


@pytest.mark.filterwarnings("ignore:.*may count from 0 or from 1")
def test_public_files_give_their_published_counts(real_data):
    folder = real_data / "formats"
    entries = re.findall(
        r"^([\w-]+\.\w+)(?:, (\S+))?: .*\n  (.*)", (folder / "SOURCE.txt").read_text(), re.M
    )
    assert len(entries) == 6
    for name, xml, counts in entries:
        data = read_multilabel(folder / name, labels=folder / xml if xml else None)
        found = [*data.X.shape, data.X.nnz, data.Y.shape[1], data.Y.nnz]
        assert found == [int(n) for n in re.findall(r"\d+", counts)]


def test_all_that_weka_reads(read):
    text = r"""@relation 'x: -C 1' % the first is the label
@attribute 'Baker\'s'{0,1}
@attribute note string
@attribute bag relational
  @attribute inner numeric
@end bag
@attribute day date "dd/MM/yyyy"
@attribute x integer [0,10]
@data
1	'a, % b'	"1\n2"	02/01/1970	'1.5' % a comment
{3 "03/01/1970", 4 2},{0.5}
"""
    with pytest.warns(UserWarning, match="weights of its rows|text attributes"):
        data = read(text)
    assert (data.label_names, data.feature_names) == (["Baker's"], ["day", "x"])
    assert (data.X.toarray().tolist(), data.Y.toarray().tolist()) == (
        [[1, 1.5], [2, 2]],
        [[1], [0]],
    )
    with pytest.raises(FileFormatError, match="line 3: '@atribute note"):
        read(text.replace("@attribute note", "@atribute note"))


def test_a_pair_of_arrays(tmp_path):
    for name, matrix in ("X", X), ("Y", Y):
        scipy.sparse.save_npz(tmp_path / name, scipy.sparse.csr_matrix(matrix))
    data = read_multilabel(tmp_path / "X.npz", labels=tmp_path / "Y.npz")
    assert (data.X.toarray().tolist(), data.Y.toarray().tolist()) == (X, Y)
