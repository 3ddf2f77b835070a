"""Robust extreme multi-label learning."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats, Sparse
from ..._util.estimators import sample_rows
from ..._util.progress import counted
from ..._util.validation import Auto, check_int, check_penalty, check_real, is_auto
from ...io.format import Field
from ..core import Problem, Solver, Weights, warn_unconverged
from ._linear import LinearTagger
from ._lowrank import (
    Target,
    alternate,
    alternate_beside_ridge,
    best_decoder,
    cost,
    ridge_directions,
    strengths,
)
from ._tail import Tail, TailSettings
from ._trials import choose_gamma, choose_penalties, folds_of


@dataclass(frozen=True)
class Solution:
    U: Floats
    V: Floats
    H: Sparse
    history: list[float]
    converged: bool


class ChosenModel(NamedTuple):
    """What `REMLClassifier.chosen_` holds.

    Parameters
    ----------
    rank : int
    alpha, beta, gamma : float
    low_rank_share, tail_share : float
        Of the scores' covariance with the labels, on a sample of the training rows. They add up to
        1. Ridge regression has no low-rank share, and LEML no other. They are NaN for a model that
        was fitted before they were measured.
    """

    rank: int
    alpha: float
    beta: float
    gamma: float
    low_rank_share: float
    tail_share: float


ChosenModel.__module__ = "bitkin.multilabel"  # which is what a pickle then names


class REMLClassifier(LinearTagger, name="REMLClassifier"):
    """A low-rank model for the common labels, plus a sparse one for the rare labels.

    This is robust extreme multi-label learning (Xu, Tao and Xu, 2016). It minimises

        `|Y - XUV - XH|^2 + alpha |H|^2 + beta (|U|^2 + |V|^2) + gamma |XH|_1`

    where X has one more column, for the intercept, that holds `intercept_scale_`.

    Parameters
    ----------
    rank : int or "auto"
        Of UV. "auto" is 128 where held-out rows favour a low-rank part, and otherwise a tenth of
        the labels, and at most 32.
    alpha, beta : float or "auto"
        With both "auto", they are chosen together on held-out training rows, from among ridge
        regression, LEML and models between the two. Alone, an "auto" alpha is ridge regression's,
        and an "auto" beta admits the components that are at least 3/4 as strong as the first.
    gamma : float or "auto"
        A larger value makes XH sparser. "auto" is the one of 0.002, 0.0075 and 0.03 that ranks
        held-out rows best.
    prune : float
        A weight of H is dropped if a row's score would move less than this even were all of its
        weights that small. 0 keeps them all.
    tol : float or "auto"
        Stop once a round lowers the objective by less than this share. "auto" rises with the cost
        of a round, from 1e-6 to 5e-3.
    max_iter : int
        The most rounds. Reaching it gives a `ConvergenceWarning`.
    solver : {"auto", "eigen", "cg"}
        An eigendecomposition, or conjugate gradients. "auto" takes the cheaper that fits.
    memory_mb : float
        The budget for blocks of labels and for an eigendecomposition, beside the data and model.
    n_threads : int, optional
        The default is every CPU that the process may use. The result does not depend on it.
    random_state : int, RandomState or None
    verbose : bool
        Show progress bars.

    Attributes
    ----------
    encoder_ : array of shape (n_features, rank)
    decoder_ : array of shape (rank, n_labels)
        U and V, the low-rank part.
    tail_weights_ : CSR array of shape (n_features, n_labels)
        H, the sparse part. Where most of it is not zero, the model holds it as a dense array.
    intercept_ : array of shape (n_labels,)
        That of both parts together: `encoder_intercept_ @ decoder_ + tail_intercept_`.
    objective_history_ : array
        The objective with H = 0, and then after each round.
    chosen_ : ChosenModel
        The rank, the penalties, and each part's share of the fit.
    rank_, alpha_, beta_, gamma_, n_iter_ : the values used
    threshold_ : float
        `predict` gives the labels whose estimate is above it. Scores have it subtracted.
    classes_ : array of shape (n_labels,)

    Examples
    --------
    >>> X = [[1, 0], [0, 1], [1, 1]] * 10
    >>> tags = [["red"], ["round"], ["red", "round"]] * 10
    >>> REMLClassifier(random_state=0).fit(X, tags).predict([[0, 1], [1, 1]])
    [['round'], ['red', 'round']]
    """

    _low_rank_share_: Annotated[float, Field("low_rank_share", optional=True)]

    def __init__(
        self,
        rank: int | Auto = "auto",
        *,
        alpha: float | Auto = "auto",
        beta: float | Auto = "auto",
        gamma: float | Auto = "auto",
        prune: float = 0.02,
        tol: float | Auto = "auto",
        max_iter: int = 500,
        solver: Literal["auto", "eigen", "cg"] = "auto",
        memory_mb: float = 512,
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ):
        self._keep_parameters(locals())

    @property
    def chosen_(self) -> ChosenModel:
        """The model that was fitted."""
        share = vars(self).get("_low_rank_share_", np.nan)
        return ChosenModel(self.rank_, self.alpha_, self.beta_, self.gamma_, share, 1 - share)

    def _check_params(self) -> None:
        super()._check_params()
        check_penalty(self.alpha, "alpha")
        check_penalty(self.beta, "beta")
        check_penalty(self.gamma, "gamma", above=False)
        check_real(self.prune, "prune")
        check_penalty(self.tol, "tol", above=False)
        check_int(self.max_iter, "max_iter", 1)

    def _solve(self, problem: Problem) -> tuple[Weights, Solver]:
        solver = problem.solver(3 * problem.n_labels + 1500)
        settings, U = self._start(problem, solver)
        solution = solve_reml(problem, solver, settings, U, self.verbose)
        return self._finish(problem, settings, solution), solver

    def _start(self, problem: Problem, solver: Solver) -> tuple[TailSettings, Floats]:
        """Resolve the settings. The leading directions of ridge regression also give a first U."""
        is_free = is_auto(self.alpha) and is_auto(self.beta)
        few = problem.rank(self.rank, min(32, -(-problem.n_labels // 10)))
        rank = problem.rank(self.rank, 128) if is_free else few
        alpha = problem.ridge_alpha() if is_auto(self.alpha) else float(self.alpha)
        folds = folds_of(problem) if is_free or is_auto(self.gamma) else []
        found = [fold.find_directions(alpha, rank) for fold in folds]
        chosen = (
            choose_penalties(folds, alpha, alpha * found[0].mean()) if is_free and folds else None
        )
        rank, has_low_rank = rank if chosen else few, bool(chosen or not is_free)
        U, V = ridge_directions(solver, Target(problem.X, problem.Y), alpha, rank, problem.rng)
        # A component pays for itself where its singular value in H would pass beta / alpha.
        singular = np.maximum(strengths(V), 1e-6 / problem.X.intercept)
        beta = alpha * (4 * singular[0] if is_free else max(singular[-1], 0.75 * singular[0]))
        alpha, beta = map(float, chosen or (alpha, beta if is_auto(self.beta) else self.beta))
        if is_auto(gamma := self.gamma):
            gamma = choose_gamma(folds, alpha, beta if has_low_rank else None)
        affordable = np.clip(2e-11 * problem.X.n_values * problem.n_labels, 1e-6, 5e-3)
        tol = float(affordable if is_auto(self.tol) else self.tol)
        return TailSettings(rank, alpha, beta, float(gamma), self.prune, tol, self.max_iter), U

    def _finish(self, problem: Problem, settings: TailSettings, solution: Solution) -> Weights:
        self.alpha_, self.beta_, self.gamma_ = settings.alpha, settings.beta, settings.gamma
        self._low_rank_share_ = _low_rank_share(problem, solution)
        self.objective_history_ = np.array(solution.history)
        self.n_iter_ = len(solution.history) - 1
        if not solution.converged:
            warn_unconverged(
                f"REML did not reach tol={settings.tol:g} in max_iter={self.max_iter} rounds. "
                "Raise one of the two."
            )
        return Weights(solution.U, solution.V, solution.H, settings.alpha, low_rank=False)


def _low_rank_share(problem: Problem, solution: Solution) -> float:
    rows = sample_rows(problem.X.shape[0], 1000, problem.rng)
    X, Y = problem.X.sample(rows), problem.Y.sample(rows)
    XtY, means = scipy.sparse.csr_array(X).T @ Y, (X.sum(axis=0), Y.mean(axis=0))
    U, V, H = solution.U, solution.V, solution.H
    low_rank = (XtY @ V.T * U).sum() - means[0] @ U @ (V @ means[1])
    low_rank, tail = np.maximum([low_rank, (XtY * H).sum() - means[0] @ (H @ means[1])], 0)
    return float(low_rank / (low_rank + tail + 1e-30))


def solve_reml(
    problem: Problem,
    solver: Solver,
    settings: TailSettings,
    U: Floats,
    verbose: bool,
    fixed_encoder: bool = False,
) -> Solution:
    """Alternate over H, V and U, from the solution for gamma = 0."""
    X, Y, s = problem.X, problem.Y, settings
    target = Target(X, Y)
    if fixed_encoder:
        V = best_decoder(target, U, s.beta)
    else:
        value = np.inf
        for _ in counted(30, "low-rank part", verbose, "rounds"):
            previous = value
            U, V, value = alternate_beside_ridge(solver, target, U, s.alpha, s.beta)
            if previous - value <= s.tol * Y.counts.sum() / 3:
                break
    tail = Tail(solver, Y, settings, problem.budget)
    history = [tail.cost + cost(target, U, V, s.beta)]
    for round_number in range(1, s.max_iter + 1):
        tail.update(U, V, f"sparse part, round {round_number}", verbose)
        target = Target(X, Y, H := tail.weights)
        before = cost(target, U, V, s.beta)
        if fixed_encoder:
            new = U, best_decoder(target, U, s.beta)
        else:
            new = alternate(solver, target, U, s.beta)
        # Rounding, or an inexact solve, can leave a step that has nothing to gain just short.
        after = min(before, cost(target, *new, s.beta))
        U, V = new if after < before else (U, V)
        history.append(tail.cost + after)
        # Solving for H again can gain no more than U and V just did.
        gain = before - after if tail.converged else history[-2] - history[-1]
        if gain <= s.tol * history[-1]:
            return Solution(U, V, H, history, True)
    return Solution(U, V, H, history, False)
