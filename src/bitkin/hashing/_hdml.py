"""Hamming distance metric learning, as an estimator."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Floats
from .._util.blas import one_blas_thread
from .._util.estimators import check_features, generator_from, unchanged_on_error
from .._util.labels import as_indicator, encode_classes, is_label_matrix
from .._util.threads import resolve_threads
from .._util.validation import Auto, check_choice, check_int, is_auto
from ..io.format import Field
from ..search.codes import check_n_bits
from ..vectors import CodeMap, Layer
from ._base import Hasher
from ._fitting import Fitted, Problem, from_pairs, from_triplets, hold_out
from ._maps import Map, Perceptron
from ._pairs import as_links
from ._reduction import Reduction, fit_reduction
from ._settings import Supervision, resolve_settings
from ._sources import BatchSource, ClassSource, LabelSetSource, TripletSource
from ._subspace import WIDE


class HDMLHasher(Hasher, name="HDMLHasher"):
    """Learn codes whose Hamming distances put similar rows before dissimilar ones.

    This is Hamming distance metric learning (Norouzi, Fleet and Salakhutdinov, 2012). What is
    similar comes from labels, from triplets, from queries and the rows that they should find, or
    from the neighbours in X itself; see `fit`.

    Parameters
    ----------
    n_bits : int
    hidden_layer_sizes : sequence of int
        The rectified hidden layers of f. With none, f is linear.
    map : Map, optional
        An f of your own, in place of those.
    metric : {"euclidean", "cosine"}
        The neighbours to keep where there are no labels. "cosine" divides every row by its
        length, with or without labels.
    n_components : int, "auto" or None
        f sees at most this many components of X. "auto" is from 256 to 1,024, more for long
        codes and very wide X. None passes the centred and scaled features themselves.
    objective : {"auto", "smooth", "bound", "softmax"}
        "bound" is the paper's upper bound on the triplet loss, and "smooth" is that loss on tanh
        codes. "softmax" weighs all of a batch's triplets at once, and has no margin. "auto" is
        "bound" with pairs or a `loss`; with labels or triplets, "smooth" and then "bound" for the
        last 8% of the steps; and "softmax" with X alone.
    loss : array-like of shape (2 * n_bits + 1,), optional
        The loss at each gap from -n_bits to n_bits, as for `loss_augmented_inference`, in place of
        the hinge and its margin.
    margin : float or "auto"
        By how many bits a dissimilar row should be farther than a similar one.
    output_scale : float or None
        The standard deviation that each output is held at. None leaves the outputs free.
    noise : float or "auto"
        Gaussian noise on the inputs of f, as a share of their scale. "auto" is larger where
        there are few rows for each input.
    n_steps : int or "auto"
        "auto" grows slowly with the rows: about 4,000 for 60,000, and more for a net.
    batch_size : int
    optimizer : {"adam", "sgd"}
    learning_rate : float or "auto"
        The peak rate, which then falls linearly to zero.
    momentum : float
    weight_decay : float
    validate : bool
        Keep what is learned only if it beats ITQ on held-out items, which then join the training.
        It does not apply to a `map` of your own, or to a warm start.
    early_stopping : bool
        Hold out a share of the rows (or triplets), wind training down once their score stops
        rising, and keep the best weights.
    validation_fraction : float
    n_iter_no_change : int
        How many scores in a row may fail to rise. A full run has 25.
    warm_start : bool
        Make a second `fit` go on from the weights and the reduction of the first.
    n_threads : int, optional
        For `fit`. The default is every CPU that the process may use.
    random_state : int, RandomState or None
    verbose : bool
        Show progress bars.

    Attributes
    ----------
    method_ : str
        What made the codes: an objective; "itq", if training gained nothing; or for pairs "cca",
        or "whitened" if the pairs showed only that whitening helps.
    history_ : dict of arrays
        "step", and at each of those steps the mean triplet "loss" and its "bound" on the batch.
    validation_scores_ : array
        With early stopping, the held-out mean average precision (or share of triplets right).
    n_steps_ : int
        The steps that the last `fit` took.
    n_bits_, n_features_in_ : int

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> X, y = load_digits(return_X_y=True)
    >>> hasher = HDMLHasher(32, n_steps=200, random_state=0).fit(X, y)
    >>> hasher.encode(X).shape
    (1797, 1)
    """

    _training_reduction_: Annotated[Reduction, Field("training_reduction", Reduction, apart=True)]
    _weights_: Annotated[list[Array], Field("weights", [np.ndarray])]
    # Where f is not linear: the user's map, if any, and the gain and offset of its outputs.
    _head_: Annotated[tuple[Any, ...] | None, Field("head", tuple | None)]
    _softness_: Annotated[float, Field("softness")]
    method_: Annotated[str, Field("method", optional=True)]
    n_steps_: Annotated[int, Field("n_steps")]
    history_: Annotated[dict[str, Array], Field("history", dict)]
    validation_scores_: Annotated[Array, Field("validation_scores", np.ndarray)]

    def __init__(
        self,
        n_bits: int = 64,
        *,
        hidden_layer_sizes: Sequence[int] = (),
        map: Map | None = None,
        metric: Literal["euclidean", "cosine"] = "euclidean",
        n_components: int | Auto | None = "auto",
        objective: Literal["auto", "smooth", "bound", "softmax"] = "auto",
        loss: ArrayLike | None = None,
        margin: float | Auto = "auto",
        output_scale: float | None = 3.0,
        noise: float | Auto = "auto",
        n_steps: int | Auto = "auto",
        batch_size: int = 512,
        optimizer: Literal["adam", "sgd"] = "adam",
        learning_rate: float | Auto = "auto",
        momentum: float = 0.9,
        weight_decay: float = 0.03,
        validate: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 5,
        warm_start: bool = False,
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ):
        self._keep_parameters(locals())

    def fit(
        self,
        X: Any,
        y: Any = None,
        *,
        triplets: ArrayLike | None = None,
        queries: Any = None,
        relevant: Any = None,
    ) -> Self:
        """Learn the codes. With X alone, they keep its neighbours.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)
            A memory-mapped array is read in batches.
        y : class labels of shape (n,), or a 0/1 matrix of shape (n, n_labels), optional
        triplets : int array of shape (m, 3), optional
            Rows of X, as (anchor, similar, dissimilar).
        queries : array, sparse matrix or data frame of shape (m, n_features), optional
        relevant : m rows of X, or m lists of rows, optional
            `queries[i]` should find `X[relevant[i]]`. Queries then get a linear map of their own,
            which `query_weights` and `encode_queries` use. They may repeat, and so may rows.

        Returns
        -------
        self
        """
        n_threads = resolve_threads(self.n_threads)
        with (
            one_blas_thread(),
            unchanged_on_error(self),
            np.errstate(over="ignore", invalid="ignore"),
        ):
            self._fit(X, y, triplets, queries, relevant, n_threads)
        return self

    def query_weights(self, X: Any) -> Floats:
        """The queries for `search_asymmetric`: tanh of the outputs, softened.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n, n_features)

        Returns
        -------
        float32 array of shape (n, n_bits)
        """
        return np.tanh(self._as_queries().project(X) * np.float32(self._softness_))

    def _fit(
        self, X: Any, y: Any, triplets: Any, queries: Any, relevant: Any, n_threads: int
    ) -> None:
        warm = self.warm_start and hasattr(self, "_weights_")
        n_bits, inner = check_n_bits(self.n_bits), self._choose_map()
        linear = isinstance(inner, Perceptron) and not inner.hidden_layer_sizes
        unit_rows = check_choice(self.metric, "metric", ("euclidean", "cosine")) == "cosine"
        X, rng = (
            check_features(self, X, reset=not warm, min_rows=2),
            generator_from(self.random_state),
        )
        itq_rng, supervision = deepcopy(rng), _supervision_of(y, triplets, queries, relevant)
        source = _given_source(X.shape[0], y, triplets, linear)
        params = self.get_params(False)
        params["validate"] = self.validate and self.map is None and not warm
        settings_for = partial(resolve_settings, params, supervision, n_bits, linear)
        settings = settings_for(X.shape)  # a bad parameter is reported before any long work
        if supervision == "pairs":
            if warm or not linear:
                raise ValueError(
                    "Pairs train linear maps, afresh. Give no map, layers or warm start."
                )
            queries = check_features(self, queries, reset=False, min_rows=1, name="queries")
            links = as_links(relevant, queries.shape[0], X.shape[0])
        elif source:
            hold_out(source, settings, rng)
        if warm:
            reduction = self._training_reduction_
        else:
            n_components = self._choose_components(X.shape[1], n_bits, supervision)
            similar = None if source is None else source.similar_sets
            reduction = fit_reduction(X, n_components, rng, unit=unit_rows, similar=similar)
        settings = settings_for((X.shape[0], reduction.n_outputs))
        problem = Problem(X, n_bits, reduction, rng, itq_rng, n_threads, self.verbose)
        if supervision == "pairs":
            fitted = from_pairs(problem, queries, links, settings)
        else:
            weights = _random_weights(inner, reduction.n_outputs, n_bits, rng)
            weights = self._warm_weights(weights, unit_rows) if warm else weights
            fitted = from_triplets(problem, source, inner, weights, warm, settings)
        self.n_bits_, self._training_reduction_ = n_bits, reduction
        self._keep(fitted)

    def _keep(self, fitted: Fitted) -> None:
        self.method_, self._weights_, self._softness_ = (
            fitted.method,
            fitted.weights,
            fitted.softness,
        )
        self._reduction_, self._query_reduction_ = fitted.reduction, fitted.query_reduction
        self._head_ = None if fitted.head is None else (self.map, *fitted.head)
        trainer = fitted.trainer
        history = np.array(trainer.history if trainer else []).reshape(-1, 3).T
        self.history_ = {"step": history[0].astype(int), "loss": history[1], "bound": history[2]}
        self.validation_scores_ = np.array(trainer.validation_scores if trainer else [])
        self.n_steps_ = trainer.n_steps if trainer else 0

    def _outputs(self, reduced: Floats) -> Array:
        if self._head_ is None:
            return reduced
        own_map, gain, offset = self._head_
        inner = Perceptron() if own_map is None else own_map
        return np.asarray(
            inner.forward(self._weights_[:-1], reduced)[0] * gain + offset, np.float32
        )

    def _code_map(self) -> CodeMap:
        first, later = super()._code_map(), []
        if self._head_ is not None:
            own_map, gain, offset = self._head_
            if own_map is not None:
                raise TypeError(
                    "A VectorIndex cannot hold a hasher with a map of your own, as that is code. "
                    "Add hasher.encode(vectors) to a FlatIndex instead."
                )
            *hidden, last, _ = (w.copy() for w in self._weights_)  # a warm start changes them
            later = [Layer(w, b, True) for w, b in zip(hidden[::2], hidden[1::2], strict=True)]
            later.append(Layer(last * gain, offset.copy()))
        own = None if (twin := self._as_queries()) is self else twin._code_map()
        return replace(
            first, layers=first.layers + later, softness=float(self._softness_), queries=own
        )

    def _choose_map(self) -> Map:
        given = self.hidden_layer_sizes
        given = given if np.iterable(given) else [given]
        sizes = [check_int(n, "hidden_layer_sizes", 1) for n in given]
        if self.map is None:
            return Perceptron(sizes)
        if not isinstance(self.map, Map):
            raise TypeError("map must have the methods initialize, forward and backward.")
        if sizes:
            raise ValueError("Give either map or hidden_layer_sizes, not both.")
        return self.map

    def _choose_components(
        self, n_features: int, n_bits: int, supervision: Supervision
    ) -> int | None:
        if is_auto(self.n_components):
            return min(
                1024, max(512 if n_features > WIDE or supervision == "pairs" else 256, 2 * n_bits)
            )
        if self.n_components is None:  # pairs need the components, if only to whiten them
            return n_features if supervision == "pairs" else None
        return check_int(self.n_components, "n_components", 1)

    def _warm_weights(self, fresh: list[Array], unit_rows: bool) -> list[Array]:
        same_shapes = [w.shape for w in fresh] == [w.shape for w in self._weights_]
        if not same_shapes or unit_rows != self._reduction_.unit_rows:
            raise ValueError("warm_start needs the n_bits, the map and the metric of the last fit.")
        return [np.array(w) for w in self._weights_]


def _supervision_of(y: Any, triplets: Any, queries: Any, relevant: Any) -> Supervision:
    if (queries is None) != (relevant is None):
        raise ValueError("Give both queries and relevant: the rows of X that each should find.")
    kinds: dict[Supervision, Any] = {"labels": y, "triplets": triplets, "pairs": queries}
    given = [kind for kind, value in kinds.items() if value is not None]
    if len(given) > 1:
        raise ValueError(f"Give either {given[0]} or {given[1]}, not both.")
    return given[0] if given else "neighbors"


def _given_source(n_rows: int, y: Any, triplets: Any, linear: bool) -> BatchSource | None:
    if y is None:
        return None if triplets is None else TripletSource(triplets, n_rows)
    # A linear map cannot fold a whole class onto one code, so it is asked only for near rows.
    n_candidates = 64 if linear else 4
    if is_label_matrix(y):
        return LabelSetSource(as_indicator(y, n_rows), n_candidates)
    return ClassSource(encode_classes(y, n_rows)[1], n_candidates)


def _random_weights(
    inner: Map, n_inputs: int, n_bits: int, rng: np.random.Generator
) -> list[Array]:
    # Planes through the mean see only angles, so bits beyond the dimensions start off it.
    shift = rng.normal(0, 0.7 * max(0, 1 - 4 * n_inputs / n_bits), n_bits)
    return [np.array(w, np.float32) for w in [*inner.initialize(n_inputs, n_bits, rng), shift]]
