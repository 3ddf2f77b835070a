"""`NeighborsTransformer`."""

from typing import Annotated, Any, Self

import numpy as np
import scipy.sparse
from joblib import effective_n_jobs
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_is_fitted, validate_data

from .._kernels.arrays import Doubles
from .._learner import FeatureLearner
from .._linalg.rows import unit_rows
from .._util.estimators import generator_from, unchanged_on_error
from .._util.validation import check_choice, check_int
from ..io.format import Dense, Field
from ._checks import check_vectors, rounding_share
from ._index import VectorIndex
from ._saving import STORES
from ._tuning import EXACT_ROUNDING


class NeighborsTransformer(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, FeatureLearner, name="NeighborsTransformer"
):
    """The graph of each row's nearest neighbours, in place of `KNeighborsTransformer`.

    Put it before any scikit-learn estimator that takes `metric="precomputed"`.

    Parameters
    ----------
    n_neighbors : int
        With `mode="distance"` a row has one more, as a fitted row is its own nearest.
    mode : {"distance", "connectivity"}
        Whether the graph holds distances or ones.
    metric : {"euclidean", "cosine"}
    recall : float
        As for `VectorIndex`.
    store : {"float32", "float16", "int8", "auto"}
        As for `VectorIndex`. The default gives exact distances.
    n_jobs : int, optional
        Threads. None or -1 is every CPU that the process may use.
    random_state : int, RandomState or None
    verbose : bool

    Attributes
    ----------
    index_ : VectorIndex or None
        None where float32 would change the distances between neighbours, as it would for times
        in seconds since 1970. The rows are then kept in float64, and searched exactly.
    n_samples_fit_ : int

    Examples
    --------
    >>> NeighborsTransformer(1).fit_transform([[0.0], [1.0], [4.0]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 3., 0.]])
    """

    index_: Annotated[VectorIndex | None, Field("index", apart=True)]
    _rows_: Annotated[Doubles, Field("rows", Dense(np.float64, "rows", "dim"), optional=True)]
    n_samples_fit_: Annotated[int, Field("n_samples_fit")]

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        mode: str = "distance",
        metric: str = "euclidean",
        recall: float = 0.95,
        store: str = "float32",
        n_jobs: int | None = None,
        random_state: Any = 0,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of X, a dense array of up to 4,096 columns.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
        y : ignored

        Returns
        -------
        self
        """
        self._n_columns()
        check_choice(self.store, "store", STORES)
        metric = check_choice(self.metric, "metric", ("euclidean", "l2", "cosine"))
        with unchanged_on_error(self):
            X, seed = validate_data(self, X), int(generator_from(self.random_state).integers(2**63))
            options = {"recall": self.recall, "store": self.store, "verbose": self.verbose}
            index = VectorIndex(X.shape[1], metric, random_state=seed, **options)
            self.__dict__.pop("_rows_", None)
            if not np.can_cast(X.dtype, np.float32) and rounding_share(X, X[:0]) > EXACT_ROUNDING:
                check_vectors(X, index.dim, index.metric, "X")
                self.index_, self._rows_ = None, X.astype(np.float64)
            else:
                index.add(X, n_threads=self._n_threads())
                self.index_ = index
            self.n_samples_fit_ = len(X)
        return self

    def _exactly(self, X: Any, k: int) -> tuple[Any, Any]:
        """Rows are centred first, as scikit-learn's products would cancel far from zero."""
        rows, is_cosine = self._rows_, self.metric == "cosine"
        if is_cosine:
            rows, X = unit_rows(rows, np.float64), X if X is None else unit_rows(X, np.float64)
        centre = np.median(rows[:: len(rows) // 1000 + 1], axis=0)
        finder = NearestNeighbors(n_jobs=self._n_threads()).fit(rows - centre)
        distances, found = finder.kneighbors(X if X is None else X - centre, k)
        return distances**2 / 2 if is_cosine else distances, found

    def transform(self, X: Any) -> Any:
        """The distances to each row's neighbours, nearest first.

        Parameters
        ----------
        X : array-like of shape (n, n_features)

        Returns
        -------
        CSR matrix of shape (n, n_samples_fit)
        """
        check_is_fitted(self)
        X, options = validate_data(self, X, reset=False), self._options()
        if self.index_ is None:
            return self._as_matrix(*self._exactly(X, self._n_columns()))
        return self._as_matrix(*self.index_.search(X, self._n_columns(), **options))

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """The graph of X itself, more quickly than by `fit` and `transform`.

        Each row is its own first neighbour, whatever copies it has.

        Parameters
        ----------
        X : array-like of shape (n, n_features)
        y : ignored

        Returns
        -------
        CSR matrix of shape (n, n)
        """
        with unchanged_on_error(self):
            k, options = self.fit(X)._n_columns(), self._options()
        if self.index_ is None:
            distances, rows = self._exactly(None, max(1, k - 1))
        else:
            distances, rows = self.index_.neighbor_graph(max(1, k - 1), **options)
        own = np.arange(len(rows))[:, None]
        return self._as_matrix(
            np.hstack([0.0 * own, distances])[:, :k], np.hstack([own, rows])[:, :k]
        )

    def _options(self) -> dict[str, Any]:
        if (k := self._n_columns()) > self.n_samples_fit_:
            raise ValueError(
                f"n_neighbors={self.n_neighbors} needs {k} fitted rows, but n_samples_fit = "
                f"{self.n_samples_fit_}. Lower it."
            )
        return {"recall": self.recall, "n_threads": self._n_threads()}

    def _as_matrix(self, distances: Any, rows: Any) -> Any:
        values = distances.ravel().astype(float) if self.mode == "distance" else np.ones(rows.size)
        parts = values, rows.ravel(), np.arange(0, rows.size + 1, rows.shape[1])
        return scipy.sparse.csr_matrix(parts, (len(rows), self.n_samples_fit_))

    def _n_columns(self) -> int:
        mode = check_choice(self.mode, "mode", ("distance", "connectivity"))
        return check_int(self.n_neighbors, "n_neighbors", 1) + (mode == "distance")

    def _n_threads(self) -> int | None:
        return None if self.n_jobs in (None, -1) else effective_n_jobs(self.n_jobs)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_
