"""The files in which other programs export vectors and groups."""

import base64
import datetime
import decimal
import json
import pickle
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bitkin import FileFormatError
from bitkin.io import read_vectors
from bitkin.io.files import Source
from bitkin.io.tables import read_grouped, read_ids, read_names, read_texts, vector_blocks

X = np.random.default_rng(0).normal(size=(24, 100)).astype(np.float32)
IDS = [f"doc {row}" for row in range(24)]


def frame(cells):
    return pd.DataFrame({"doc_id": IDS, "n_tokens": 7, "embedding": cells})


def in_base64(rows):
    return [base64.b64encode(row.tobytes()).decode() for row in rows]


def in_parts(path):
    path.mkdir()
    (path / "_SUCCESS").touch()
    for part in range(12):
        frame([*X])[2 * part : 2 * part + 2].to_parquet(path / f"part.{part}.parquet")


def as_stream(path):
    table = pa.Table.from_pandas(frame([*X]))
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, 5)


def as_npz(path):
    with path.open("wb") as file:
        np.savez_compressed(file, ids=IDS, vectors=X, scores=X[:, 0])


def as_json(cells):
    return lambda path: path.write_text("\n".join(map(json.dumps, frame(cells).to_dict("records"))))


WRITERS = {
    "Feather": lambda path: frame([*X]).to_feather(path),
    "Feather by polars": lambda path: pl.DataFrame({"_id": IDS, "v": X}).write_ipc(path),
    "an Arrow stream": as_stream,
    "parts": in_parts,
    "npz": as_npz,
    "NumPy's cells": lambda path: frame([*X]).to_csv(path, index=False),
    "bytes": lambda path: frame([row.tobytes() for row in X]).to_parquet(path),
    "base64": as_json(in_base64(X)),
    "base64 in CSV": lambda path: frame(in_base64(X)).to_csv(path, sep=";"),
    "nested": as_json([{"text": {"values": row}} for row in X.tolist()]),
    "Spark's": lambda path: frame([{"type": 1, "values": row} for row in X]).to_parquet(path),
}


@pytest.mark.parametrize("name", WRITERS)
def test_vectors_and_their_ids(tmp_path, monkeypatch, name):
    monkeypatch.setattr("bitkin.io.tables._csv.BLOCK_CHARACTERS", 3000)
    WRITERS[name](path := tmp_path / "export")
    assert_allclose(read_vectors(path), X, atol=1e-7)
    assert read_ids(path, None, 24).tolist() == IDS


@pytest.mark.parametrize(("suffix", "dtype"), [("fbin", "<f4"), ("i8bin", "i1")])
def test_the_files_of_big_ann(tmp_path, suffix, dtype):
    rows, path = (9 * X).astype(dtype), tmp_path / f"a.{suffix}"
    path.write_bytes(np.uint32(X.shape).tobytes() + rows.tobytes())
    assert_array_equal([read_vectors(path), np.vstack([*vector_blocks(path)])], [rows, rows])


@pytest.mark.parametrize("dtype", ["float16", "float64", "int8"])
def test_bytes_of_another_type_are_not_taken_for_float32(tmp_path, dtype):
    frame([row.tobytes() for row in (9 * X).astype(dtype)]).to_parquet(path := tmp_path / "a")
    with pytest.raises(FileFormatError, match=r"'embedding'.*--dtype"):
        read_vectors(path)
    assert_array_equal(read_vectors(Source(str(path), dtype=dtype)), (9 * X).astype(dtype))


