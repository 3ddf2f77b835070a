"""The outputs that every hasher has."""

import copy
from collections.abc import Iterator
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._kernels.arrays import Array, Floats
from .._learner import FeatureLearner
from .._util.estimators import check_features, row_blocks
from .._util.memory import allocate
from .._util.progress import track
from ..io.format import Field
from ..search.codes import Codes, n_words, pack_bits
from ..vectors import CodeMap, Layer
from ._reduction import Reduction


def _is_dask_array(X: Any) -> bool:
    return hasattr(X, "map_blocks") and hasattr(X, "rechunk")


class Hasher(ClassNamePrefixFeaturesOutMixin, TransformerMixin, FeatureLearner):
    """A subclass's `fit` sets `n_bits_` and `_reduction_`."""

    n_bits_: Annotated[int, Field("n_bits")]
    _reduction_: Annotated[Reduction, Field("reduction")]
    _query_reduction_: Annotated[Reduction | None, Field("query_reduction", optional=True)]
    _columns_: Annotated[list[str], Field("columns", [str], optional=True)]

    def encode(self, X: Any) -> Codes:
        """The packed codes of X.

        For a Dask array, this and the other outputs are lazy Dask arrays, chunk for chunk.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        uint64 array of shape (n, ceil(n_bits / 64))
        """
        if _is_dask_array(X):
            return self._lazily("encode", X)
        n_rows, blocks = self._blocks(X)
        codes = allocate((n_rows, n_words(self.n_bits_)), np.uint64)
        for rows, outputs in blocks:
            codes[rows] = pack_bits(outputs)
        return codes

    def encode_queries(self, X: Any) -> Codes:
        """The packed codes of queries. Unless the hasher was fitted on pairs, they are `encode`'s.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        uint64 array of shape (n, ceil(n_bits / 64))
        """
        return self._as_queries().encode(X)

    def _as_queries(self) -> Self:
        """The hasher that treats every row as this one treats a query."""
        if (own := vars(self).get("_query_reduction_")) is None:
            return self
        twin = object.__new__(type(self))  # `copy` would check every field, for each query
        twin.__dict__ = vars(self) | {"_reduction_": own, "_query_reduction_": None}
        return twin

    def project(self, X: Any) -> Floats:
        """The real outputs f(X), whose signs are the codes.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        float32 array of shape (n, n_bits)
        """
        if _is_dask_array(X):
            return self._lazily("project", X)
        n_rows, blocks = self._blocks(X)
        result = allocate((n_rows, self.n_bits_), np.float32)
        for rows, outputs in blocks:
            result[rows] = outputs
        return result

    def transform(self, X: Any) -> Floats:
        """The codes as -1 and +1.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        float32 array of shape (n, n_bits)
        """
        return np.where(self.project(X) > 0, np.float32(1), np.float32(-1))

    def query_weights(self, X: Any) -> Floats:
        """The queries for `search_asymmetric`.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        float32 array of shape (n, n_bits)
        """
        return self.project(X)

    def _code_map(self) -> CodeMap:
        """What a `VectorIndex` keeps of this hasher."""
        check_is_fitted(self)
        first, layers = self._reduction_, []
        if first.basis is not None:
            bias = np.zeros(first.n_outputs, np.float32) if first.offset is None else first.offset
            layers = [Layer(first.basis, bias)]
        return CodeMap(first.unit_rows, first.mean, first.scale, layers)

    def _lazily(self, method: str, X: Any) -> Any:
        check_is_fitted(self)
        if X.ndim != 2:
            raise ValueError(f"X must be 2-D, with one vector a row, but has shape {X.shape}.")
        frozen = copy.copy(self)  # a later fit must not reach the lazy result
        frozen.verbose, function = False, getattr(frozen, method)
        empty = function(np.empty((0, X.shape[1])))
        return X.rechunk({1: -1}).map_blocks(
            function, chunks=(X.chunks[0], empty.shape[1:]), dtype=empty.dtype, meta=empty
        )

    def _outputs(self, reduced: Floats) -> Array:
        return reduced

    def _blocks(self, X: Any) -> tuple[int, Iterator[tuple[slice, Array]]]:
        check_is_fitted(self)
        X = check_features(self, X, reset=False)

        def blocks() -> Iterator[tuple[slice, Array]]:
            parts = row_blocks(X, width=max(512, self.n_bits_))
            for rows in track(parts, X.shape[0], "encoding", self.verbose, "rows"):
                with np.errstate(over="ignore", invalid="ignore"):
                    outputs = self._outputs(self._reduction_(X[rows]))
                if not (finite := np.isfinite(outputs).all(axis=1)).all():
                    raise ValueError(
                        f"Row {rows.start + finite.argmin()} of X is so much larger than the "
                        "training rows that its outputs overflow. Check its units."
                    )
                yield rows, outputs

        return X.shape[0], blocks()

    @property
    def _n_features_out(self) -> int:
        return self.n_bits_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


def noted_columns(hasher: Hasher) -> list[str] | None:
    """The columns of the table that the command line fitted a hasher on."""
    return getattr(hasher, "_columns_", None)


def note_columns(hasher: Hasher, names: list[str]) -> None:
    hasher._columns_ = names


def checksum_of(hasher: Hasher) -> int:
    """Hashers that give rows the same codes have the same one."""
    return hasher._code_map().checksum
