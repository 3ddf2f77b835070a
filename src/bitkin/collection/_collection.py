"""`Collection`."""

import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike

from .._util.locks import new_lock
from .._util.validation import check_int
from ..io.files import PathLike
from ..search import check_metric
from ..storage import MAX_K, IdsLike, as_ids, as_new_ids, check_distinct
from ..vectors import VectorIndex, as_vectors, check_recall, check_vectors
from . import _checkpoints as checkpoints
from . import _rows as rows
from ._backup import copied
from ._columns import Mask
from ._database import Database, Transaction
from ._mirror import Mirror
from ._results import Item
from ._search import Search, hits_of
from ._values import cells_of
from ._where import Where, fields_named


class Collection:
    """Vectors with their fields, in one folder: durable, filterable and searched as `VectorIndex`.

    A write is all or nothing, and is on the disk when it returns. The threads and processes of one
    machine may share a folder, and each search sees every write that returned before it.

    Parameters
    ----------
    path : str or Path
        The folder, on a local disk.
    dim : int, optional
        The length of a vector. With it, the collection is made if it is not there.
    metric : {"cosine", "inner_product", "euclidean"}, optional
        That of a new collection is "cosine". One that exists keeps its own.
    recall : float, optional
        That of a search that names none: 0.95, or what the collection was made with.
    n_threads : int, optional
        For writes, and for batches of queries. The default is every CPU that the process may use.

    Attributes
    ----------
    path : Path
    dim : int
    metric : str
    recall : float

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder, Collection(folder, dim=2) as notes:
    ...     notes.upsert([[1, 0], [0, 1]], ["a", "b"], [{"year": 2019}, {"year": 2024}])
    ...     notes.search([1, 0], k=2, where={"year": {"$gte": 2020}})
    [Hit(id='b', distance=1.0, fields={'year': 2024})]
    """

    def __init__(
        self,
        path: PathLike,
        dim: int | None = None,
        metric: str | None = None,
        *,
        recall: float | None = None,
        n_threads: int | None = None,
    ) -> None:
        metric = None if metric is None else check_metric(metric)
        recall = None if recall is None else check_recall(recall)
        self._n_threads = None if n_threads is None else check_int(n_threads, "n_threads", 1)
        new = None if dim is None else (VectorIndex(dim).dim, metric or "cosine", recall or 0.95)
        self.path, self._writer = Path(os.path.realpath(path)), new_lock()
        self._database = database = Database(self.path, new)
        try:
            with database.reading() as tx:
                self.dim, self.metric = tx.state.dim, tx.state.metric
                self.recall = recall or tx.state.recall
            for name, given, held in ("dim", dim, self.dim), ("metric", metric, self.metric):
                if given not in (None, held):
                    raise ValueError(
                        f"The collection in {path} has {name}={held!r}, not {given!r}. "
                        f"Leave {name} out, or use another folder."
                    )
            indexed, is_lost = checkpoints.loaded(database)
            self._mirror = Mirror(indexed)
            with database.reading() as tx:
                self._mirror.at(tx, (), self._n_threads, index=True)
            if is_lost or checkpoints.is_due(tx.state, tx.version):
                checkpoints.try_checkpoint(database, self._mirror)
        except BaseException:
            database.close()
            raise

    def upsert(self, vectors: ArrayLike, ids: IdsLike, fields: Any = None) -> None:
        """Add rows. One that has the id of an old row replaces it, with all its fields.

        Parameters
        ----------
        vectors : array-like of shape (n, dim) or (dim,)
        ids : n texts
        fields : list of n dictionaries, or a data frame of n rows, optional
            A value is a number, text, a boolean, a date or a list of text, and each field holds
            one of those kinds. None and NaN are missing.
        """
        given, names = check_vectors(vectors, self.dim, self.metric, "vectors"), _row_ids(ids)
        if len(given) != len(names):
            raise ValueError(f"There are {len(given):,} vectors but {len(names):,} ids.")
        cells = cells_of(fields, len(names))
        with self._writing() as tx:
            rows.remove(tx, replaced := sorted(rows.keys_of(tx, names).values()))
            keys = range(tx.state.last_key + 1, tx.state.last_key + 1 + len(names))
            rows.write_cells(tx, keys, cells)
            rows.insert(tx, keys, names, given)
            self._mirror.commit(tx, self._n_threads, added=given, removed=replaced, updated=[])

    def update(self, ids: IdsLike, fields: Any) -> None:
        """Change some fields of some rows. Their other fields and their vectors stay.

        Parameters
        ----------
        ids : n texts
            An unknown id is an error.
        fields : list of n dictionaries, or a data frame of n rows
            A missing value takes the field from the row.
        """
        cells = cells_of(fields, len(names := _row_ids(ids)))
        with self._writing() as tx:
            if len(known := rows.keys_of(tx, names)) < len(names):
                unknown = next(name for name in names if name not in known)
                raise ValueError(f"The id {unknown!r} is not in the collection.")
            rows.write_cells(tx, keys := [known[name] for name in names], cells)
            self._mirror.commit(tx, self._n_threads, removed=[], updated=keys)

    def delete(self, ids: IdsLike | None = None, *, where: Any = None) -> int:
        """Delete rows. Once `close` has been called everywhere, the folder has nothing of them.

        Parameters
        ----------
        ids : texts, optional
            Any that are not in the collection are passed over.
        where : dict, optional
            In place of `ids`: a filter, as for `search`.

        Returns
        -------
        n_deleted : int
        """
        if (ids is None) == (where is None):
            raise TypeError("delete takes either ids or where=, and not both.")
        names = [] if ids is None else _texts(as_ids(ids, "ids"))
        parsed = None if where is None else Where(where)
        with self._writing() as tx:
            keys = self._matching(tx, parsed).tolist() if parsed else []
            keys += sorted(rows.keys_of(tx, names).values())
            if keys:
                rows.remove(tx, keys)
                tx.set_state(deleted_at=tx.version + len(keys))
                self._mirror.commit(tx, self._n_threads, removed=keys, updated=[])
        return len(keys)

    @contextmanager
    def _writing(self) -> Iterator[Transaction]:
        with self._writer:
            with self._database.writing() as tx:
                self._mirror.at(tx, (), self._n_threads, index=True)
                yield tx
            if checkpoints.is_due(tx.state, self._mirror.indexed.version):
                checkpoints.try_checkpoint(self._database, self._mirror)

    def search(
        self,
        query: ArrayLike,
        k: int,
        *,
        where: Any = None,
        fields: Iterable[str] | None = None,
        one_per: str | None = None,
        recall: float | None = None,
    ) -> list[Any]:
        """Find the k nearest of the rows that match a filter.

        Parameters
        ----------
        query : array-like of shape (dim,) or (n, dim)
        k : int
        where : dict, optional
            Such as `{"lang": "en", "year": {"$gte": 2020}}`. The guide has the operators, and how
            a missing value compares. It may be 32 deep, with 1,000 conditions. A list may have
            100,000 values, and all its lists a million.
        fields : names, optional
            Those to fetch. The default is all.
        one_per : str, optional
            A field that names each row's document. Only the best row of each is returned.
        recall : float, optional

        Returns
        -------
        hits : list of Hit
            Nearest first, and k of them wherever k rows match. A batch gives a list for each query.
        """
        queries, shown = as_vectors(query, self.dim, "query")
        k, recall = check_int(k, "k", 1, MAX_K), self.recall if recall is None else recall
        parsed = None if where is None else Where(where)
        if not isinstance(one_per, str | None):
            raise TypeError(f"one_per must be the name of a field, not {one_per!r:.60}.")
        names = [*(parsed.names if parsed else ()), *(() if one_per is None else (one_per,))]
        with self._database.reading() as tx:
            indexed, table = self._mirror.at(tx, names, self._n_threads, index=True)
            search = Search(indexed.snapshot, recall, self._n_threads)
            if not (n_rows := tx.state.n_rows):
                return search.nearest(queries, 1, None)[shown]
            mask: Mask | None = parsed.mask(table, tx.catalogue) if parsed else None
            if one_per is None:
                found = search.nearest(queries, min(k, n_rows), mask)
            else:
                found = search.one_per(queries, k, mask, table, tx.catalogue.by_name[one_per])
            listed = None if fields is None else [fields] if isinstance(fields, str) else [*fields]
            wanted = None if listed is None else fields_named(listed, tx.catalogue)
            return [hits_of(tx, each, wanted) for each in found][shown]

    def get(self, ids: IdsLike) -> list[Item | None]:
        """Fetch rows by their ids.

        Parameters
        ----------
        ids : texts

        Returns
        -------
        items : list of Item
            In the order of `ids`, with None for any that is not in the collection.
        """
        names = _texts(as_ids(ids, "ids"))
        with self._database.reading() as tx:
            keys = sorted(rows.keys_of(tx, names).values())
            records, vectors = rows.records_of(tx, keys, None), rows.vectors_of(tx, keys)
        pairs = zip(map(records.__getitem__, keys), vectors, strict=True)
        items = {name: Item(name, vector, fields) for (name, fields), vector in pairs}
        return [*map(items.get, names)]

    def count(self, where: Any = None) -> int:
        """Count the rows that match a filter.

        Parameters
        ----------
        where : dict, optional
            As for `search`.

        Returns
        -------
        int
        """
        parsed = None if where is None else Where(where)
        with self._database.reading() as tx:
            return len(self._matching(tx, parsed)) if parsed else tx.state.n_rows

    def _matching(self, tx: Transaction, where: Where) -> Any:
        table = self._mirror.at(tx, where.names, index=False)[1]
        return table.keys[where.mask(table, tx.catalogue)] if tx.state.n_rows else np.arange(0)

    def __len__(self) -> int:
        return self.count()

    def __contains__(self, value: object) -> bool:
        with self._database.reading() as tx:
            return isinstance(value, str) and bool(rows.keys_of(tx, [value]))

    def backup(self, path: PathLike) -> None:
        """Copy the collection as it is at one moment. Others may go on reading and writing.

        Parameters
        ----------
        path : str or Path
            A new or empty folder, which then opens as a collection. It is as private as this one.
        """
        with copied(self._database, Path(os.path.realpath(path))) as draft:
            Collection(draft, n_threads=self._n_threads).close()

    def close(self) -> None:
        """Let go of the folder. Nothing is lost without this.

        After a `delete`, by any process, it rewrites the files so that they keep no trace of the
        rows. That takes about as long as copying them.
        """
        with self._writer:
            if self._database.is_closed:
                return
            try:
                checkpoints.finish(self._database, self._mirror)
            except OSError as error:
                message = f"Traces of deleted rows may stay in {self.path} until it is next closed."
                warnings.warn(f"{message} {error}", stacklevel=2)
            finally:
                self._database.close()
                self._mirror.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        rows = "closed" if self._database.is_closed else f"{len(self):,} rows"
        return f"<Collection in {self.path}: {rows}, {self.dim} dimensions, by {self.metric}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError("A Collection cannot be pickled. Pass its path, and open it there.")


def _row_ids(ids: IdsLike) -> list[str]:
    check_distinct(checked := as_new_ids(ids))
    return _texts(checked)


def _texts(ids: Any) -> list[str]:
    if len(ids) and ids.dtype != object:
        raise TypeError(f"A collection's ids are text, but ids holds {ids[0]}. Pass str ids.")
    return ids.tolist()
