"""A target encoder on multi-task averaging."""

import warnings
from typing import Annotated, Any, Literal, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv
from sklearn.utils.multiclass import type_of_target
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from .._kernels.arrays import Array, Doubles, Places
from .._learner import FeatureLearner
from .._util.estimators import unchanged_on_error
from .._util.labels import check_same_rows, encode_classes
from .._util.memory import allocate
from .._util.validation import check_choice, check_int, check_real, is_auto
from ..io.format import Dense, Field
from ._estimates import estimate
from ._groups import Numbered, as_frame, columns_of, number_groups
from ._moments import Moments, as_values, as_weights
from ._names import sorted_names
from ._shrinkage import Shrinkage

_TARGET_TYPES = ("continuous", "binary", "multiclass")
_CURE = 'If they are amounts, set target_type="continuous", and otherwise "multiclass".'


class MTATargetEncoder(
    OneToOneFeatureMixin, TransformerMixin, FeatureLearner, name="MTATargetEncoder"
):
    """Encode each category as its shrunken mean of the target, like scikit-learn's `TargetEncoder`.

    `fit_transform` encodes each row from the other folds, so that its own target does not leak.
    It therefore differs from `fit` followed by `transform`. Missing values are one category, and
    an unseen category gets the target's mean.

    Parameters
    ----------
    categories : "auto", or a list with the categories of each feature
    target_type : {"auto", "continuous", "binary", "multiclass"}
        "auto" is scikit-learn's `type_of_target`, to which whole numbers are classes.
    smooth : "auto" or float
        "auto" is multi-task averaging. A number is that many extra rows at the target's mean.
    cv : int or splitter
        The folds of `fit_transform`, stratified for classes.
    shuffle : bool
    random_state : int, RandomState or None

    Attributes
    ----------
    categories_ : list of arrays, one a feature, with any missing value last
    encodings_ : list of arrays
        One a feature or, for a multiclass target, one for each class of each feature.
    target_type_, target_mean_, classes_ : as in `TargetEncoder`

    Examples
    --------
    >>> X, y = [["cat"]] * 20 + [["dog"]] * 20, [0.5, 1.5] * 10 + [2.5, 3.5] * 10
    >>> MTATargetEncoder().fit(X, y).transform([["dog"], ["eel"]]).round(1)
    array([[3.],
           [2.]])
    """

    categories_: Annotated[list[Any], Field("categories", [Dense(np.generic, "categories")])]
    encodings_: Annotated[list[Any], Field("encodings", [Dense(np.float64, "categories")])]
    target_type_: Annotated[str, Field("target_type")]
    classes_: Annotated[Any, Field("classes", Dense(np.generic, "classes"), None)]
    target_mean_: Annotated[Any, Field("target_mean", float, Dense(np.float64, "classes"))]
    __metadata_request__fit = {"groups": True}

    def __init__(
        self,
        categories: Any = "auto",
        target_type: Literal["auto", "continuous", "binary", "multiclass"] = "auto",
        smooth: float | Literal["auto"] = "auto",
        cv: Any = 5,
        shuffle: bool = True,
        random_state: Any = None,
    ):
        self._keep_parameters(locals())

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Learn the encodings from all rows. Weights are as in `MultiTaskAveraging.fit`.

        Only `fit_transform` uses `groups`. Metadata routing passes them to both without a request.

        Parameters
        ----------
        X : array-like or data frame of shape (n, n_features)
            Categories.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
        groups : array-like of shape (n,), optional

        Returns
        -------
        self
        """
        with unchanged_on_error(self):
            self._fit(X, y, sample_weight)
        return self

    def fit_transform(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Doubles:
        """Fit, and encode each row from the other folds. Rows of one of `groups` share a fold.

        Parameters
        ----------
        X : array-like or data frame of shape (n, n_features)
            Categories.
        y : array-like of shape (n,)
        sample_weight : array-like of shape (n,), optional
        groups : array-like of shape (n,), optional

        Returns
        -------
        float64 array of shape (n, n_features), or n_classes times as wide for a multiclass target
        """
        with unchanged_on_error(self):
            features, targets, weights = self._fit(X, y, sample_weight)
            out = allocate((len(targets), len(features), targets.shape[1]), np.float64)
            seen = np.zeros(len(targets), int)
            for train, test in self._folds(targets, groups):
                np.add.at(seen, test, 1)
                rows = targets[train], None if weights is None else weights[train]
                for j, (places, known) in enumerate(zip(features, self.categories_, strict=True)):
                    out[test, j] = self._table(places[train], len(known), *rows)[places[test]]
            if (seen != 1).any():
                raise ValueError("cv must put each row in exactly one test fold.")
        return out.reshape(len(out), -1)

    def transform(self, X: Any) -> Doubles:
        """Encode new rows, with the encodings from all the training rows.

        Parameters
        ----------
        X : array-like or data frame of shape (n, n_features)
            Categories.

        Returns
        -------
        float64 array of shape (n, n_features), or n_classes times as wide for a multiclass target
        """
        check_is_fitted(self)
        columns, width = self._columns(X, reset=False), np.size(self.target_mean_)
        out = allocate((len(columns[0].numbers), len(columns) * width), np.float64)
        for j, column in enumerate(columns):
            table = np.column_stack(self.encodings_[j * width : (j + 1) * width])
            table = np.vstack([table, self.target_mean_])
            out[:, j * width : (j + 1) * width] = table[_places(self.categories_[j], column)]
        return out

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The features' names, with `_class` added for each class of a multiclass target.

        Parameters
        ----------
        input_features : array-like of str, optional

        Returns
        -------
        object array of str
        """
        names = super().get_feature_names_out(input_features)
        if self.target_type_ != "multiclass":
            return names
        return np.array([f"{name}_{label}" for name in names for label in self.classes_], object)

    def _fit(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[list[Places], Doubles, Doubles | None]:
        if not is_auto(self.smooth):
            check_real(self.smooth, "smooth")
        columns = self._columns(X, reset=True)
        targets = self._targets(y, len(columns[0].numbers))
        weights = as_weights(sample_weight, len(targets))
        if is_auto(self.categories):
            self.categories_ = [_categories(column) for column in columns]
        elif isinstance(self.categories, str) or len(self.categories) != len(columns):
            raise ValueError(f'categories must be "auto", or {len(columns)} lists.')
        else:
            self.categories_ = [
                _categories(number_groups(c, "categories")) for c in self.categories
            ]
        features = [_places(known, c) for known, c in zip(self.categories_, columns, strict=True)]
        tables = [
            self._table(places, len(known), targets, weights)
            for places, known in zip(features, self.categories_, strict=True)
        ]
        self.encodings_ = [encoding for table in tables for encoding in table[:-1].T.copy()]
        self.target_mean_ = tables[0][-1] if self.target_type_ == "multiclass" else tables[0][-1, 0]
        return features, targets, weights

    def _columns(self, X: Any, reset: bool) -> list[Numbered]:
        if scipy.sparse.issparse(X):
            raise TypeError("X is sparse, but categories must be dense. Call X.toarray() first.")
        if (frame := as_frame(X)) is not None and all(frame.shape):
            columns = columns_of(frame)
        else:
            mixed = isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U"
            options = {"ensure_all_finite": False, "ensure_min_samples": int(reset)}
            columns = check_array(X, dtype=object if mixed else None, **options).T
        validate_data(self, X, reset=reset, skip_check_array=True)
        return [number_groups(column, "X") for column in columns]

    def _targets(self, y: Any, n_rows: int) -> Doubles:
        """The columns whose means are wanted."""
        kind = check_choice(self.target_type, "target_type", ("auto", *_TARGET_TYPES))
        y = column_or_1d(y)
        check_same_rows(n_rows, len(y))
        if y.dtype.kind == "O" and not any(isinstance(label, str) for label in y):
            y = np.array(y.tolist())
        if y.dtype.kind == "f":
            as_values(y, "y")
        if kind == "auto":
            kind = type_of_target(y) if y.dtype.kind == "f" else "classes"
        if kind == "continuous":
            self.target_type_, self.classes_ = kind, None
            return as_values(y, "y").astype(np.float64)[:, None]
        self.classes_, places = encode_classes(y, n_rows)
        if kind == "binary" and len(self.classes_) > 2:
            raise ValueError(f'target_type is "binary", but y has {len(self.classes_)} classes.')
        self.target_type_ = (
            "multiclass" if kind == "multiclass" or len(self.classes_) > 2 else "binary"
        )
        if self.target_type_ == "binary":
            return places.astype(np.float64)[:, None]
        if (
            is_auto(self.target_type)
            and y.dtype.kind in "iuf"
            and _are_amounts(self.classes_, n_rows)
        ):
            warnings.warn(
                f"y has {len(self.classes_):,} whole numbers, which are taken as classes. {_CURE}",
                stacklevel=4,
            )
        what = 'The target as classes (for numbers, set target_type="continuous")'
        out = allocate((n_rows, len(self.classes_)), np.float64, what)
        return np.equal(places[:, None], np.arange(len(self.classes_)), out=out)

    def _folds(self, targets: Doubles, groups: Any) -> Any:
        labels = targets.argmax(axis=1) if self.target_type_ == "multiclass" else targets[:, 0]
        if hasattr(self.cv, "split") or np.iterable(self.cv):
            return check_cv(self.cv).split(targets, labels, groups)
        n_folds, seed = check_int(self.cv, "cv", 2), self.random_state if self.shuffle else None
        options = {"shuffle": self.shuffle, "random_state": seed}
        if groups is not None:
            numbers = number_groups(groups, "groups").numbers
            return GroupKFold(n_folds, **options).split(targets, labels, numbers)
        if self.target_type_ == "continuous":
            return KFold(n_folds, **options).split(targets)
        if (
            is_auto(self.target_type)
            and targets.shape[1] > 2
            and targets.sum(axis=0).max() < n_folds
        ):
            raise ValueError(
                f"y's values are taken as classes, and none has {n_folds} rows. {_CURE}"
            )
        return StratifiedKFold(n_folds, **options).split(targets, labels)

    def _table(
        self, places: Places, n_known: int, targets: Doubles, weights: Doubles | None
    ) -> Doubles:
        """A row of encodings for each category, and then the mean, for any that is unknown."""
        moments = Moments.of_rows(places % (n_known + 1), n_known + 1, targets, weights)
        if not moments.weight.any():
            raise ValueError("Every sample_weight is zero, in all the rows or in a fold's.")
        mean = moments.take(moments.weight > 0).overall_mean
        table, present = np.tile(mean, (n_known + 1, 1)), np.flatnonzero(moments.weight[:-1])
        moments = moments.take(present)
        if not is_auto(self.smooth):
            kept = moments.weight / (moments.weight + float(self.smooth))
            table[present] += kept[:, None] * (moments.means - mean)
        elif len(present):
            columns = estimate(moments, Shrinkage("auto", 1.0))
            table[present] = np.column_stack([column.means for column in columns])
        return table

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        return tags


def _are_amounts(classes: Array, n_rows: int) -> bool:
    """Classes are few beside the rows, and are numbered closely."""
    return len(classes) > 10 and (
        len(classes) > n_rows / 5 or float(np.ptp(1.0 * classes)) > 3 * len(classes)
    )


def _categories(column: Numbered) -> Array:
    missing = column.missing()
    names = sorted_names(column.names[column.used() & ~missing], "X")[0]
    if not missing.any():
        return names
    if names.dtype.kind in "mM":
        return np.append(names, np.array("NaT", names.dtype))
    return np.append(names if names.dtype.kind == "f" else names.astype(object), np.nan)


def _places(known: Array, column: Numbered) -> Places:
    """Each row's place among the known categories, or -1."""
    has_missing = bool(Numbered(known[-1:], np.empty(0, np.int64)).missing().any())
    places = column.places_in(known[: len(known) - has_missing])
    places[column.missing()] = len(known) - 1 if has_missing else -1
    return places[column.numbers]
