import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

import bitkin

ROWS = reference.embeddings(60, 20)[0]


@pytest.fixture
def files(command):
    np.save("X.npy", ROWS[:50])
    np.save("more.npy", ROWS[50:52])
    np.savetxt("queries.csv", ROWS[48:52], delimiter=",")
    Path("ids.txt").write_text("".join(f"doc {row}\n" for row in range(50)))
    Path("two.txt").write_text("doc 3\n=new\n")


def searched(command, options=""):
    return pd.read_csv(io.StringIO(command(f"vectors search index queries.csv {options}").out))


@pytest.mark.parametrize("options", ["", "--metric euclidean --store float32", "--store none"])
def test_a_search_prints_what_the_index_finds(command, files, options):
    command(f"vectors build X.npy {options} -o index")
    table, (distances, ids) = searched(command, "-k 3"), bitkin.load("index").search(ROWS[48:52], 3)
    assert list(table) == ["query", "rank", "id", "distance"]
    assert_array_equal(table[["query", "rank"]], np.argwhere(np.ones((4, 3))) + np.array([0, 1]))
    assert_array_equal(table.id, ids.ravel())
    assert_allclose(table.distance, distances.ravel(), rtol=1e-6)
    assert ids[:2, 0].tolist() == [48, 49]
    assert "VectorIndex" in command("info index").out


def test_changes_by_text_ids(command, files):
    command("vectors build X.npy --ids ids.txt -o index")
    assert "already" in command("vectors add index more.npy --ids two.txt", 2).err
    command("vectors add index more.npy --ids two.txt --replace")
    command("vectors calibrate index queries.csv")
    assert searched(command, "-k 1").id.tolist() == ["doc 48", "doc 49", "doc 3", "'=new"]
    assert set(searched(command, "--allowed two.txt").id) == {"doc 3", "'=new"}
    command("vectors remove index --ids two.txt -o fewer")
    assert (len(bitkin.load("index")), len(bitkin.load("fewer"))) == (51, 49)


def test_a_hasher_goes_into_the_index(command, files):
    command("hash fit X.npy --method itq --bits 16 -o hasher")
    assert "--store none" in command("vectors build X.npy --hasher hasher -o index").err
    command("vectors build X.npy --hasher hasher --store none -o index")
    Path("hasher").unlink()
    assert searched(command, "-k 1").id.tolist()[:2] == [48, 49]


def test_mistakes_are_named_before_anything_is_printed(command, files):
    command("vectors build X.npy -o index")
    np.save("narrow.npy", ROWS[:, :9])
    np.save("codes.npy", bitkin.pack_bits(ROWS))
    command("index build codes.npy -o flat")
    for line, message in {
        "vectors search index narrow.npy": "9 dimensions",
        "vectors search index X.npy --recall 95": "recall",
        "vectors search flat X.npy": "an index of vectors",
        "index search index codes.npy": "VectorIndex",
        "vectors build X.npy --ids two.txt -o other": "50",
        "vectors add index X.npy --replace": "--ids",
    }.items():
        printed = command(line, 2)
        assert message in printed.err
        assert not printed.out


def test_the_graph_is_the_indexs_own(command, files):
    command("vectors build X.npy --ids ids.txt -o index")
    command("vectors add index more.npy --ids two.txt --replace")
    index, done = bitkin.load("index"), command("vectors graph index -k 3 --progress --threads 2")
    table, (distances, ids) = pd.read_csv(io.StringIO(done.out)), index.neighbor_graph(3)
    assert list(table) == ["id", "rank", "neighbor", "distance"]
    assert_array_equal(table.id.str.lstrip("'"), index.ids.repeat(3))
    assert_array_equal(table["rank"], np.tile([1, 2, 3], 51))
    assert_array_equal(table.neighbor.str.lstrip("'"), ids.ravel())
    assert_allclose(table.distance, distances.ravel(), rtol=1e-6)
    assert "0/51" in done.err
    assert not command("vectors graph index").err
    assert "recall" in command("vectors graph index --recall 95", 2).err


@pytest.mark.parametrize("n_rows", [0, 1, 3])
def test_the_graph_of_a_few_rows_has_no_empty_place(command, n_rows):
    np.save("X.npy", ROWS[:n_rows])
    command("vectors build X.npy -o index")
    assert len(command("vectors graph index").out.split()) == 1 + n_rows * (n_rows - 1)
