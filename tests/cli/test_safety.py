"""A command loses nothing, and refuses parts that do not belong together."""

import shutil
import sys
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import releases

import bitkin

X = np.random.default_rng(0).normal(size=(40, 12))
BITS = np.random.default_rng(0).random((20, 166)) < 0.3
LITTLE = [np.packbits(row, bitorder="little").tobytes().hex() for row in BITS]


@pytest.fixture
def run(command):
    np.save("X.npy", X)
    for seed in 0, 1:
        command(f"hash fit X.npy --method lsh --seed {seed} -o hasher{seed}")
        command(f"hash encode hasher{seed} X.npy -o codes{seed}.npy")
    command("index build codes0.npy -o index")
    return command


def column(printed, place=2):
    return [line.split(",")[place] for line in printed.out.splitlines()[1:]]


@pytest.mark.parametrize(
    "line",
    [
        "vectors build X.npy -o",
        "index build codes1.npy -o",
        "hash fit X.npy --method lsh -o",
        "hash encode hasher1 X.npy -o",
        "hash encode hasher1 X.npy --weights -o",
    ],
)
def test_an_output_replaces_only_its_own_kind(run, line):
    np.save("mine.npy", X.astype("f4"))
    Path("notes.txt").write_text("mine")
    for name in "mine.npy", "notes.txt", "hasher0" if "index" in line else "index":
        before = Path(name).read_bytes()
        assert "--force" in run(f"{line} {name}", 2).err
        assert Path(name).read_bytes() == before
    run(f"{line} notes.txt --force")
    run(f"{line} notes.txt")


@pytest.mark.skipif(sys.platform == "win32", reason="needs modes")
def test_what_is_made_from_a_private_file_is_private(run):
    Path("X.npy").chmod(0o600)
    run("hash encode hasher0 X.npy -o a")
    run("vectors build X.npy -o b")
    np.save("public.npy", X)
    run("vectors add b public.npy -o c")
    assert {Path(name).stat().st_mode & 0o777 for name in ("a", "a.hasher.json", "b", "c")} == {
        0o600
    }


def test_codes_of_another_hasher_are_refused(run):
    run("hash encode hasher1 X.npy --weights -o weights.npy")
    run("index add index codes0.npy")
    for rest in "X.npy --model hasher1", "codes1.npy", "weights.npy --asymmetric":
        assert "another hasher" in run(f"index search index {rest}", 2).err
    assert "another hasher" in run("index add index codes1.npy", 2).err
    run("index search index X.npy --model hasher0")
    np.save("codes1.npy", np.load("codes1.npy")[:5])  # from elsewhere, for all that is known
    run("index search index codes1.npy")


def test_an_index_matches_columns_by_name(command):
    (table := pd.DataFrame(X).add_prefix("d")).to_csv("rows.csv", index=False)
    command("vectors build rows.csv -o index")
    table[sorted(table)][3:5].assign(note="x").to_parquet("sorted")
    pd.DataFrame(X[3:5]).to_csv("numbered.csv", index=False)
    for queries in "sorted", "numbered.csv":
        assert column(command(f"vectors search index {queries} -k 1")) == ["3", "4"]
    table.rename(columns={"d3": "other"}).to_csv("other.csv", index=False)
    assert "lacks ['d3']" in command("vectors add index other.csv", 2).err


def test_hex_is_read_as_the_indexs_was_or_the_order_is_asked_for(command):
    Path("t.csv").write_text("fp\n" + "\n".join(LITTLE))
    lines = ["#FPS1", "#num_bits=166", *(f"{text}\tm{n}" for n, text in enumerate(LITTLE))]
    Path("t.fps").write_text("\n".join(lines))
    command("index build t.csv --hash fp --bitorder little --bits 166 --tanimoto -o a")
    command("index build t.fps --tanimoto -o b")
    (index := bitkin.TanimotoIndex(166)).add(bitkin.pack_bits(BITS))
    bitkin.save(index, "c")
    assert bitkin.load("b").ids[7] == "m7"
    assert "--bitorder" in command("index search c t.csv --hash fp", 2).err
    for line in (
        "a t.csv --hash fp",
        "b t.csv --hash fp",
        "c t.fps",
        "c t.csv --hash fp --bitorder little",
    ):
        assert {*column(command(f"index search {line} -k 1"), 3)} == {"1.0"}
    shutil.copy(releases.FOLDER / "2/TanimotoIndex.bitkin", "old")
    Path("q.csv").write_text("fp\nfc\n")
    command("index search old q.csv --hash fp")


