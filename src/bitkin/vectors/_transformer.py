"""`NeighborsTransformer`."""

from typing import Annotated, Any, Self

import numpy as np
import scipy.sparse
from joblib import effective_n_jobs
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from .._learner import FeatureLearner
from .._util.estimators import generator_from, unchanged_on_error
from .._util.validation import check_choice, check_int
from ..io.format import Field
from ._index import STORES, VectorIndex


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
    store : {"float32", "float16", "int8"}
        As for `VectorIndex`. The default gives exact distances.
    n_jobs : int, optional
        Threads. None or -1 is every CPU that the process may use.
    random_state : int, RandomState or None
    verbose : bool

    Attributes
    ----------
    index_ : VectorIndex
    n_samples_fit_ : int

    Examples
    --------
    >>> NeighborsTransformer(1).fit_transform([[0.0], [1.0], [4.0]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 3., 0.]])
    """

    index_: Annotated[VectorIndex, Field("index", apart=True)]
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
            index.add(X, n_threads=self._n_threads())
            self.index_, self.n_samples_fit_ = index, len(index)
        return self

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
        X, k = validate_data(self, X, reset=False), self._n_columns()
        if k > self.n_samples_fit_:
            raise ValueError(
                f"n_neighbors={self.n_neighbors} needs {k} fitted rows, but n_samples_fit = "
                f"{self.n_samples_fit_}. Lower it."
            )
        distances, rows = self.index_.search(X, k, recall=self.recall, n_threads=self._n_threads())
        values = distances.ravel().astype(float) if self.mode == "distance" else np.ones(rows.size)
        parts = values, rows.ravel(), np.arange(0, rows.size + 1, k)
        return scipy.sparse.csr_matrix(parts, (len(X), self.n_samples_fit_))

    def _n_columns(self) -> int:
        mode = check_choice(self.mode, "mode", ("distance", "connectivity"))
        return check_int(self.n_neighbors, "n_neighbors", 1) + (mode == "distance")

    def _n_threads(self) -> int | None:
        return None if self.n_jobs in (None, -1) else effective_n_jobs(self.n_jobs)

    @property
    def _n_features_out(self) -> int:
        return self.n_samples_fit_
