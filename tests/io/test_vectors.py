import gzip
import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bitkin import FileFormatError
from bitkin.io import read_vectors
from bitkin.io.tables._vectors import vector_blocks

X = np.random.default_rng(0).integers(-999, 999, (70, 5)) / 64
FRAME = pd.DataFrame(X)
NAMED = FRAME.add_prefix("größe ")


def written(write, *arguments, **options):
    write(stream := io.BytesIO(), *arguments, **options)
    return stream.getvalue()


def vecs(array, dtype):
    return b"".join(np.int32(len(row)).tobytes() + row.astype(dtype).tobytes() for row in array)


def both_ways(path):
    return read_vectors(path), np.concatenate(list(vector_blocks(path)))


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("bitkin.io.tables._vectors.BLOCK_VALUES", 80)
    monkeypatch.setattr("bitkin.io.tables._csv.BLOCK_CHARACTERS", 80)


FORMS = {
    "a.npy": written(np.save, X),
    "fortran.npy": written(np.save, np.asfortranarray(X.astype(">f4"))),
    "é b.FVECS": vecs(X, "<f4"),
    "plain.csv": FRAME.to_csv(index=False, header=False),
    "numbered.csv": FRAME.to_csv(index=False),
    "excel.csv": "\ufeffTitle;;\r\n\r\n"
    + NAMED.to_csv(index=False, sep=";", decimal=",", lineterminator=" \r\n;;\r\n").rstrip(),
    "quoted.csv": NAMED.to_csv(index=False, decimal=","),
    "tabs.tsv": "Vectors, 2020\n" + NAMED.to_csv(index=False, sep="\t", decimal=","),
    "numpy.txt": written(np.savetxt, X, header="five, of them"),
    "commas.txt": written(np.savetxt, X, delimiter=", "),
    "columns.parquet": written(NAMED.to_parquet),
    "lists.parquet": written(pd.DataFrame({"text": "a", "embedding": list(X)}).to_parquet),
}


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_vectors(tmp_path, name, gzipped):
    content = FORMS[name].encode() if isinstance(FORMS[name], str) else FORMS[name]
    path = tmp_path / (name + ".gz" * gzipped)
    path.write_bytes(gzip.compress(content) if gzipped else content)
    assert_array_equal(both_ways(path), [X, X])


def test_bvecs_are_bytes(tmp_path):
    (tmp_path / "a.bvecs").write_bytes(vecs(octets := np.uint8(abs(X) * 16), "u1"))
    for found in both_ways(tmp_path / "a.bvecs"):
        assert_array_equal(found, octets, strict=True)


@pytest.mark.parametrize(
    "content",
    [
        FRAME.to_csv().encode(),
        NAMED.assign(ID=[f"doc {i}" for i in range(70)]).to_csv(index=False).encode(),
        NAMED.to_csv(index_label=False).encode(),
        written(NAMED.set_index(np.arange(70) ** 2).to_parquet),
    ],
    ids=["index", "id", "as R writes", "parquet"],
)
def test_ids_are_not_features(tmp_path, content):
    (tmp_path / "table").write_bytes(content)
    with pytest.warns(UserWarning, match="not taken as features"):
        assert_array_equal(read_vectors(tmp_path / "table"), X)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"1.5,2\n3,x\n", "line 2: 'x' is not a finite number"),
        ("a.csv", b"1.5,x\n3,4\n", "line 1: 'x' is not a finite number"),
        ("a.csv", b"1.5,2\n\n3,nan\n", "line 3: 'nan' is not"),
        ("a.csv", b"1.5,2,3\n3,,4\n", "line 2: '' is not"),
        ("a.csv", b"a,b\n#DIV/0!,2\n3,4\n", "line 2: '#DIV/0!' is not"),
        ("a.csv", b"1.5,2\n3\n", "line 2: it has 1 cells"),
        ("a.csv", b"1,5;2\n3.5;4\n", "line 2: '3.5' is not a finite number, or not written like"),
        ("a.csv", b"1,500;2\n3;4\n", "line 1: '1,500' has a decimal mark or a thousands mark"),
        ("a.csv", b"0,1\n3,4\n", "line 1: it could be a vector or a header"),
        ("a.csv", b"a,b\n", "no row of numbers"),
        ("a.fvecs", vecs(X, "<f4")[:-1], "ends inside row 69"),
        ("a.fvecs", vecs(X, "<f4") + vecs([X[0, :2]] * 2, "<f4"), "row 70 does not have"),
        ("a.fvecs", b"", "claims 0 dimensions"),
        ("a.npy", FORMS["a.npy"][:-8], "bytes follow"),
        ("a.npy", written(np.save, X[0]), "2-D"),
        ("a.npy", written(np.save, np.array([[None]])), "nothing is unpickled"),
        ("a.npy", b"1,2\n", "not a .npy file"),
        ("a.npy.gz", gzip.compress(FORMS["a.npy"])[:-9], "cut short"),
        ("a.parquet", written(NAMED.assign(note="a").to_parquet), "'note' does not hold only"),
        (
            "a.parquet",
            written(pd.DataFrame({"v": [[1, 2], [3]]}).to_parquet),
            "row 0: its vector in 'v' is missing",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_names_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    for read in read_vectors, lambda path: list(vector_blocks(path)):
        with pytest.raises(FileFormatError, match=message):
            read(tmp_path / name)
