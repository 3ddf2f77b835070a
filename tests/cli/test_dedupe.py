from pathlib import Path

import pandas as pd
import pytest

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
