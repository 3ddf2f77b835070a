"""A tagger of texts."""

import copy
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.utils import ClassifierTags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from ..._kernels.arrays import Array, Floats, Sparse
from ..._util.estimators import unchanged_on_error
from ..._util.labels import encode_labels
from ..._util.validation import (
    Auto,
    check_choice,
    check_int,
    check_real,
    is_auto,
)
from ...io.format import Dense, Field, Saved, State
from ...storage import IdsLike
from ..core import WeighingTagger, idf_weights
from ..tagger import Explanation, Items, Naming, Tagger, shares_in
from ._embedding import Embed, Probes, checked, probes_of
from ._naming import LabelNames, as_names, grouped, plain_by_label, plain_names, with_names
from ._pipeline import TaggerHolder, with_idf
from ._vocabulary import Vocabulary
from ._words import plain

_NEED_NO_FIT = "threshold", "tail_weight", "n_threads", "verbose"


def _of_a_tagger(self: "TextTagger") -> bool:
    return isinstance(getattr(self, "tagger_", self.tagger), Tagger | None)


class TextTagger(TaggerHolder, name="TextTagger"):
    """Text in, tags out, in any language. It saves as one file.

    Parameters
    ----------
    tagger : one of bitkin's taggers, optional
        `fit` fits a clone of it. The default is `Tagger(random_state=0)`. Only a `Tagger` uses
        names and `embed`, and takes updates. One that does not weight its features gets tf-idf.
    terms : {"words", "characters"}
        "characters" counts runs of 2 to 4 of them.
    ngrams : int or "auto"
        The most words in a term. "auto" is 2 for thousands of short texts, and else 1.
    embed : callable, optional
        From a list of texts to an array with a vector for each, such as a sentence encoder's
        `encode`. No file or pickle of a fitted model holds it: after loading, call
        `set_params(embed=...)`. Another encoder is refused.

    Attributes
    ----------
    tagger_ : the fitted tagger
    terms_ : array of str
        The features: at most a million terms, in lower case.
    classes_ : array
        The labels themselves, with any that have only a name.
    ids_, retired_ : arrays
        As the `Tagger`'s.
    names_ : dict
        Each named label's name, and then its synonyms.

    Examples
    --------
    >>> texts = ["cod with lemon", "lemon tart", "apple tart", "cod and chips"] * 5
    >>> tags = [["fish", "citrus"], ["dessert", "citrus"], ["dessert"], ["fish"]] * 5
    >>> model = TextTagger().fit(texts, tags)
    >>> model.predict(["Apple tart, warm"])
    [['dessert']]
    >>> model.explain("cod and chips", k=1)[0].features[0][0]
    'cod'
    """

    _vocabulary_: Annotated[Vocabulary, Field("vocabulary", Saved)]
    _reading_: Annotated[tuple[str | None, ...], Field("reading", tuple, optional=True)]
    # A label and one of its names, then the next pair, and so on, in the labels' order.
    _names_: Annotated[Array, Field("names", Dense(np.object_, "names"))]
    _probes_: Annotated[Probes | None, Field("probes", optional=True)]

    def __init__(
        self,
        tagger: Any = None,
        *,
        terms: str = "words",
        ngrams: int | Auto = "auto",
        embed: Embed | None = None,
    ):
        self._keep_parameters(locals())

    def fit(
        self,
        texts: Iterable[str],
        y: Any,
        label_names: LabelNames | None = None,
        ids: IdsLike | None = None,
    ) -> Self:
        """Learn from texts and their labels.

        Parameters
        ----------
        texts : iterable of str
        y : labels
            In any form that the tagger takes.
        label_names : mapping, optional
            From a label to its name, or to a list of its name and synonyms. They count as evidence,
            so a label that no text has can be suggested. Two labels may have one name.
        ids : array-like of int or of str, optional
            The records' ids, for corrections and explanations. The default counts from 0.

        Returns
        -------
        self
        """
        texts = _as_texts(texts)
        options = {
            "characters": check_choice(self.terms, "terms", ("words", "characters")) != "words",
            "ngrams": _auto_ngrams(texts)
            if is_auto(self.ngrams)
            else check_int(self.ngrams, "ngrams", 1, 5),
        }
        tagger = Tagger(random_state=0) if self.tagger is None else clone(self.tagger)
        for name, value in ("embed", self.embed), ("ids", ids):
            if value is not None and not isinstance(tagger, Tagger):
                raise TypeError(f"Only a Tagger uses {name}, not a {type(tagger).__name__}.")
        return self._learn(
            tagger, Vocabulary(np.empty(0, object), options), texts, y, label_names, ids
        )

    @available_if(_of_a_tagger)
    def partial_fit(
        self,
        texts: Iterable[str],
        y: Any,
        label_names: LabelNames | None = None,
        ids: IdsLike | None = None,
    ) -> Self:
        """Learn from more texts, which may bring new words and labels. See `Tagger.partial_fit`.

        Parameters
        ----------
        texts : sequence of str
        y : labels
            As for `fit`. They may be empty.
        label_names : mapping, optional
            As for `fit`. They take the place of any that these labels had.
        ids : array-like of int or of str, optional
            A known id replaces that record. The default counts on.

        Returns
        -------
        self
        """
        if not hasattr(self, "tagger_"):
            return self.fit(texts, y, label_names, ids)
        return self._learn(copy.copy(self.tagger_), self._vocabulary_, texts, y, label_names, ids)

    @available_if(_of_a_tagger)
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
        meanings = (tagger := copy.copy(self.tagger_))._model_.updatable().meanings
        none = Items(self._read([])[0], [], meanings and meanings.voters.rows.rows[:0])
        tagger._forget(none, ids, Naming(partial(plain_by_label, self._pairs), {}, None))
        return self._keep(tagger)

    @available_if(_of_a_tagger)
    def retire(self, labels: Any) -> Self:
        """As `Tagger.retire`.

        Parameters
        ----------
        labels : a label, or several

        Returns
        -------
        self
        """
        check_is_fitted(self)
        self.tagger_ = copy.copy(self.tagger_).retire(labels)
        return self

    def _learn(
        self, tagger: Any, known: Vocabulary, texts: Any, y: Any, given: LabelNames | None, ids: Any
    ) -> Self:
        texts, fresh, afresh = _as_texts(texts), as_names(given), not len(known.terms)
        vocabulary, X = known.extended(plains := [*map(plain, texts)])
        if not len(vocabulary.terms):
            raise ValueError("No text has a word in it, so there is nothing to learn.")
        pairs = with_names(np.empty((0, 2), object) if afresh else self._pairs, fresh)
        with unchanged_on_error(self):
            self._vocabulary_, self._names_, self.idf_ = vocabulary, pairs.ravel(), None
            if afresh:
                self._probes_ = probes_of(self.embed)
            if isinstance(tagger, Tagger):
                embed = self._encoder(None if afresh else tagger, tagger.verbose)
                items = Items(X, plains, embed(texts) if embed else None)
                naming = Naming(partial(plain_by_label, pairs), fresh, embed)
                return self._keep(tagger._learn(items, y, ids, naming, afresh))
            if not isinstance(tagger, WeighingTagger):
                self.idf_ = idf_weights(np.bincount(X.indices, minlength=X.shape[1]), len(texts))
            self.tagger_, labels = tagger.fit(with_idf(X, self.idf_), y), encode_labels(y, None)[2]
            self._label_counts_, self._n_rows_ = labels.sum(axis=0, dtype=np.int64), labels.shape[0]
        return self

    def _encoder(self, fitted: Tagger | None, verbose: bool) -> Embed | None:
        embed = checked(self.embed, fitted, verbose)
        if embed and fitted and (probes := getattr(self, "_probes_", None)) is not None:
            probes.check(self.embed, embed)
        return embed

    def set_params(self, **params: Any) -> Self:
        """As scikit-learn's. `tagger__threshold` and `tagger__tail_weight` need no new fit.

        Parameters
        ----------
        **params

        Returns
        -------
        self
        """
        inner = {name[8:]: value for name, value in params.items() if name.startswith("tagger__")}
        if inner and params.get("tagger", self.tagger) is None:
            params["tagger"] = Tagger(random_state=0)
        super().set_params(**params)
        if hasattr(self, "tagger_"):
            usable = inner.keys() & set(_NEED_NO_FIT) & self.tagger_.get_params().keys()
            self.tagger_.set_params(**{name: inner[name] for name in usable})
        return self

    def _contents(self) -> State:
        contents = super()._contents()
        if not hasattr(self, "tagger_"):  # on its way to a worker, which must fit it as we would
            return contents
        return contents | {"_parameters": contents["_parameters"] | {"embed": None}}

    @property
    def terms_(self) -> NDArray[np.object_]:
        return self._vocabulary_.terms

    @property
    def classes_(self) -> Array:
        return self.tagger_.classes_

    @property
    def threshold_(self) -> float:
        return self.tagger_.threshold_

    @property
    def ids_(self) -> Array:
        return self.tagger_.ids_

    @property
    def retired_(self) -> Array:
        return self.tagger_.retired_

    @property
    def names_(self) -> dict[Any, list[str]]:
        check_is_fitted(self)
        return grouped(self._pairs)

    def transform(self, texts: Iterable[str]) -> Sparse:
        """The texts' terms, as the tagger sees them.

        Parameters
        ----------
        texts : iterable of str

        Returns
        -------
        counts : CSR array of shape (n, n_terms)
        """
        return self._read(_as_texts(texts))[0]

    def _read(self, texts: list[str]) -> tuple[Sparse, list[str]]:
        check_is_fitted(self)
        counts, plains = self._vocabulary_.read(texts)
        return with_idf(counts, self.idf_), plains

    def _items(self, texts: Iterable[str]) -> Any:
        X, plains = self._read(texts := _as_texts(texts))
        if not isinstance(self.tagger_, Tagger):
            return X
        embed = self._encoder(self.tagger_, self.tagger_.verbose)
        return Items(scipy.sparse.csr_array(X), plains, embed(texts) if embed else None)

    def predict_topk(self, texts: Iterable[str], k: int) -> tuple[Floats, Array]:
        """Each text's k best labels.

        Parameters
        ----------
        texts : iterable of str
        k : int

        Returns
        -------
        scores, labels : arrays of shape (n, k)
        """
        items = self._items(texts)
        return self.tagger_.predict_topk(items, k)

    def predict(self, texts: Iterable[str]) -> Any:
        """The labels that score above the threshold.

        Parameters
        ----------
        texts : iterable of str

        Returns
        -------
        labels : in the form that `fit` was given
        """
        items = self._items(texts)
        return self.tagger_.predict(items)

    @available_if(_of_a_tagger)
    def predict_proba(self, texts: Iterable[str]) -> Floats:
        """Every label's probability.

        Parameters
        ----------
        texts : iterable of str

        Returns
        -------
        probabilities : float32 array of shape (n, n_labels)
        """
        items = self._items(texts)
        return self.tagger_.predict_proba(items)

    def decision_function(self, texts: Iterable[str]) -> Floats:
        """Every label's score.

        Parameters
        ----------
        texts : iterable of str

        Returns
        -------
        scores : float32 array of shape (n, n_labels)
        """
        items = self._items(texts)
        return self.tagger_.decision_function(items)

    def score(self, texts: Iterable[str], y: Any, sample_weight: Any = None) -> float:
        """Precision at 1.

        Parameters
        ----------
        texts : iterable of str
        y : labels
        sample_weight : array-like of shape (n,), optional

        Returns
        -------
        precision : float
        """
        items = self._items(texts)
        return self.tagger_.score(items, y, sample_weight)

    @available_if(_of_a_tagger)
    def suggest(
        self, text: str, k: int = 5, threshold: float | None = None
    ) -> list[tuple[Any, str | None, float]]:
        """One text's best labels.

        Parameters
        ----------
        text : str
        k : int
            The most to give.
        threshold : float, optional
            Give only those that score above it. `threshold_for` finds one.

        Returns
        -------
        suggestions : list of (label, name, probability)
            Best first. A label with no name has None. The probability is that of `predict_topk`.
        """
        cut = -1 if threshold is None else check_real(threshold, "threshold", 0, 1)
        check_is_fitted(self)
        scores, labels = self.predict_topk(
            [text], min(check_int(k, "k", 1), self.tagger_._n_suggestible())
        )
        found = zip(labels[0].tolist(), scores[0].tolist(), strict=True)
        return [
            (each, [*self._names_of(each), None][0], score) for each, score in found if score > cut
        ]

    @property
    def _pairs(self) -> Array:
        return self._names_.reshape(-1, 2)

    def _names_of(self, label: Any) -> list[str]:
        labels, names = self._pairs.T
        return names[bisect_left(labels, label) : bisect_right(labels, label)].tolist()

    @available_if(_of_a_tagger)
    def threshold_for(self, precision: float = 0.9) -> float:
        """As `Tagger.threshold_for`.

        Parameters
        ----------
        precision : float

        Returns
        -------
        threshold : float
        """
        check_is_fitted(self)
        return self.tagger_.threshold_for(precision)

    def explain(self, text: str, k: int = 5, **limits: int) -> list[Explanation]:
        """As `Tagger.explain`, with the terms as the features' names.

        Parameters
        ----------
        text : str
        k : int
        **limits
            `n_features` and `n_neighbors`.

        Returns
        -------
        explanations : list of Explanation
        """
        x = self._items([text])
        if not hasattr(self.tagger_, "explain"):
            raise TypeError(f"Only a Tagger explains itself, not a {type(self.tagger_).__name__}.")
        found = self.tagger_.explain(x, k, feature_names=self.terms_, **limits)
        return [self._with_names(each, x) for each in found]

    def _with_names(self, why: Explanation, x: Items) -> Explanation:
        own = self._names_of(why.label)
        shares = [
            float(shares_in(x.texts[0], plain_names([name])).max(initial=0))
            for name in own
            if x.texts
        ]
        if own and not (any(shares) or why.features or why.neighbors) and x.vectors is not None:
            embed = self._encoder(self.tagger_, False)
            shares = (embed(own) @ x.vectors[0]).tolist() if embed else shares
        ranked = sorted(zip(own, shares, strict=True), key=lambda pair: -pair[1])
        names = [pair for pair in ranked if pair[1] > 0]
        return replace(why, names=names, n_records=0) if names else why

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.estimator_type, tags.classifier_tags = "classifier", ClassifierTags(multi_label=True)
        tags.target_tags.required = True
        return tags


def _auto_ngrams(texts: list[str]) -> int:
    return 2 if len(texts) >= 2000 and sum(map(len, texts)) < 250 * len(texts) else 1


def _as_texts(texts: Any) -> list[str]:
    if isinstance(texts, str) or not np.iterable(texts) or getattr(texts, "ndim", 1) != 1:
        raise TypeError("texts must be a list or a column of strings. For one text, pass [text].")
    texts = texts.to_pylist() if hasattr(texts, "to_pylist") else list(texts)
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"texts has {text!r} in row {row}. For no text, pass an empty string.")
    return texts
