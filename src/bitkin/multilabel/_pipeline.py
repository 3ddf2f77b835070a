"""A tagger with what it takes to apply it to another file."""

from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone
from sklearn.preprocessing import normalize
from sklearn.utils.validation import check_is_fitted

from .._util.estimators import check_features, unchanged_on_error
from .._util.validation import check_choice
from ..io._multilabel import Layout, MultilabelData
from ._products import Floats
from ._sleec import SLEECClassifier
from ._tagger import Tagger
from ._weighting import idf_weights


def weighs_features(tagger: object) -> bool:
    return isinstance(tagger, Tagger | SLEECClassifier)


def with_idf(X: Any, idf: NDArray[np.float64] | None) -> Any:
    if idf is None or not X.shape[0]:
        return X
    return normalize(scipy.sparse.csr_array(X) @ scipy.sparse.diags_array(idf))


class TagPipeline(BaseEstimator):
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

    def __init__(self, tagger: Any, *, weighting: str = "auto"):
        self.tagger = tagger
        self.weighting = weighting

    def fit(self, data: MultilabelData) -> Self:
        """Fit on what `bitkin.io.read_multilabel` returned."""
        weighting = check_choice(self.weighting, "weighting", ("auto", "tfidf", "none"))
        if not isinstance(data, MultilabelData):
            raise TypeError(f"fit takes what read_multilabel returns, not a {type(data).__name__}.")
        with unchanged_on_error(self):
            X = check_features(self, data.X, reset=True, min_rows=1)
            counts = (
                (X.data >= 0).all() and (X.data % 1 == 0).all() and X.nnz < np.prod(X.shape) / 2
            )
            self.idf_ = None
            wanted = counts and not weighs_features(self.tagger)
            if weighting == "tfidf" or (weighting == "auto" and wanted):
                self.idf_ = idf_weights(data._layout.feature_counts, X.shape[0])
            self._layout_ = {
                name: np.array(value, object) if isinstance(value, list) else value
                for name, value in vars(data._layout).items()
            }
            self._label_counts_, self._n_rows_ = data.Y.sum(axis=0, dtype=np.int64), X.shape[0]
            self.tagger_ = clone(self.tagger).fit(self.transform(X), data.Y)
        return self

    @property
    def label_names_(self) -> NDArray[np.object_]:
        return self._layout_["label_names"]

    @property
    def _layout(self) -> Layout:
        check_is_fitted(self)
        fields: dict[str, Any] = dict(self._layout_)
        for name, value in fields.items():
            if isinstance(value, np.ndarray) and value.dtype == object:
                fields[name] = value.tolist()
        return Layout(**fields)

    def transform(self, X: Any) -> Any:
        """X as the tagger sees it."""
        check_is_fitted(self)
        return with_idf(check_features(self, X, reset=False), self.idf_)

    def predict_topk(self, X: Any, k: int) -> tuple[Floats, NDArray[Any]]:
        """Each row's k best scores, and the names of those labels."""
        weighted = self.transform(X)
        scores, columns = self.tagger_.predict_topk(weighted, k)
        return scores, np.where(columns < 0, np.array(None), self.label_names_[columns])
