"""A `Collection` and its peers, behind the same few calls. Each row has a number and a text.

`search` gives the rows' numbers and texts. `ladder` has its settings, from the least effort.
"""

import numpy as np
from vector_peers import K, steps

import bitkin

BATCH = 1000


def batches(n_rows):
    return (range(first, min(first + BATCH, n_rows)) for first in range(0, n_rows, BATCH))


class Store:
    def __init__(self, folder, dim):
        self.folder, self.dim = folder, dim

    def fill(self, vectors, numbers, texts):
        """In batches, as from an encoder, and until it is ready to search."""
        self.open(is_new=True)
        for rows in batches(len(vectors)):
            part = slice(rows.start, rows.stop)
            self.insert([*map(str, rows)], vectors[part], numbers[part].tolist(), texts[part])
        self.index()

    def insert(self, *columns):
        self.upsert(*columns)

    def index(self):
        pass

    def close(self):
        self.db.close()


class Bitkin(Store):
    ladder = [0.95]

    def open(self, is_new=False):
        self.db = bitkin.Collection(self.folder, self.dim, n_threads=1)

    def upsert(self, ids, vectors, numbers, texts):
        self.db.upsert(
            vectors, ids, [{"n": n, "text": t} for n, t in zip(numbers, texts, strict=True)]
        )

    def search(self, query, span, setting):
        where = span and {"n": {"$gte": span[0], "$lt": span[1]}}
        hits = self.db.search(query, K, where=where, fields=["text"], recall=setting)
        return [(hit.id, hit.fields["text"]) for hit in hits]


class Zvec(Store):
    ladder = steps(10, 2000)

    def open(self, is_new=False):
        import zvec

        self.zvec, types = zvec, zvec.DataType
        if not is_new:
            self.db = zvec.open(str(self.folder))
            return
        graph = zvec.HnswIndexParam(zvec.MetricType.IP, 32, 200, zvec.QuantizeType.INT8)
        fields = [
            zvec.FieldSchema("n", types.INT64, index_param=zvec.InvertIndexParam(True)),
            zvec.FieldSchema("text", types.STRING),
        ]
        vector = zvec.VectorSchema("v", types.VECTOR_FP32, self.dim, graph)
        self.db = zvec.create_and_open(
            str(self.folder), zvec.CollectionSchema("rows", fields, vector)
        )

    def _docs(self, *columns):
        return [
            self.zvec.Doc(id_, vectors={"v": vector}, fields={"n": n, "text": text})
            for id_, vector, n, text in zip(*columns, strict=True)
        ]

    def insert(self, *columns):
        self.db.insert(self._docs(*columns))

    def upsert(self, *columns):
        self.db.upsert(self._docs(*columns))
        self.db.flush()  # which its documentation asks for, to make a write durable

    def index(self):
        self.db.optimize()
        self.db.flush()

    def search(self, query, span, setting):
        asked = self.zvec.Query("v", vector=query, param=self.zvec.HnswQueryParam(setting))
        where = span and f"n >= {span[0]} AND n < {span[1]}"
        docs = self.db.query(asked, topk=K, filter=where, output_fields=["text"])
        return [(doc.id, doc.fields["text"]) for doc in docs]


class LanceDB(Store):
    ladder = [*((n, 4 + n // 16) for n in steps(4, 450)[::2]), None]  # lists and refinement

    def open(self, is_new=False):
        import lancedb

        self.db = lancedb.connect(self.folder)
        self.table = None if is_new else self.db.open_table("rows")

    def _rows(self, ids, vectors, numbers, texts):
        import pyarrow as pa

        vectors = pa.FixedSizeListArray.from_arrays(vectors.ravel(), self.dim)
        return pa.table({"id": ids, "vector": vectors, "n": numbers, "text": texts})

    def insert(self, *columns):
        if self.table is None:
            self.table = self.db.create_table("rows", self._rows(*columns))
        else:
            self.table.add(self._rows(*columns))

    def upsert(self, *columns):
        merge = (
            self.table.merge_insert("id").when_matched_update_all().when_not_matched_insert_all()
        )
        merge.execute(self._rows(*columns))

    def index(self):
        self.table.optimize()
        n_lists = int(len(self.table) ** 0.5)
        self.table.create_index("dot", num_partitions=n_lists, index_type="IVF_RQ")
        for column in "n", "id":
            self.table.create_scalar_index(column)

    def search(self, query, span, setting):
        asked = self.table.search(query).distance_type("dot").limit(K)
        asked = asked.select(["id", "text", "_distance"])
        if setting:
            asked = asked.nprobes(setting[0]).refine_factor(setting[1])
        else:
            asked = asked.bypass_vector_index()
        if span:
            asked = asked.where(f"n >= {span[0]} AND n < {span[1]}", prefilter=True)
        return [(row["id"], row["text"]) for row in asked.to_list()]

    def close(self):
        self.db = self.table = None


class Chroma(Store):
    ladder = steps(10, 2000)[::2]  # the results that are asked for, which also raise its `ef`

    def open(self, is_new=False):
        import chromadb

        self.db = chromadb.PersistentClient(
            self.folder, chromadb.Settings(anonymized_telemetry=False)
        )
        graph = {"space": "ip", "max_neighbors": 32, "ef_search": K}
        self.rows = self.db.get_or_create_collection(
            "rows", configuration={"hnsw": graph}, embedding_function=None
        )

    def upsert(self, ids, vectors, numbers, texts):
        self.rows.upsert(ids, vectors, [{"n": n} for n in numbers], texts)

    def search(self, query, span, setting):
        where = span and {"$and": [{"n": {"$gte": span[0]}}, {"n": {"$lt": span[1]}}]}
        (ids,) = self.rows.query([query], n_results=setting, where=where, include=[])["ids"]
        found = self.rows.get(ids[:K], include=["documents"])
        return [*zip(found["ids"], found["documents"], strict=True)]


class SqliteVec(Store):
    ladder = [None]  # it is exact

    def open(self, is_new=False):
        import apsw
        import sqlite_vec

        self.folder.mkdir(exist_ok=True)
        self.db = apsw.Connection(str(self.folder / "rows.sqlite"))
        self.db.enable_load_extension(True)
        self.db.load_extension(sqlite_vec.loadable_path())
        self.db.execute("PRAGMA journal_mode = WAL; PRAGMA mmap_size = 2000000000").fetchall()
        columns = f"v float[{self.dim}], n integer, +text text"
        self.db.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS rows USING vec0({columns})")

    def upsert(self, ids, vectors, numbers, texts):
        keys = [*map(int, ids)]
        rows = zip(keys, map(np.ndarray.tobytes, vectors), numbers, texts, strict=True)
        with self.db:
            self.db.executemany("DELETE FROM rows WHERE rowid = ?", zip(keys))
            self.db.executemany("INSERT INTO rows (rowid, v, n, text) VALUES (?, ?, ?, ?)", rows)

    def search(self, query, span, setting):
        where = "AND n >= ? AND n < ?" if span else ""
        asked = f"SELECT rowid, text FROM rows WHERE v MATCH ? AND k = {K} {where}"
        return self.db.execute(asked, (query.tobytes(), *(span or ()))).fetchall()