def test_texts_of_0_and_1_are_bits(command):
    Path("t.csv").write_text(f"h\n1{'0' * 63}\n1{'0' * 61}11\n{'1' * 40}\n")
    assert column(command("dedupe t.csv --hash h --radius 2")) == ["0", "2", "0"]
    Path("t.csv").write_text("h\n1011\n1010\n")
    assert "--base 2" in command("dedupe t.csv --hash h", 2).err


def test_an_update_reads_labels_as_the_fit_did(command):
    Path("a.csv").write_text("text,labels\n" + "purr,cat|pet\nbark,dog\n" * 4)
    Path("b.csv").write_text('text,labels\na town,"Paris, Texas"\n')
    command("tag fit a.csv -o model")
    command("tag update model b.csv")
    assert "Paris, Texas" in bitkin.load("model").classes_
    Path("a.csv").write_text("text,labels\n" + "purr,cat\nbark,dog\n" * 4)
    command("tag fit a.csv -o model")
    assert "--separator" in command("tag update model b.csv", 2).err
    command("tag update model b.csv --separator ''")
    assert bitkin.load("model").classes_.tolist() == ["Paris, Texas", "cat", "dog"]


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "010", "3"],
        ["-1", "2", "3"],
        [str(2**63), "1", "2"],
        ["id", "a, b", 'say "c"'],
        ["-w", "@m", " b "],
        ["e\u0301", "=a", "c"],
        [uuid.UUID(int=n) for n in range(3)],
    ],
    ids=str,
)
@pytest.mark.parametrize("name", ["table.csv", "table.parquet"])
def test_ids_come_back_as_they_went_in(command, name, ids):
    np.save("X.npy", X[:3])
    table = pd.DataFrame({"size": 1, "chunkId": ids})
    table.to_csv(name, index=False, quoting=1) if "csv" in name else table.to_parquet(name)
    command(f"vectors build X.npy --ids {name} -o index")
    assert bitkin.load("index").ids.tolist() == [*map(str, ids)]
    Path("hits.csv").write_text(hits := command("vectors search index X.npy -k 1").out, "utf-8")
    assert command("vectors search index X.npy -k 1 --allowed hits.csv").out == hits


def test_lists_of_ids(command):
    np.save("X.npy", X[:3])
    Path("ids.txt").write_text('id\n"a, b"\n\'=c\n')
    command("vectors build X.npy --ids ids.txt -o index")
    assert bitkin.load("index").ids.tolist() == ["id", "a, b", "=c"]
    assert "--no-header" in command("vectors remove index --ids ids.txt", 2).err
    Path("t.csv").write_text(",sku\n0,=c\n")
    assert "has no id that" in command("vectors search index X.npy --allowed t.csv", 2).err
    assert {*column(command("vectors search index X.npy --allowed t.csv --id sku"))} == {"'=c"}


@pytest.mark.parametrize(
    "line",
    [
        "average t.csv --group g --value v --no-header",
        "average t.csv --group g --value v --drop v",
        "vectors build X.npy --decimal , -o out",
        "vectors build t.csv --drop typo -o out",
        "vectors build X.npy --id g -o out",
        "index build codes0.npy --base 16 -o out",
        "hash evaluate hasher0 X.npy X.npy --column g",
    ],
)
def test_a_flag_that_would_be_ignored_is_refused(run, line):
    Path("t.csv").write_text("g,v\n1,2\n")
    assert run(line, 2).err.count("\n") == 1


def test_one_table_gives_the_same_groups_everywhere(command):
    names = ["Paris", "Paris ", "\u00e9", "e\u0301", "", None, "Total"]
    table = pd.DataFrame({"g": names, "shop": [2, 10, 2, 2, 2, 2, 2], "v": [1, 2, 4, 8, 3, 3, 50]})
    table.to_csv("a.csv")
    table.to_parquet("a.parquet")
    table.to_json("a.jsonl", orient="records", lines=True)
    for by in "g", "shop":
        expected = bitkin.average(table, by, "v")["count"].astype(str).tolist()
        for name in "a.csv", "a.parquet", "a.jsonl":
            assert column(command(f"average {name} --group {by} --value v"), 1) == expected
    assert bitkin.average(table, "g", "v")["count"].tolist() == [2, 1, 2]


def test_running_out_of_memory_says_so(run, monkeypatch):
    def fail(*_, **__):
        raise MemoryError

    monkeypatch.setattr(np, "fromfile", fail)
    assert run("vectors build X.npy -o out", 2).err == "bitkin: Out of memory.\n"
