"""The probability that each group is truly among the highest."""

import numpy as np
import scipy.special

from .._kernels.arrays import Doubles
from .._util.threads import checkpoint, chunks
from ._curve import interval
from ._estimates import Estimates

_DRAWS = 2e7  # of single groups, in from 20 to 2,000 sets


def top_chances(found: Estimates, k: int) -> Doubles:
    """It is the chance of passing the k-th highest of the others, which is drawn, with a seed."""
    n, (power, margin) = len(found.means), found.form
    if k >= n or not np.isfinite(found.means + found.std_errors).all():
        return np.full(n, 1.0 if k >= n else np.nan)
    ends = np.array(
        interval(found.means, found.std_errors, found.freedom, np.array(found.form), 0.9)
    )
    # On one scale for all, each posterior is close to normal, and their order is the same.
    if margin:
        ends = np.cbrt(ends) - np.cbrt(1 - ends)
    elif power > 0:
        ends = np.sign(ends) * np.abs(ends) ** max(1 - 2 * power / 3, 0.05)
    centres, errors = ends.mean(axis=0), (ends[1] - ends[0]) / (2 * scipy.special.ndtri(0.95))
    errors = np.maximum(errors, 1e-12 * np.ptp(centres) + 1e-150)
    rivals = np.flatnonzero(
        centres + 5 * errors >= np.partition(centres - 5 * errors, -k - 1)[-k - 1]
    )
    centres, errors, chances = centres[rivals], errors[rivals], np.zeros(n)
    n_sets, rng = int(np.clip(_DRAWS // len(rivals), 20, 2000)), np.random.default_rng(0)
    for sets in chunks(n_sets, max(1, 2**20 // len(rivals))):
        checkpoint()
        draws = centres + errors * rng.standard_normal((sets.stop - sets.start, len(rivals)))
        below, last = np.partition(draws, (-k - 1, -k))[:, [-k - 1, -k]].T[:, :, None]
        bars = np.where(draws >= last, below, last)
        chances[rivals] += scipy.special.ndtr((centres - bars) / errors).sum(axis=0) / n_sets
    return chances
