"""REML on random blocks of labels, in parallel."""

import copy
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import scipy.linalg
import scipy.sparse
from joblib import Parallel, delayed, effective_n_jobs

from ..._kernels.arrays import Floats, Longs
from ..._util.blas import one_blas_thread
from ..._util.progress import counter
from ..._util.validation import Auto, check_choice, check_int, is_auto
from ..core import Problem, Solver, Weights
from ._lowrank import Target, inner, ridge_directions
from ._reml import REMLClassifier, Solution, solve_reml
from ._tail import TailSettings


class DivideAndConquerREML(REMLClassifier, name="DivideAndConquerREML"):
    """REML solved on random blocks of the labels, each alone, through joblib.

    Parameters
    ----------
    n_blocks : int
        It is lowered to the number of labels.
    combine : {"concatenate", "refit", "project"}
        "project" is the paper's way: each block's low-rank scores are projected onto the first
        block's column space. "refit" keeps that space too, and then solves for V and H again.
        "concatenate" keeps each block's own components. It loses least where the low-rank part
        matters, and has `n_blocks` times the rank.
    n_jobs : int, optional
        As in joblib. The threads are shared among the jobs.
    rank : int or "auto"
        Of each block.
    alpha, beta, gamma, prune, tol, max_iter, solver : optional
        As in `REMLClassifier`.
    memory_mb, n_threads, random_state, verbose : optional
        Likewise. Each block has `memory_mb`.

    Attributes
    ----------
    objective_history_ : array
        The sum over the blocks, before they are combined. The rest are `REMLClassifier`'s.

    Examples
    --------
    >>> X, Y = [[1, 0], [0, 1]] * 10, [[1, 1, 0], [0, 0, 1]] * 10
    >>> DivideAndConquerREML(n_blocks=2, random_state=0).fit(X, Y).predict([[1, 0]])
    array([[1, 1, 0]])
    """

    def __init__(
        self,
        n_blocks: int = 2,
        *,
        combine: Literal["concatenate", "refit", "project"] = "concatenate",
        n_jobs: int | None = None,
        rank: int | Auto = "auto",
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

    def _check_params(self) -> None:
        super()._check_params()
        check_int(self.n_blocks, "n_blocks", 1)
        check_choice(self.combine, "combine", ("concatenate", "refit", "project"))

    def _solve(self, problem: Problem) -> tuple[Weights, Solver]:
        solver = problem.solver(3 * problem.n_labels + 1500)
        settings = self._start(problem, solver)[0]
        order = problem.rng.permutation(problem.n_labels)
        blocks = np.array_split(order, min(self.n_blocks, problem.n_labels))
        if is_auto(self.rank):
            settings = replace(settings, rank=-(-settings.rank // len(blocks)))

        solutions = self._solve_blocks(problem, solver, settings, blocks)
        length = max(len(s.history) for s in solutions)
        history = sum(np.pad(s.history, (0, length - len(s.history)), "edge") for s in solutions)
        converged = all(s.converged for s in solutions)
        if self.combine == "concatenate":
            U = np.hstack([s.U for s in solutions])
            V = scipy.linalg.block_diag(*(s.V for s in solutions))
        elif self.combine == "project":
            U = solutions[0].U
            V = np.hstack([_projected(problem, U, s) for s in solutions])
        else:
            U = solutions[0].U
            solutions[1:] = self._solve_blocks(problem, solver, settings, blocks[1:], U)
            V = np.hstack([s.V for s in solutions])
        back = np.argsort(order)
        H = scipy.sparse.hstack([s.H for s in solutions], format="csc")[:, back]
        converged &= all(s.converged for s in solutions)
        whole = Solution(U, V[:, back], H, np.ravel(history).tolist(), converged)
        return self._finish(problem, settings, whole), solver

    def _solve_blocks(
        self,
        problem: Problem,
        solver: Solver,
        settings: TailSettings,
        blocks: list[Longs],
        U: Floats | None = None,
    ) -> list[Solution]:
        n_threads = max(1, problem.n_threads // effective_n_jobs(self.n_jobs))
        parts = [
            replace(problem, Y=problem.Y.columns(labels), n_threads=n_threads, rng=rng)
            for labels, rng in zip(blocks, problem.rng.spawn(len(blocks)), strict=True)
        ]
        jobs = (delayed(_solve_block)(part, solver, settings, U) for part in parts)
        solutions = []
        with counter(len(parts), "blocks", self.verbose, "blocks") as advance:
            for solution, converged in Parallel(self.n_jobs, return_as="generator")(jobs):
                solutions.append(solution)
                solver.converged &= converged
                advance(1)
        return solutions


def _solve_block(
    problem: Problem, solver: Solver, settings: TailSettings, U: Floats | None
) -> tuple[Solution, bool]:
    """With a given U, only V and H are solved for."""
    solver = copy.copy(solver)
    solver.n_threads, fixed = problem.n_threads, U is not None
    with one_blas_thread():
        if U is None:
            target, rank = Target(problem.X, problem.Y), min(settings.rank, problem.n_labels)
            U = ridge_directions(solver, target, settings.alpha, rank, problem.rng)[0]
        return solve_reml(problem, solver, settings, U, False, fixed), solver.converged


def _projected(problem: Problem, U: Floats, block: Solution) -> Floats:
    """The V with which XUV is nearest to the block's own low-rank scores."""
    ours, theirs = problem.X @ U, problem.X @ block.U
    mixing = np.linalg.pinv(inner(ours, ours), 1e-10, hermitian=True) @ inner(ours, theirs)
    return mixing.astype(np.float32) @ block.V
