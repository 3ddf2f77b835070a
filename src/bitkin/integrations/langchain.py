"""A LangChain vector store on a `Collection`."""

import json
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np

from .._util.locks import new_lock
from ..collection import Collection, Hit, Item, is_field_value
from ..io.files import PathLike
from ..search import check_metric

try:
    from langchain_core.documents import Document
    from langchain_core.embeddings import Embeddings
    from langchain_core.vectorstores import VectorStore
    from langchain_core.vectorstores.utils import maximal_marginal_relevance
except ModuleNotFoundError as error:
    raise ImportError("This needs LangChain: pip install 'bitkin[langchain]'.") from error

__all__ = ["BitkinVectorStore"]

_TEXT = "page_content"
_OTHERS = "other_metadata"  # as JSON: whatever cannot be a field


class BitkinVectorStore(VectorStore):
    """Documents in a folder, which is made when the first are added.

    Their metadata are the collection's fields. Every search takes `filter`, which is a `where`,
    and also `one_per` and `recall`. Metadata of other kinds are kept, but cannot be filtered on.

    Parameters
    ----------
    path : str or Path
    embeddings : Embeddings
    metric : {"cosine", "inner_product", "euclidean"}, optional
        As for `Collection`.
    """

    def __init__(self, path: PathLike, embeddings: Embeddings, metric: str | None = None) -> None:
        self._path, self._embeddings = Path(path).absolute(), embeddings
        self._metric, self._opening = metric and check_metric(metric), new_lock()
        self._collection: Collection | None = None
        self._opened()

    def _opened(self, dim: int | None = None) -> Collection | None:
        with self._opening:
            if self._collection is None:
                with suppress(*(() if dim else (FileNotFoundError,))):
                    self._collection = Collection(self._path, dim, self._metric)
            return self._collection

    @property
    def embeddings(self) -> Embeddings:
        return self._embeddings

    @classmethod
    def from_texts(
        cls,
        texts: list[str],
        embedding: Embeddings,
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: list[str] | None = None,
        **kwargs: Any,
    ) -> Self:
        """It needs `path=` too."""
        store = cls(embeddings=embedding, **kwargs)
        store.add_texts(texts, metadatas, ids=ids)
        return store

    def add_texts(
        self,
        texts: Iterable[str],
        metadatas: list[dict[str, Any]] | None = None,
        *,
        ids: Sequence[str | None] | None = None,
        **kwargs: Any,
    ) -> list[str]:
        """A known id replaces its document. The other arguments that callers pass are not used."""
        texts = [*texts]
        for name, given in ("metadatas", metadatas), ("ids", ids):
            if given and len(given) != len(texts):
                raise ValueError(f"There are {len(texts):,} texts but {len(given):,} {name}.")
        names = [str(uuid.uuid4()) if id_ is None else id_ for id_ in ids or [None] * len(texts)]
        fields = [*map(_fields_of, texts, metadatas or [{}] * len(texts))]
        if texts:
            vectors = self._embeddings.embed_documents(texts)
            collection = self._opened(len(vectors[0]))
            assert collection is not None
            collection.upsert(vectors, names, fields)
        return names

    def delete(self, ids: list[str] | None = None, filter: Any = None, **kwargs: Any) -> bool:
        """By ids or by a filter. With neither it is an error, and deletes nothing."""
        if (collection := self._opened()) is not None:
            collection.delete(ids, where=filter)
        return True

    def get_by_ids(self, ids: Sequence[str], /) -> list[Document]:
        items = [] if (collection := self._opened()) is None else collection.get([*ids])
        return [_document_of(item) for item in items if item]

    def close(self) -> None:
        """As `Collection.close`, which erases the traces of deleted documents."""
        if self._collection is not None:
            self._collection.close()

    def _hits(self, vector: list[float], k: int, filter: Any = None, **options: Any) -> list[Hit]:
        if (collection := self._opened()) is None:
            return []
        return collection.search(vector, k, where=filter or None, **options)

    def similarity_search(self, query: str, k: int = 4, **kwargs: Any) -> list[Document]:
        return self.similarity_search_by_vector(self._embeddings.embed_query(query), k, **kwargs)

    def similarity_search_by_vector(
        self, embedding: list[float], k: int = 4, **kwargs: Any
    ) -> list[Document]:
        return [*map(_document_of, self._hits(embedding, k, **kwargs))]

    def similarity_search_with_score(
        self, query: str, k: int = 4, **kwargs: Any
    ) -> list[tuple[Document, float]]:
        """The score is the distance."""
        hits = self._hits(self._embeddings.embed_query(query), k, **kwargs)
        return [(_document_of(hit), hit.distance) for hit in hits]

    def _select_relevance_score_fn(self) -> Callable[[float], float]:
        """In every metric, it is the cosine of unit vectors, held between 0 and 1."""

        def relevance(distance: float) -> float:
            assert self._collection is not None
            cosines = {
                "cosine": 1 - distance,
                "inner_product": -distance,
                "euclidean": 1 - distance**2 / 2,
            }
            return min(1.0, max(0.0, cosines[self._collection.metric]))

        return relevance

    def max_marginal_relevance_search(
        self, query: str, k: int = 4, fetch_k: int = 20, lambda_mult: float = 0.5, **kwargs: Any
    ) -> list[Document]:
        vector = self._embeddings.embed_query(query)
        return self.max_marginal_relevance_search_by_vector(
            vector, k, fetch_k, lambda_mult, **kwargs
        )

    def max_marginal_relevance_search_by_vector(
        self,
        embedding: list[float],
        k: int = 4,
        fetch_k: int = 20,
        lambda_mult: float = 0.5,
        **kwargs: Any,
    ) -> list[Document]:
        hits = self._hits(embedding, max(k, fetch_k), **kwargs)
        items = [] if self._collection is None else self._collection.get([hit.id for hit in hits])
        kept = [(hit, item.vector) for hit, item in zip(hits, items, strict=True) if item]
        vectors: list[Any] = [vector for _, vector in kept]
        chosen = maximal_marginal_relevance(np.array(embedding), vectors, lambda_mult, k)
        return [_document_of(kept[place][0]) for place in chosen]


def _fields_of(text: str, metadata: dict[str, Any]) -> dict[str, Any]:
    fields = {
        name: value
        for name, value in metadata.items()
        if is_field_value(value) and name not in (_TEXT, _OTHERS) and not str(name).startswith("$")
    }
    others = {name: value for name, value in metadata.items() if name not in fields}
    return fields | {_TEXT: text, _OTHERS: json.dumps(others) if others else None}


def _document_of(row: Hit | Item) -> Document:
    metadata = dict(row.fields)
    if _TEXT not in metadata:
        raise ValueError(f"The row {row.id!r} has no field {_TEXT!r}, and so is not a document.")
    text, others = metadata.pop(_TEXT), json.loads(metadata.pop(_OTHERS, "{}"))
    return Document(text, id=row.id, metadata=metadata | others)
