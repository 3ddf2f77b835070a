import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose

HASHES = [0xF0F0F0F0F0F0F0F0, 0xF0F0F0F0F0F0F0F3, 0x0123456789ABCDEF, 0]
SIGNED = [value - (value >> 63 << 64) for value in HASHES]
FILES = ["a.jpg", "b, 2.jpg", "=c.jpg", "007"]
KEPT = """id,keeper,distance
a.jpg,"b, 2.jpg",2
"b, 2.jpg","b, 2.jpg",0
'=c.jpg,'=c.jpg,0
007,007,0
"""


def write(path, hashes, prefer=(1, 2.5, 1, 1)):
    frame = pd.DataFrame({"File": FILES, "hash": hashes, "size": prefer})
    if path.endswith("parquet"):
        frame.to_parquet(path)
    elif path.endswith("jsonl"):
        frame.to_json(path, orient="records", lines=True)
    else:
        Path(path).write_text("My pictures\n\n" + frame.to_csv(sep=";", index=False))


@pytest.mark.parametrize("path", ["t.csv", "t.jsonl", "t.parquet"])
@pytest.mark.parametrize("hashes", [HASHES, SIGNED, [f"{value:016x}" for value in HASHES]])
def test_hex_and_integers_in_any_table(command, path, hashes):
    write(path, hashes)
    done = command(f"dedupe {path} --hash hash --id file --radius 2 --prefer size")
    assert done.out == KEPT
    assert "4 rows; hashes: 'hash'" in done.err


def test_bytes_dates_and_default_ids(command):
    dates = ["2024-01-01", "2024-01-01 08:00", "2020-01-01T00:00Z", "2020-01-01"]
    write("t.parquet", [value.to_bytes(8) for value in HASHES], dates)
    line = "dedupe t.parquet --hash hash --radius 2"
    assert command(f"{line} --id file --prefer size").out == KEPT
    assert command(line).out.split()[1:] == ["0,0,0", "1,0,2", "2,2,0", "3,3,0"]


@pytest.mark.parametrize(
    ("hashes", "message"),
    [
        ("ab12 cd34 ef5 0000", "line 4: the hash is 'ef5', which has 3 digits"),
        ("ab12 cd34 efg5 0000", "line 4: the hash is 'efg5', which has 'g'"),
        ("11 22 3x3 44 55", "line 4: the hash is '3x3'"),
        ("11 1.23457E+18 33", "line 3: the hash is '1.23457E+18', which is a float"),
        ("1234567890123450000 -987654321098765000", "line 2: the hash has been rounded"),
        ("ab12 NULL cd34", "line 3: the hash is missing"),
        ("1234567812345678 8765432187654321", "--base"),
        ("-2000000000 1000000000", "--bits"),
    ],
)
def test_what_cannot_be_read_surely_is_refused(command, hashes, message):
    Path("t.csv").write_text("\n".join(["hash", *hashes.split()]))
    assert message in command("dedupe t.csv --hash hash", status=2).err


def test_flags_settle_a_doubt_and_ids_must_differ(command):
    Path("t.csv").write_text("id,hash\na,-2000000000\na,147483648\n")
    assert command("dedupe t.csv --hash hash --bits 32 --radius 1").out.endswith("1,0,1\n")
    error = command("dedupe t.csv --hash hash --bits 32 --id id", status=2).err
    assert "line 3: the id 'a' is also that of line 2" in error


def test_an_index_of_a_column_of_hashes(command):
    Path("t.csv").write_text("id,print\nx,f0\ny,e0\nz,0f\n")
    Path("q.csv").write_text("print\ne0\n")
    assert "--hash COLUMN" in command("index build t.csv -o index", status=2).err
    command("index build t.csv --hash print --ids t.csv -o index")
    assert command("index search index q.csv --hash print -k 2").out.endswith("0,2,x,1\n")
    assert "--tanimoto" in command("index search index q.csv --threshold 1", status=2).err
    command("index build t.csv --hash print --ids t.csv --tanimoto -o index")
    found = command("index search index q.csv --hash print --threshold 0.75").out
    assert found.split() == ["query,rank,id,similarity", "0,1,y,1.0", "0,2,x,0.75"]
    assert "--threshold" in command("index search index q.csv --radius 1", status=2).err


VECTORS = [[3.0, 4.0, 0.0], [4.0, 3.0, 0.0], [0.0, 0.5, -2.0], [0.0, 1.0, -4.0]]


@pytest.mark.parametrize("path", ["t.csv", "t.jsonl", "t.parquet"])
def test_vectors_in_any_table(command, path):
    write(path, VECTORS)
    done = command(f"dedupe {path} --vectors hash --id file --radius 0.05 --prefer size")
    assert done.out.splitlines() == [
        "id,keeper,distance",
        'a.jpg,"b, 2.jpg",0.04',
        '"b, 2.jpg","b, 2.jpg",0.0',
        "'=c.jpg,'=c.jpg,0.0",
        "007,'=c.jpg,0.0",
    ]
    assert "4 rows; vectors: 'hash'" in done.err


