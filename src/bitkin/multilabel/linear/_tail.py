"""REML's sparse weights H, by ADMM on blocks of labels."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from ..._kernels.arrays import Doubles, Floats, Sparse
from ..._kernels.linalg.linear import add_column_norms
from ..._linalg.products import sparse_columns
from ..._util.progress import map_chunks
from ..._util.threads import chunks
from ..core import Labels, Solver, admm, summed


@dataclass(frozen=True)
class TailSettings:
    """REMLClassifier's parameters, with no "auto" left."""

    rank: int
    alpha: float
    beta: float
    gamma: float
    prune: float
    tol: float
    max_iter: int


@dataclass
class _Block:
    labels: slice
    weights: Sparse
    costs: Doubles  # each label's |y - Xh|^2 + alpha |h|^2 + gamma |Xh|_1
    state: Floats | None = None  # ADMM's Z + D, where there is room to keep it
    started: bool = False
    converged: bool = False


class Tail:
    """Minimises |Y - XUV - XH|^2 + alpha |H|^2 + gamma |XH|_1 over H, which separates by label."""

    def __init__(self, solver: Solver, Y: Labels, settings: TailSettings, budget: int) -> None:
        self.solver, self.X, self.Y = solver, solver.X, Y
        self.alpha, self.gamma, self.tol = settings.alpha, settings.gamma, settings.tol
        (n_rows, n_features), n_labels = self.X.shape, Y.shape[1]
        self.thresholds = self.X.negligible(settings.prune)
        label_bytes = 4 * (4 * n_rows + 10 * n_features)
        self.width = width = max(1, min(solver.width, budget // label_bytes))
        self.n_threads = max(1, min(solver.n_threads, budget // (width * label_bytes)))
        self.keep_states = 4 * n_rows * n_labels <= budget // 8
        zeros = scipy.sparse.csc_array((n_features, n_labels), dtype=np.float32)
        self.blocks = [_Block(s, zeros[:, s], Y.counts[s]) for s in chunks(n_labels, width)]

    @property
    def weights(self) -> Sparse:
        return scipy.sparse.hstack([block.weights for block in self.blocks], format="csc")

    @property
    def cost(self) -> float:
        """|Y - XH|^2 + alpha |H|^2 + gamma |XH|_1."""
        return float(sum(block.costs.sum() for block in self.blocks))

    @property
    def converged(self) -> bool:
        return all(block.converged for block in self.blocks)

    def update(self, U: Floats, V: Floats, what: str, verbose: bool) -> None:
        """Solve for H. A label keeps its old weights unless the new ones, pruned, are better,
        so the objective cannot rise."""
        GU = self.X.gram_times(U)

        def update_block(labels: slice) -> None:
            self._update_block(self.blocks[labels.start // self.width], GU @ V[:, labels])

        blocks = (block.labels for block in self.blocks)
        map_chunks(update_block, blocks, self.n_threads, what, verbose, "labels")

    def _update_block(self, block: _Block, explained: Floats) -> None:
        """`explained` is X'XUV, for these labels."""
        XtY = self.X.T @ self.Y.block(block.labels)
        old = block.weights.toarray(order="C")
        new = self._admm(block, XtY - explained, old)
        new *= np.abs(new) > self.thresholds
        absolute, squared = summed(_column_norms, self.X @ new)
        counts = self.Y.counts[block.labels]
        costs = counts + squared + self.gamma * absolute + _dots(new, self.alpha * new - 2 * XtY)
        better = costs + 2 * _dots(explained, new - old) < block.costs
        block.weights = sparse_columns(np.where(better, new, old))
        block.costs = np.where(better, costs, block.costs)

    def _admm(self, block: _Block, XtR: Floats, H: Floats) -> Floats:
        shifts = np.full(H.shape[1], self.alpha, np.float32)
        tol = float(np.clip(self.tol**0.5, 1e-4, 0.04))
        if not block.started or not self.gamma:  # ridge regression is the answer for gamma = 0
            H = self.solver.solve_block(XtR, shifts, tol, H if block.started else None)
        block.started = block.converged = True
        if not self.gamma:
            return H
        enough = max(self.tol, 1e-10) * block.costs.sum()
        H, state, block.converged = admm(
            self.solver, XtR, H, block.state, self.alpha, self.gamma, enough
        )
        block.state = state if self.keep_states else None
        return H


def _column_norms(product: Floats) -> Doubles:
    norms = np.zeros((2, product.shape[1]))
    add_column_norms(product, *norms)
    return norms


def _dots(a: Floats, b: Floats) -> Doubles:
    return np.einsum("ij,ij->j", a, b, dtype=float)