@pytest.mark.parametrize("write", [pd.DataFrame.to_parquet, pd.DataFrame.to_csv, None])
def test_a_first_record_without_its_vector_is_named(tmp_path, write):
    table, path = frame([None, *X[1:].tolist()]), tmp_path / "a"
    records = ({k: v for k, v in row.items() if v} for row in table.to_dict("records"))
    write(table, path) if write else path.write_text("\n".join(map(json.dumps, records)))
    with pytest.raises(FileFormatError, match="its vector in 'embedding' is missing"):
        read_vectors(path)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (pickle.dumps(X), "a pickle"),
        (b"\x89HDF\r\n\x1a\n" + X.tobytes(), "HDF5"),
        (b"24 100\nthe " + X.tobytes(), "word2vec's binary"),
        (b"PK\3\4" + X.tobytes(), "zip archive"),
        (X.tobytes(), "a binary file"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_binary_file_is_named_for_what_it_is(tmp_path, content, name):
    (path := tmp_path / "a").write_bytes(content)
    with pytest.raises(FileFormatError, match=name):
        read_vectors(path)


DAY = datetime.datetime(2024, 1, 2, 3)
GROUPS = [
    *((["a", "b"], kind) for kind in (pa.large_string(), pa.string_view(), pa.binary())),
    *(([2, 10], kind) for kind in (pa.int8(), pa.uint64(), pa.float32(), pa.duration("s"))),
    ([decimal.Decimal("1.5"), decimal.Decimal("2.5")], pa.decimal128(3, 1)),
    ([uuid.UUID(int=1).bytes, uuid.UUID(int=2).bytes], pa.uuid()),
    ([DAY, DAY.replace(day=3)], pa.timestamp("ns", "UTC")),
    ([DAY.date(), DAY.date().replace(day=3)], pa.date32()),
    ([DAY.time(), datetime.time(4)], pa.time64("us")),
    ([False, True], pa.bool_()),
    (["a", "b"], pa.dictionary(pa.int8(), pa.string())),
]


@pytest.mark.parametrize(
    "write", [pq.write_table, pytest.importorskip("pyarrow.feather").write_feather]
)
@pytest.mark.parametrize(("pair", "kind"), GROUPS, ids=lambda each: str(each)[:20])
def test_any_plain_type_is_a_group(tmp_path, write, pair, kind):
    write(
        pa.table({"g": pa.array([*pair[::-1], None, pair[0]], kind), "v": [1] * 4}), tmp_path / "a"
    )
    [(names, places)] = read_grouped(tmp_path / "a", ["v"], ["g"]).groups
    assert (names[0], places.tolist()) == (None, [2, 1, 0, 1])


def test_a_folders_name_is_a_column(tmp_path):
    table = pd.DataFrame({"shop": ["007", "a/b", "007"], "v": [1, 2, 3]})
    table.to_parquet(tmp_path / "a", partition_cols=["shop"])
    found = read_grouped(tmp_path / "a", ["v"], ["shop"])
    assert found.groups[0][0][found.groups[0][1]].tolist() == ["007", "007", "a/b"]


@pytest.mark.parametrize(
    ("name", "text", "texts"),
    [
        ("a.csv", 'text\npurr\n""\n\nbark\n\n', ["purr", "", "", "bark"]),
        ("a.csv", "text,labels\npurr,a\n,\n\nbark,b\n", ["purr", "", "bark"]),
        ("a.txt", "purr\n\nbark\n\n", ["purr", "", "bark"]),
        ("a.txt", "purr\n\ntext\nbark\n", ["purr", "", "text", "bark"]),
        ("a.txt", "Sound, text, and image\nbark\n", ["Sound, text, and image", "bark"]),
        ("a.tsv", "text\t<u:a>\nbark\t<u:b>\n", ["text", "bark"]),
        ("a.txt", "__label__a purr\n__label__b a, text, b\n", ["purr", "a, text, b"]),
        ("a.csv", 'Titles\n\ntext\na; b|c\n "d, e" \n', ["a; b|c", "d, e"]),
    ],
)
def test_no_text_is_dropped_or_taken_for_a_header(tmp_path, name, text, texts):
    (tmp_path / name).write_text(text)
    assert read_texts(tmp_path / name, labelled=False).texts == texts


def test_spaces_part_annifs_uris(tmp_path):
    (path := tmp_path / "a.csv").write_text('text,subject_uris\na,"http://x/a,_b urn:c"\n')
    assert read_texts(path).labels == [["http://x/a,_b", "urn:c"]]


def test_only_columns_of_names_give_names(tmp_path):
    (path := tmp_path / "a.csv").write_text(
        "id,label_id,namespace,name,label_fi\n1,7,x,cat,kissa\n"
    )
    assert read_names(path) == {"1": ["cat", "kissa"]}


def test_a_word_may_be_a_total_or_a_space(tmp_path):
    (path := tmp_path / "a").write_text("3 2\n\u00a0 .1 .2 \nid .3 .4 \nsum .5 .7 \n", "utf-8")
    assert read_ids(path, None, len(read_vectors(Source(str(path), drop=["1"])))).tolist() == [
        "\u00a0",
        "id",
        "sum",
    ]
