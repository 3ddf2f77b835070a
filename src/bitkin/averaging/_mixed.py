"""A linear mixed model, by conjugate gradients on its normal equations.

A column of covariates has a slope, and a factor an effect for each of its levels. Random effects
are held near zero by the penalty σ² / τ². The first solution is the best one. Each of the others
solves the same equations for noise alone, and so is a draw of its error (Papandreou and Yuille,
2010). Those give the degrees of freedom that the updates of τ² need (Fellner, 1986).
"""

from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from .._kernels.arrays import Doubles, Places
from .._util.threads import checkpoint

_WORK = 4e6  # the rows times the draws, of which there are from 2 to 64
_MAX_SUMMED = 10**6  # rows, up to which it pays to add up those with the same pair of levels
_FIXED = 0.01  # the penalty of an effect that is not random, in rows' worth


class Factor(NamedTuple):
    levels: Places  # each row's
    n_levels: int
    is_random: bool


class MixedModel:
    """`columns` has a row for each covariate. The intercept is added."""

    def __init__(self, columns: list[Doubles], factors: list[Factor]) -> None:
        self.columns, self.factors = columns, factors
        ends = np.cumsum([0, 1 + len(columns), *(factor.n_levels for factor in factors)])
        self._dense, *self._parts = (slice(*pair) for pair in pairwise(ends))
        self.n_draws = int(np.clip(_WORK // len(factors[0].levels), 2, 64))
        self.solutions, self._penalties = np.zeros((ends[-1], 1 + self.n_draws)), np.empty(0)
        self.noise, self.used_freedom = 1.0, 0.0  # σ², and the degrees of freedom of each factor

    def fit(
        self, y: Doubles, weights: Doubles | None, spare: tuple[float, float] | None, n_rounds: int
    ) -> None:
        """`spare` has a sum of squares and degrees of freedom from within the rows. With None, the
        weights are precisions, and σ² is 1. It goes on from any fit before."""
        self._weigh(weights)
        rng, n = np.random.default_rng(0), len(y)
        signs = rng.integers(2, size=(n, self.n_draws), dtype=np.int8) * np.int8(2) - np.int8(1)
        noise = signs if weights is None else signs * np.sqrt(weights)[:, None]
        sums = np.hstack(
            [self._sums((y if weights is None else weights * y)[:, None]), self._sums(noise)]
        )
        total = float(y @ y if weights is None else weights * y @ y)
        prior = np.pad(rng.choice([-1.0, 1.0], (len(sums), self.n_draws)), ((0, 0), (1, 0)))
        unit = self._gram[0, 0] / n if spare else 1.0
        if not len(self._penalties):
            self._penalties = np.array(
                [3 * unit if f.is_random else _FIXED * unit for f in self.factors]
            )
        for _ in range(n_rounds):
            penalties = np.zeros((len(sums), 1))
            for part, penalty in zip(self._parts, self._penalties, strict=True):
                penalties[part] = penalty
            residuals = self._solve(sums + np.sqrt(penalties) * prior, penalties)
            best, shares = self.solutions[:, 0], (self.solutions * sums)[:, 1:].mean(axis=1)
            self.freedoms = [
                float(
                    np.clip(
                        shares[part].sum(), 0.02 * (most := (size / (size + penalty)).sum()), most
                    )
                )
                for part, size, penalty in zip(
                    self._parts, self._sizes, self._penalties, strict=True
                )
            ]
            if spare:
                squares = total - float(
                    best @ (sums[:, 0] + residuals[:, 0] + penalties[:, 0] * best)
                )
                left = n + spare[1] - sum(self.freedoms) - len(self._gram)
                self.noise = max(squares + spare[0], 1e-12 * total, 1e-300) / max(left, 1)
            if self._update_penalties(unit) < 0.03:
                break

    def _update_penalties(self, unit: float) -> float:
        """Returns the most that any has changed the shrinking."""
        change = 0.0
        for place, factor in enumerate(self.factors):
            if factor.is_random:
                effects, freedom = self.solutions[self._parts[place], 0], self.freedoms[place]
                # Half a degree of freedom is held back, which keeps τ² above zero.
                variance = (effects @ effects + 1e-300) / max(freedom - 0.5, freedom / 2, 1e-9)
                new = float(
                    np.clip(self.noise / variance, 1e-6 * unit, 1e3 * self._sizes[place].max())
                )
                pulls = (
                    each / (self._sizes[place] + each) for each in (new, self._penalties[place])
                )
                change = max(change, 10 * float(np.abs(np.subtract(*pulls)).mean()))
                self._penalties[place] = new
        return change

    def _weigh(self, weights: Doubles | None) -> None:
        """The blocks of the normal equations."""
        own = np.ones(len(self.factors[0].levels)) if weights is None else weights
        weighted = [own, *(each if weights is None else weights * each for each in self.columns)]
        blocks = np.hstack([self._sums(each[:, None]) for each in weighted])
        self._gram, self._borders = blocks[self._dense], blocks[self._dense.stop :]
        self._sizes = [blocks[part, 0] for part in self._parts]
        self._crossings = []
        for (a, one), (b, other) in combinations(zip(self._parts, self.factors, strict=True), 2):
            shape = one.n_levels, other.n_levels
            table: Any = scipy.sparse.coo_array((own, (one.levels, other.levels)), shape)
            table = table.tocsr() if len(own) <= _MAX_SUMMED else table
            self._crossings += [(a, b, table), (b, a, table.T)]

    def _sums(self, values: Any) -> Doubles:
        """The design's transpose, times some columns."""
        values = np.asarray(values, float)
        n, sums = len(values), [values.sum(axis=0), *(each @ values for each in self.columns)]
        for levels, n_levels, _ in self.factors:
            if values.shape[1] <= 2:
                sums.append(
                    np.transpose([np.bincount(levels, each, n_levels) for each in values.T])
                )
            else:
                members = scipy.sparse.csc_array(
                    (np.ones(n), levels, np.arange(n + 1)), (n_levels, n)
                )
                sums.append(members @ values)
        return np.vstack(sums)

    def _times(self, x: Doubles, diagonal: Doubles) -> Doubles:
        dense, out = self._dense, diagonal * x
        out[dense] = self._gram @ x[dense] + self._borders.T @ x[dense.stop :]
        out[dense.stop :] += self._borders @ x[dense]
        for rows, columns, table in self._crossings:
            if table.format == "coo":  # which is quick only for one column
                out[rows] += np.transpose([table @ each for each in x[columns].T.copy()])
            else:
                out[rows] += table @ x[columns]
        return out

    def _solve(self, targets: Doubles, penalties: Doubles) -> Doubles:
        """Improves the solutions, and returns their residuals."""
        dense, x = self._dense, self.solutions
        diagonal = penalties + np.concatenate([np.ones(dense.stop), *self._sizes])[:, None]
        inverse = np.linalg.pinv(self._gram, 1e-10, hermitian=True)

        def eased(residuals: Doubles) -> Doubles:
            return np.vstack([inverse @ residuals[dense], (residuals / diagonal)[dense.stop :]])

        # In units of the posterior variance, the draws need far less precision than the best.
        enough = np.r_[1e-7 * self.noise, [1e-4] * self.n_draws] * len(x) ** 0.5 * 10
        enough[0] = min(enough[0], 1e-8 * (targets * eased(targets))[:, 0].sum())
        residuals = targets - self._times(x, diagonal) if x.any() else targets.copy()
        norms = (residuals * (directions := eased(residuals))).sum(axis=0)
        for _ in range(500):
            if not len(open_ := np.flatnonzero(norms > enough)):
                break
            checkpoint()
            own = np.ascontiguousarray(directions[:, open_])
            product = self._times(own, diagonal)
            steps = norms[open_] / (own * product).sum(axis=0).clip(1e-300)
            x[:, open_] += steps * own
            residuals[:, open_] = left = residuals[:, open_] - steps * product
            new = (left * (towards := eased(left))).sum(axis=0)
            directions[:, open_], norms[open_] = towards + new / norms[open_] * own, new
        return residuals

    def predicted(self, factors: range, *, covariates: bool) -> Doubles:
        """For each row: the effects of these factors, and then either its covariates' or the
        intercept."""
        best, n = self.solutions[:, 0], len(self.factors[0].levels)
        total = np.full(n, 0.0 if covariates else best[0])
        for slope, column in zip(best[1:], self.columns if covariates else (), strict=False):
            total += slope * column
        for place in factors:
            total += best[self._parts[place]].take(self.factors[place].levels)
        return total

    def errors_of_mix(self, factors: range) -> Doubles:
        """For each level of the first factor: the squared error of its rows' mean prediction by the
        covariates and these factors, less that of all the rows."""
        draws, own = np.zeros_like(self.solutions[:, 1:]), self._parts[0]
        for part in slice(1, self._dense.stop), *(self._parts[place] for place in factors):
            draws[part] = self.solutions[part, 1:]
        sums, sizes = (
            self._times(draws, np.zeros((len(draws), 1)))[own],
            self._sizes[0].clip(1e-300),
        )
        errors = ((sums / sizes[:, None] - sums.sum(axis=0) / sizes.sum()) ** 2).mean(axis=1)
        usual = (errors * sizes)[sizes > 1e-300].mean() / sizes.clip(sizes[sizes > 1e-300].min())
        blend = (self.n_draws * errors + 2 * np.minimum(usual, errors.max())) / (self.n_draws + 2)
        return self.noise * (blend if self.n_draws < 16 else errors)
