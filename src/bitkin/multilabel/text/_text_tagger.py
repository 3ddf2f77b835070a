"""A tagger of texts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils.validation import check_is_fitted

from ..._kernels.arrays import Array, Floats, Sparse
from ..._util.estimators import unchanged_on_error
from ..._util.labels import encode_labels
from ..._util.locks import cached_property
from ..._util.validation import check_choice, check_int
from ...io.format import Dense, Field, Saved, without_underscores
from ..core import WeighingTagger, idf_weights
from ..tagger import Explanation, Tagger
from ._pipeline import TaggerHolder, with_idf
from ._words import plain, words_of

_MAX_TERMS = 100_000
_MANY_TEXTS = 2000  # from which a term that only one of them has is left out


@dataclass(frozen=True)
class Vocabulary(Saved, name="Vocabulary"):
    terms: Annotated[NDArray[np.object_], Field("terms", Dense(np.object_, "features"))]
    options: Annotated[dict[str, Any], Field("options", dict)]  # CountVectorizer's

    @cached_property
    def counter(self) -> CountVectorizer:
        return _counter(self.options, vocabulary=self.terms.tolist())


class TextTagger(TaggerHolder, name="TextTagger"):
    """Text in, tags out: scikit-learn's `CountVectorizer` and a tagger, which save as one file.

    Parameters
    ----------
    tagger : one of bitkin's taggers, optional
        `fit` fits a clone of it. The default is `Tagger(random_state=0)`. One that does not weight
        its own features gets tf-idf rows.
    terms : {"words", "characters"}
        "characters" counts runs of 2 to 4 of them, which suits languages that have no spaces.
    ngrams : int
        The most words in a term.

    Attributes
    ----------
    tagger_ : the fitted tagger
    terms_ : array of str
        The features: at most the 100,000 commonest terms, in lower case.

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

    _vocabulary_: Annotated[Vocabulary, Field("vocabulary")]
    _reading_: Annotated[tuple[str | None, ...], Field("reading", tuple, optional=True)]
    _migrations = {1: without_underscores("_vocabulary_ _reading_")}

    def __init__(self, tagger: Any = None, *, terms: str = "words", ngrams: int = 1):
        self._keep_parameters(locals())

    def fit(self, texts: Iterable[str], y: Any) -> Self:
        """`y` is the labels, in any form that the tagger takes."""
        lengths = 1, check_int(self.ngrams, "ngrams", 1, 5)
        options = {"token_pattern": None, "ngram_range": lengths}
        if check_choice(self.terms, "terms", ("words", "characters")) == "characters":
            options = {"analyzer": "char_wb", "token_pattern": None, "ngram_range": (2, 4)}
        texts = _as_texts(texts)
        counter = _counter(options, max_features=_MAX_TERMS)
        if not any(map(counter.build_analyzer(), texts)):
            raise ValueError("No text has a word in it, so there is nothing to learn.")
        X = scipy.sparse.csr_array(counter.fit_transform(texts))
        counts = np.bincount(X.indices)
        kept = counts >= (2 if len(texts) >= _MANY_TEXTS and counts.max() > 1 else 1)
        tagger = Tagger(random_state=0) if self.tagger is None else clone(self.tagger)
        weighs = isinstance(tagger, WeighingTagger)
        with unchanged_on_error(self):
            self._vocabulary_ = Vocabulary(counter.get_feature_names_out()[kept], options)
            self.idf_ = None if weighs else idf_weights(counts[kept], len(texts))
            self.tagger_ = tagger.fit(with_idf(X[:, kept], self.idf_), y)
            self._label_counts_ = encode_labels(y, None)[2].sum(axis=0, dtype=np.int64)
            self._n_rows_ = len(texts)
        return self

    @property
    def terms_(self) -> NDArray[np.object_]:
        return self._vocabulary_.terms

    @property
    def label_names_(self) -> Array:
        return self.tagger_.classes_

    def transform(self, texts: Iterable[str]) -> Sparse:
        """The texts as the tagger sees them."""
        check_is_fitted(self)
        return with_idf(self._vocabulary_.counter.transform(_as_texts(texts)), self.idf_)

    def predict_topk(self, texts: Iterable[str], k: int) -> tuple[Floats, Array]:
        """Each text's k best scores, and those labels."""
        X = self.transform(texts)
        return self.tagger_.predict_topk(X, k)

    def predict(self, texts: Iterable[str]) -> Any:
        """Each text's labels, in the form that `fit` was given."""
        X = self.transform(texts)
        return self.tagger_.predict(X)

    def explain(self, text: str, k: int = 5, **limits: int) -> list[Explanation]:
        """As `Tagger.explain`, with the terms as the features' names."""
        x = self.transform([text])
        if not hasattr(self.tagger_, "explain"):
            raise TypeError(f"Only a Tagger explains itself, not a {type(self.tagger_).__name__}.")
        return self.tagger_.explain(x, k, feature_names=self.terms_, **limits)


def _counter(options: dict[str, Any], **more: Any) -> CountVectorizer:
    """A model that was saved with scikit-learn's own splitting keeps it."""
    if options.get("token_pattern", "") is None:
        more |= {"preprocessor": plain} | ({} if "analyzer" in options else {"tokenizer": words_of})
    return CountVectorizer(dtype=np.float32, **options, **more)


def _as_texts(texts: Any) -> list[str]:
    if isinstance(texts, str) or not np.iterable(texts) or getattr(texts, "ndim", 1) != 1:
        raise TypeError("texts must be a list or a column of strings. For one text, pass [text].")
    texts = list(texts)
    for row, text in enumerate(texts):
        if not isinstance(text, str):
            raise ValueError(f"texts has {text!r} in row {row}. For no text, pass an empty string.")
    return texts
