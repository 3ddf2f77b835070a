import pickle
import re
import shutil
import sqlite3
import stat
import sys
from contextlib import closing
from datetime import date, datetime
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from bitkin import Collection, FileFormatError
from bitkin.cli import main

ONE = [1, 0, 0, 0]


def contents(collection):
    return repr(collection.get([f"n{n}" for n in range(60)] + ["new"])), len(collection)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda c: c.upsert([1, 2, 3], "new"), "3 dimensions"),
        (lambda c: c.upsert([ONE, [np.nan] * 4], ["n0", "new"]), "NaN in row 1"),
        (lambda c: c.upsert([ONE, ONE], ["n0", "n0"]), "more than once"),
        (lambda c: c.upsert([ONE], [7]), "ids are text"),
        (lambda c: c.upsert([ONE], ["n0", "new"]), "1 vectors but 2 ids"),
        (lambda c: c.upsert([ONE], ["n0"], [{}, {}]), "fields has 2 rows"),
        (lambda c: c.upsert([ONE, ONE], ["n0", "new"], {"tags": ["a", "b"]}), "for each id"),
        (lambda c: c.upsert(ONE, "n1", {"year": "2001"}), "'year' holds numbers"),
        (lambda c: c.upsert([ONE, ONE], ["n0", "new"], [{"x": 1}, {"x": True}]), "row 1"),
        (lambda c: c.upsert(ONE, "n0", {"x": {"y": 1}}), "not a number, text"),
        (lambda c: c.upsert(ONE, "n0", {"x": 2**64}), "64 bits"),
        (lambda c: c.upsert(ONE, "n0", {"$x": 1}), "only an operator"),
        (lambda c: c.upsert(ONE, "n0", {"x": "\ud800"}), "surrogates"),
        (lambda c: c.update(["n0", "new"], [{"x": 1}] * 2), "'new' is not in"),
        (lambda c: c.delete(), "either ids or where"),
        (lambda c: c.delete(where={}), "empty"),
        (lambda c: c.delete(where={"$and": []}), "one or more"),
        (lambda c: c.delete(where={"year": {}}), "no condition"),
        (lambda c: c.delete(where={"yaer": {"$ne": 1}}), "Did you mean 'year'"),
        (lambda c: c.delete(where={"year": {"$ne": "2001"}}), "compares it with text"),
        (lambda c: c.count({"year": True}), "compares it with booleans"),
        (lambda c: c.count({"year": {"$like": 1}}), "no operator"),
        (lambda c: c.count({"$not": {"year": 1}}), "where a field"),
        (lambda c: c.count({"year": np.nan}), "use None"),
        (lambda c: c.count({"year": {"$gt": None}}), "cannot take None"),
        (lambda c: c.count({"year": {"$in": [1, "a"]}}), "mixes"),
        (lambda c: c.count({"lang": {"$in": "en"}}), "list of values"),
        (lambda c: c.count({"lang": ["en"]}), "Use $in"),
        (lambda c: c.count({"tags": "a"}), "Use $contains"),
        (lambda c: c.count({"lang": {"$contains": "e"}}), "is for lists"),
        (lambda c: c.count(reduce(lambda w, _: {"$or": [w]}, range(5000), {"year": 1})), "32 deep"),
        (lambda c: c.count({"$or": [{"year": 1}] * 1001}), "1,000 conditions"),
        (lambda c: c.count({"year": {"$in": range(10**12)}}), "100,000 values"),
        (lambda c: c.search(ONE, 3, one_per="tags"), "has lists"),
        (lambda c: c.search(ONE, 3, fields=["title"]), "never written"),
        (lambda c: c.search(ONE, 0), "k must be"),
        (lambda c: Collection(c.path, 5), "dim=4, not 5"),
        (lambda c: Collection(c.path, metric="l2"), "metric='cosine'"),
        (pickle.dumps, "Pass its path"),
    ],
)
def test_bad_input_gets_its_cause_and_changes_nothing(notes, call, message):
    before = contents(notes)
    with pytest.raises((ValueError, TypeError), match=re.escape(message)):
        call(notes)
    assert contents(notes) == before
    assert len(notes.search(ONE, 100)) == 60


def test_vectors_that_only_the_index_refuses_leave_nothing(folder):
    rows = 1e9 + np.random.default_rng(0).normal(size=(300, 8))
    with Collection(folder, 8, "euclidean") as collection:
        collection.upsert(rows[0], "0")
        with pytest.raises(ValueError, match="far from zero"):
            collection.upsert(rows, [*map(str, range(300))])
        assert [hit.id for hit in collection.search(rows[0], 5)] == ["0"]


def test_an_empty_collection_has_no_wrong_field(folder):
    with Collection(folder, 4) as empty:
        assert empty.search(ONE, 3, where={"a": 1}, one_per="b", fields=["c"]) == []
        assert empty.search([ONE, ONE], 3) == [[], []]
        assert empty.count({"a": 1}) == empty.delete(where={"a": 1}) == 0