def test_vectors_in_an_array(command):
    np.save("X.npy", VECTORS)
    Path("ids.txt").write_text("a\nb\nc\n007\n")
    found = command("dedupe X.npy --radius 0.03").out
    assert found.split()[1:] == ["0,0,0.0", "1,1,0.0", "2,2,0.0", "3,2,0.0"]
    found = command("dedupe X.npy --radius 1.5 --metric euclidean --ids ids.txt --threads 2").out
    assert found.split()[1:] == ["a,a,0.0", "b,a,1.4142135", "c,c,0.0", "007,007,0.0"]
    np.save("none.npy", np.empty((0, 3)))
    assert command("dedupe none.npy --radius 0.1").out == "id,keeper,distance\n"


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("store", ["float32", "auto"])
def test_a_radius_of_0_finds_the_exact_copies(command, metric, store):
    np.save("X.npy", np.tile(reference.embeddings(600, 40)[0], (2, 1)))
    done = command(f"dedupe X.npy --radius 0 --metric {metric} --store {store}")
    assert done.out.split()[1:] == [f"{row},{row % 600},0.0" for row in range(1200)]


def test_the_groups_are_those_of_all_the_distances_and_progress_is_shown(command):
    rows = reference.embeddings(2200, 24)[0]  # more than one block of the table
    rows[1500:] = rows[:700] + 0.03 * rows.std() * np.random.default_rng(0).normal(size=(700, 24))
    pd.DataFrame({"v": list(rows)}).to_parquet("t.parquet")
    distances, expected = reference.float_distances(rows, rows, "cosine"), np.full(2200, -1)
    for row in range(2200):
        if expected[row] < 0:
            expected[(expected < 0) & (distances[row] <= 0.01)] = row
    done = command("dedupe t.parquet --vectors v --radius 0.01 --progress")
    table = pd.read_csv(io.StringIO(done.out))
    assert (table.keeper == expected).mean() > 0.99
    assert_allclose(table.distance, distances[table.id, table.keeper], atol=1e-6)
    assert table.distance.max() <= 0.01
    assert all(step in done.err for step in ("reading", "adding", "grouping"))


@pytest.mark.parametrize("path", ["t.csv", "t.jsonl", "t.parquet"])
@pytest.mark.parametrize(
    ("last", "message"),
    [([1.0], "unlike most"), (None, "missing"), ([0.0] * 3, "zeros"), ([1, None, 2], "")],
)
def test_a_bad_vector_is_refused_with_its_line(command, path, last, message):
    write(path, [*VECTORS[:3], last])
    error = command(f"dedupe {path} --vectors hash --radius 0.1", status=2).err
    assert {"t.csv": "line 7", "t.jsonl": "line 4", "t.parquet": "row 3"}[path] in error
    assert message in error


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("t.csv --radius 0.1", "either --hash COLUMN or --vectors COLUMN"),
        ("t.csv --vectors hash --hash hash", "either --hash"),
        ("t.csv --vectors hash", "need a --radius"),
        ("t.csv --vectors hash --radius nan", "a number of at least 0"),
        ("t.csv --vectors hash --radius 0.1 --recall 95", "--recall must be"),
        ("t.csv --vectors hash --radius 0.1 --bits 8", "--bits is for hashes"),
        ("t.csv --vectors hash --radius 0.1 --ids t.csv", "--id COLUMN"),
        ("t.csv --vectors file --radius 0.1", "line 4: its vector in 'File' is missing"),
        ("t.csv --vectors other --radius 0.1", "no column called 'other'"),
        ("t.csv --hash size --radius 0.5", "whole number"),
        ("t.csv --hash size --metric cosine", "--metric is for vectors"),
        ("X.npy --radius 0.1 --id file", "--ids FILE"),
        ("X.npy --radius 0.1 --prefer size", "X.npy is an array"),
        ("X.npy --radius 0.1 --ids two.txt", "2 ids, for 4 rows"),
        ("zeros.npy --radius 0.1", "Row 0 of zeros.npy is all zeros"),
        ("codes.npy --radius 2", "bitkin index duplicates"),
    ],
)
def test_mistakes_are_named_before_anything_is_printed(command, line, message):
    write("t.csv", VECTORS)
    Path("two.txt").write_text("a\nb\n")
    for name, array in {
        "X": VECTORS,
        "zeros": np.zeros((2, 3)),
        "codes": np.eye(2, dtype="u8"),
    }.items():
        np.save(name, array)
    done = command(f"dedupe {line}", status=2)
    assert message in done.err
    assert not done.out
