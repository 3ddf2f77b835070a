"""Classification by the nearest codes."""

import copy
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils.validation import check_is_fitted, column_or_1d

from .._kernels.arrays import Array, Doubles
from .._learner import FeatureLearner
from .._util.estimators import check_features, unchanged_on_error
from .._util.labels import encode_classes
from .._util.memory import allocate
from .._util.threads import chunks
from .._util.validation import check_int
from ..io.format import Dense, Field
from ..search import FlatIndex


class HammingNeighborsClassifier(
    ClassifierMixin, FeatureLearner, name="HammingNeighborsClassifier"
):
    """A vote of the training rows with the nearest codes. Only the codes are kept.

    A tied vote goes to the class of the nearest neighbour among the tied ones.

    Parameters
    ----------
    hasher : HDMLHasher, ITQHasher or LSHHasher
        `fit` fits a clone of it. Wrap it in scikit-learn's `FrozenEstimator` to use it as it is.
    n_neighbors : int
    asymmetric : bool
        Search with the query's real outputs, which is more accurate and slower.
    n_threads : int, optional
        For the search.

    Attributes
    ----------
    hasher_ : the fitted hasher
    index_ : FlatIndex
    classes_ : array

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> from bitkin import ITQHasher
    >>> X, y = load_digits(return_X_y=True)
    >>> model = HammingNeighborsClassifier(ITQHasher(random_state=0)).fit(X[3:], y[3:])
    >>> model.predict(X[:2])
    array([0, 1])
    """

    hasher_: Annotated[Any, Field("hasher", object, apart=True)]
    index_: Annotated[FlatIndex, Field("index")]
    classes_: Annotated[Array, Field("classes", Dense(np.generic, "classes"))]
    _row_classes_: Annotated[Array, Field("row_classes", Dense(np.integer, "rows"))]

    def __init__(
        self,
        hasher: Any,
        n_neighbors: int = 5,
        *,
        asymmetric: bool = False,
        n_threads: int | None = None,
    ):
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any) -> Self:
        """Fit the hasher, and index the codes of X.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
        y : array-like of shape (n,)

        Returns
        -------
        self
        """
        with unchanged_on_error(self):
            check_int(self.n_neighbors, "n_neighbors", 1)
            if not hasattr(self.hasher, "encode") or not hasattr(self.hasher, "fit"):
                raise TypeError(
                    f"hasher must be a hasher such as HDMLHasher(), not {self.hasher!r}."
                )
            n_rows = check_features(self, X, reset=True, min_rows=2).shape[0]
            self.classes_, classes = encode_classes(
                y if isinstance(y, list) and isinstance(y[0], str) else column_or_1d(y, warn=True),
                n_rows,
            )
            if isinstance(self.hasher, FrozenEstimator):  # whose owner may yet fit it again
                self.hasher_ = copy.deepcopy(self.hasher.estimator)
                check_is_fitted(self.hasher_)
            else:
                self.hasher_ = clone(self.hasher).fit(X, classes)
            self._row_classes_ = classes.astype(np.min_scalar_type(len(self.classes_)))
            self.index_ = FlatIndex(self.hasher_.n_bits_)
            self.index_.add(self.hasher_.encode(X))
        return self

    def predict_proba(self, X: Any) -> Doubles:
        """Each class's share of the vote, to within 1e-9: the remainder breaks ties.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        float64 array of shape (n, n_classes)
        """
        neighbors = self._neighbor_classes(X)
        return self._votes(neighbors)

    def predict(self, X: Any) -> Array:
        """The class that wins each row's vote.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        array of shape (n,)
        """
        neighbors = self._neighbor_classes(X)
        winners = np.empty(len(neighbors), np.intp)
        for rows in chunks(len(neighbors), 2**20 // len(self.classes_)):
            winners[rows] = self._votes(neighbors[rows]).argmax(axis=1)
        return self.classes_[winners]

    def _neighbor_classes(self, X: Any) -> Array:
        check_is_fitted(self)
        k = min(check_int(self.n_neighbors, "n_neighbors", 1), len(self.index_))
        if self.asymmetric:
            weights = self.hasher_.query_weights(X)
            ids = self.index_.search_asymmetric(weights, k, n_threads=self.n_threads)[1]
        else:
            ids = self.index_.search(self.hasher_.encode_queries(X), k, n_threads=self.n_threads)[1]
        return self._row_classes_[ids]

    def _votes(self, neighbors: Array) -> Doubles:
        n, k = neighbors.shape
        rows, votes = np.arange(n)[:, None], allocate((n, len(self.classes_)), np.float64)
        votes[:] = 0
        np.maximum.at(votes, (rows, neighbors), np.linspace(5e-10, 0, k))
        np.add.at(votes, (rows, neighbors), 1)
        votes /= votes.sum(axis=1, keepdims=True)
        return votes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