def test_a_long_list_a_batch_and_chosen_fields(notes):
    assert notes.count({"year": {"$in": np.arange(100_000)}}) == 40
    found = notes.search([ONE, ONE], 2, where={"lang": "en", "year": {"$lt": 2006}}, fields="year")
    assert [sorted(hit.fields["year"] for hit in hits) for hits in found] == [[2001, 2005]] * 2
    assert notes.search(ONE, 1, fields=[])[0].fields == {}


def test_a_field_takes_another_kind_once_no_row_has_it(notes):
    assert notes.delete(where={"year": {"$ne": None}}) == 40
    notes.update("n0", {"year": "MMI"})
    assert notes.count({"year": "MMI"}) == 1


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_a_frame_gives_what_its_rows_do(notes, frame):
    columns = {"x": [1.5, None], "s": [None, "b"], "l": [["a"], None], "b": [True, None]}
    columns |= {"d": [date(2024, 2, 29), None], "t": [None, datetime(2024, 1, 1, 12)]}
    notes.upsert([ONE, ONE], ["a", "b"], frame(columns))
    for row, item in enumerate(notes.get(["a", "b"])):
        assert item.fields == {name: each[row] for name, each in columns.items() if each[row]}


def test_filters_keep_the_recall_and_documents_are_distinct(folder, tiny_lists):
    rng = np.random.default_rng(0)
    documents = np.minimum(rng.zipf(1.3, 6000), 500)
    rows = rng.normal(size=(501, 32))[documents] + 0.7 * rng.normal(size=(6000, 32))
    queries = rows[:100] + rng.normal(size=(100, 32))
    with Collection(folder, 32, "euclidean") as collection:
        fields = pd.DataFrame({"n": np.arange(6000), "document": documents})
        collection.upsert(rows, fields["n"].astype(str), fields)
        for first in 0, 3000, 5950:
            found = collection.search(queries, 10, where={"n": {"$gte": first}})
            distances = np.linalg.norm(rows[first:] - queries[:, None], axis=2)
            pairs = zip(found, first + distances.argsort()[:, :10], strict=True)
            assert (
                np.mean([np.isin(true, [int(h.id) for h in hits]) for hits, true in pairs]) > 0.94
            )
        for hits in collection.search(queries, 10, one_per="document"):
            assert len({hit.fields["document"] for hit in hits}) == 10


def test_a_backup_is_whole_private_and_never_overwrites(notes, tmp_path):
    (notes.path / "collection.sqlite").chmod(0o600)
    notes.backup(tmp_path / "copy")
    before = contents(notes)
    notes.delete("n0")
    with pytest.raises(FileExistsError):
        notes.backup(tmp_path / "copy")
    modes = {stat.S_IMODE(file.stat().st_mode) for file in (tmp_path / "copy").iterdir()}
    assert modes == {0o600} or sys.platform == "win32"
    with Collection(tmp_path / "copy") as copy:
        assert contents(copy) == before


def test_what_is_no_collection_is_refused(notes, tmp_path):
    with pytest.raises(FileNotFoundError, match="Pass dim"):
        Collection(tmp_path / "typo")
    assert not (tmp_path / "typo").exists()
    notes.close()
    with pytest.raises(ValueError, match="closed"):
        len(notes)
    database = notes.path / "collection.sqlite"
    for change, message in ("user_version = 2", "Upgrade"), ("application_id = 1", "another"):
        with closing(sqlite3.connect(database)) as connection:
            connection.execute(f"PRAGMA {change}")
        with pytest.raises(FileFormatError, match=message):
            Collection(notes.path, 4)
    for content, message in (b"x" * 5000, "damaged"), (b"", "lost or emptied"):
        database.write_bytes(content)
        with pytest.raises(FileFormatError, match=message):
            Collection(notes.path, 4)


def test_info_describes_it(notes, capsys):
    assert main(["info", str(notes.path)]) == 0
    assert "field 'year': numbers, in 40 rows" in capsys.readouterr().out


PINNED = Path(__file__).with_name("schema-1")
FIELDS = {"n": 2**60 + 1, "s": "é", "b": True, "d": date(2024, 2, 29), "l": ["x", "y"]}


def schema_of(folder):
    with closing(sqlite3.connect(folder / "collection.sqlite")) as connection:
        tables = connection.execute("SELECT name, sql FROM sqlite_master").fetchall()
        return sorted(tables), connection.execute("PRAGMA user_version").fetchall()


def test_a_folder_of_schema_1_opens_whole(notes, tmp_path):
    """Its checkpoint has the row (n, 1) under each id n. Since then "6" has moved away."""
    old = shutil.copytree(PINNED, tmp_path / "old")
    with Collection(old) as opened:
        assert (len(opened), opened.metric, opened.recall) == (60, "euclidean", 0.9)
        assert [hit.id for hit in opened.search([7, 1], 3)] == ["last", "8", "5"]
        assert opened.search([0, 1], 1, where={"l": {"$contains": "y"}})[0].fields == FIELDS
    notes.close()
    assert schema_of(notes.path) == schema_of(old), "A new schema needs a version and a migration."
