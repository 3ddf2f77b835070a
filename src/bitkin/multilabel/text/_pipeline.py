"""A tagger with what it takes to apply it to another file."""

import copy
from typing import Annotated, Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..._kernels.arrays import Array, Doubles, Floats
from ..._learner import FeatureLearner, Learner
from ..._linalg.rows import unit_rows
from ..._util.estimators import check_features, unchanged_on_error
from ..._util.validation import check_choice
from ...io.datasets import Layout, MultilabelData
from ...io.format import Dense, Field
from ...storage import IdsLike
from ..core import WeighingTagger, idf_weights
from ..tagger import Tagger


def with_idf(X: Any, idf: Doubles | None) -> Any:
    if idf is None:
        return X
    return unit_rows(scipy.sparse.csr_array(X) @ scipy.sparse.diags_array(idf))


class TaggerHolder(Learner):
    """Holds a fitted tagger, any tf-idf weights before it, and its labels' training counts."""

    tagger_: Annotated[Any, Field("tagger", object, apart=True)]
    idf_: Annotated[Any, Field("idf", Dense(np.floating, "features"), None)]
    _label_counts_: Annotated[Any, Field("label_counts", Dense(np.int64, "labels"))]
    _n_rows_: Annotated[int, Field("n_rows")]

    def _keep(self, tagger: Tagger) -> Self:
        self.tagger_, self._n_rows_ = tagger, len(tagger.ids_)
        self._label_counts_ = tagger._counts().astype(np.int64)
        return self


class TagPipeline(TaggerHolder, FeatureLearner, name="TagPipeline"):
    """What `bitkin tag fit` saves: a tagger, its tf-idf weights, and the training file's columns.

    Parameters
    ----------
    tagger : one of bitkin's taggers
        `fit` fits a clone of it.
    weighting : {"auto", "tfidf", "none"}
        "auto" applies tf-idf where the features are counts: whole, not negative, and mostly zero.
        It leaves them alone for a tagger that weights its own. The weights are those of
        scikit-learn's `TfidfTransformer`.

    Attributes
    ----------
    tagger_ : the fitted tagger, whose labels are columns of Y
    idf_ : array of shape (n_features,), or None
    label_names_ : array of str
    """

    _layout_: Annotated[Layout, Field("layout")]

    def __init__(self, tagger: Any, *, weighting: str = "auto"):
        self.tagger = tagger
        self.weighting = weighting

    def fit(self, data: MultilabelData, ids: IdsLike | None = None) -> Self:
        """Fit on what `bitkin.io.read_multilabel` returned.

        Parameters
        ----------
        data : MultilabelData
        ids : array-like of int or of str, optional
            As for `Tagger.fit`. No other tagger takes them.

        Returns
        -------
        self
        """
        weighting = check_choice(self.weighting, "weighting", ("auto", "tfidf", "none"))
        if not isinstance(data, MultilabelData):
            raise TypeError(f"fit takes what read_multilabel returns, not a {type(data).__name__}.")
        with unchanged_on_error(self):
            X = check_features(self, data.X, reset=True, min_rows=1)
            counts = (
                (X.data >= 0).all() and (X.data % 1 == 0).all() and X.nnz < np.prod(X.shape) / 2
            )
            self.idf_ = None
            wanted = counts and not isinstance(self.tagger, WeighingTagger)
            if weighting == "tfidf" or (weighting == "auto" and wanted):
                self.idf_ = idf_weights(data._layout.feature_counts, X.shape[0])
            self._layout_ = data._layout
            self._label_counts_, self._n_rows_ = data.Y.sum(axis=0, dtype=np.int64), X.shape[0]
            options = {} if ids is None else {"ids": ids}
            self.tagger_ = clone(self.tagger).fit(self.transform(X), data.Y, **options)
        return self

    @available_if(lambda self: hasattr(self.tagger, "partial_fit"))
    def partial_fit(self, data: MultilabelData, ids: IdsLike | None = None) -> Self:
        """Learn from more rows, which `read_multilabel` has read with `like=` this model.

        Parameters
        ----------
        data : MultilabelData
        ids : array-like of int or of str, optional
            As for `Tagger.partial_fit`.

        Returns
        -------
        self
        """
        if not hasattr(self, "tagger_"):
            return self.fit(data, ids)
        if data._layout.label_ids[: len(self._layout_.label_ids)] != self._layout_.label_ids:
            raise ValueError("These labels are in other columns. Read the file with like=model.")
        self._keep(copy.copy(self.tagger_).partial_fit(self.transform(data.X), data.Y, ids=ids))
        self._layout_ = data._layout
        return self

    @available_if(lambda self: hasattr(self.tagger, "forget"))
    def forget(self, ids: IdsLike) -> Self:
        """As `Tagger.forget`.

        Parameters
        ----------
        ids : array-like of int or of str

        Returns
        -------
        self
        """
        check_is_fitted(self)
        return self._keep(copy.copy(self.tagger_).forget(ids))

    @property
    def label_names_(self) -> NDArray[np.object_]:
        return self._layout_.name_array

    @property
    def _layout(self) -> Layout:
        check_is_fitted(self)
        return self._layout_

    def transform(self, X: Any) -> Any:
        """X as the tagger sees it.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        array or sparse matrix of shape (n, n_features)
        """
        check_is_fitted(self)
        return with_idf(check_features(self, X, reset=False), self.idf_)

    def predict_topk(self, X: Any, k: int) -> tuple[Floats, Array]:
        """Each row's k best scores, and the names of those labels.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
        k : int

        Returns
        -------
        scores : float32 array of shape (n, k)
        labels : array of shape (n, k)
        """
        weighted = self.transform(X)
        scores, columns = self.tagger_.predict_topk(weighted, k)
        return scores, np.where(columns < 0, np.array(None), self.label_names_[columns])
