"""Label space dimension reduction: encode the labels, regress the codes, decode the predictions.

The three models differ in how they find the decoder V. Each fits the labels less their means.
"""

from typing import Any, Literal

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Floats
from ..._util.progress import counted
from ..._util.validation import Auto, check_int, check_penalty, check_real, is_auto
from ..core import Problem, Solver, Weights, warn_unconverged
from ._linear import LinearTagger
from ._lowrank import TOL, Target, alternate, cost, leading_directions, ridge_directions, strengths

SolverName = Literal["auto", "eigen", "cg"]


class _LowRankTagger(LinearTagger):
    def _solve(self, problem: Problem) -> tuple[Weights, Solver]:
        X, rank = problem.X, problem.rank(self.rank, 128)
        means = problem.Y.counts / X.shape[0] / X.intercept
        places = np.full(len(means), X.shape[1] - 1), np.arange(len(means))
        offsets = scipy.sparse.csr_array((means, places), (X.shape[1], len(means)), np.float32)
        solver = problem.solver(10 * rank + 400)
        U, V, shift = self._factors(problem, solver, Target(X, problem.Y, offsets), rank)
        return Weights(U, V, offsets, shift, low_rank=True), solver

    def _factors(
        self, problem: Problem, solver: Solver, target: Target, rank: int
    ) -> tuple[Floats, Floats, float]:
        """U, V, and the ridge penalty that smooths about as much."""
        raise NotImplementedError


class PLSTClassifier(_LowRankTagger, name="PLSTClassifier"):
    """Principal label space transformation (Tai and Lin, 2012): V is Y's principal components.

    Parameters
    ----------
    rank : int or "auto"
        "auto" is 128. It is lowered to the number of labels, rows or features.
    alpha : float or "auto"
        The penalty of the ridge regression. "auto" validates it on held-out training rows.
    solver, memory_mb, n_threads, random_state, verbose : optional
        As in `REMLClassifier`, whose attributes this has too. `tail_weights_` is empty.

    Examples
    --------
    >>> X, Y = [[1, 0], [0, 1]] * 10, [[1, 1, 0], [0, 0, 1]] * 10
    >>> PLSTClassifier(rank=1, random_state=0).fit(X, Y).predict([[1, 0]])
    array([[1, 1, 0]])
    """

    def __init__(
        self,
        rank: int | Auto = "auto",
        *,
        alpha: float | Auto = "auto",
        solver: SolverName = "auto",
        memory_mb: float = 512,
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ):
        self._keep_parameters(locals())

    def _check_params(self) -> None:
        super()._check_params()
        check_penalty(self.alpha, "alpha")

    def _factors(
        self, problem: Problem, solver: Solver, target: Target, rank: int
    ) -> tuple[Floats, Floats, float]:
        self.alpha_ = problem.ridge_alpha() if is_auto(self.alpha) else float(self.alpha)

        def scatter(columns: Floats) -> Floats:
            return target.transposed_times(self._explained(solver, target.times(columns)))

        basis = leading_directions(scatter, target.n_labels, rank, problem.rng, 5, self.verbose)
        return self._regress(solver, target.times(basis)), basis.T, self.alpha_

    def _regress(self, solver: Solver, codes: Floats) -> Floats:
        return solver.solve(solver.X.T @ codes, self.alpha_, TOL)

    def _explained(self, solver: Solver, codes: Floats) -> Floats:
        """The part of some mixtures of labels whose variance the decoder should keep."""
        return codes


class CPLSTClassifier(PLSTClassifier, name="CPLSTClassifier"):
    """Conditional PLST (Chen and Lin, 2012): V spans what X can predict of Y.

    Its rows are the top eigenvectors of Y'X (X'X + alpha)^-1 X'Y.

    Parameters
    ----------
    rank, alpha, solver, memory_mb, n_threads, random_state, verbose : optional
        As in `PLSTClassifier`.

    Examples
    --------
    >>> X, Y = [[1, 0], [0, 1]] * 10, [[1, 1, 0], [0, 0, 1]] * 10
    >>> CPLSTClassifier(rank=1, random_state=0).fit(X, Y).predict([[0, 1]])
    array([[0, 0, 1]])
    """

    def _explained(self, solver: Solver, codes: Floats) -> Floats:
        return solver.X @ self._regress(solver, codes)


class LEMLClassifier(_LowRankTagger, name="LEMLClassifier"):
    """Low-rank empirical risk minimisation (Yu, Jain, Kar and Dhillon, 2014).

    It minimises `|Y - XUV|^2 + beta (|U|^2 + |V|^2)`, by alternating over V and U.

    Parameters
    ----------
    rank : int or "auto"
        "auto" is 128. It is lowered to the number of labels, rows or features.
    beta : float or "auto"
        "auto" shrinks a middling component as much as validated ridge regression would.
    tol, max_iter, solver, memory_mb, n_threads, random_state, verbose : optional
        As in `REMLClassifier`, whose attributes this has too. `tail_weights_` is empty.

    Examples
    --------
    >>> X, Y = [[1, 0], [0, 1]] * 10, [[1, 1, 0], [0, 0, 1]] * 10
    >>> LEMLClassifier(rank=1, random_state=0).fit(X, Y).predict([[1, 0]])
    array([[1, 1, 0]])
    """

    def __init__(
        self,
        rank: int | Auto = "auto",
        *,
        beta: float | Auto = "auto",
        tol: float = 1e-4,
        max_iter: int = 200,
        solver: SolverName = "auto",
        memory_mb: float = 512,
        n_threads: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ):
        self._keep_parameters(locals())

    def _check_params(self) -> None:
        super()._check_params()
        check_penalty(self.beta, "beta")
        check_real(self.tol, "tol", 0, 1)
        check_int(self.max_iter, "max_iter", 1)

    def _factors(
        self, problem: Problem, solver: Solver, target: Target, rank: int
    ) -> tuple[Floats, Floats, float]:
        alpha = problem.ridge_alpha()
        U, V = ridge_directions(solver, target, alpha, rank, problem.rng)
        floor = 1e-6 / problem.X.intercept
        # A component with singular value s is shrunk as by a ridge penalty of beta / s.
        typical = max(float(np.mean(strengths(V))), floor)
        self.beta_ = beta = alpha * typical if is_auto(self.beta) else float(self.beta)
        counts = problem.Y.counts
        total = float((counts - counts**2 / problem.X.shape[0]).sum())
        history = [total + cost(target, U, V, beta)]
        for _ in counted(self.max_iter, "alternating", self.verbose, "rounds"):
            new = alternate(solver, target, U, beta)
            value = total + cost(target, *new, beta)
            if value < history[-1]:
                U, V = new
            history.append(min(value, history[-1]))
            if history[-2] - history[-1] <= self.tol * abs(history[-1]):
                break
        else:
            warn_unconverged(
                f"LEML did not reach tol={self.tol:g} in max_iter={self.max_iter} rounds. "
                "Raise one of the two."
            )
        self.objective_history_, self.n_iter_ = np.array(history), len(history) - 1
        return U, V, beta / max(float(np.mean(strengths(V))), floor)
