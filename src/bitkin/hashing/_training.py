"""The training loop: draw a batch, add noise, take a step, and keep watch."""

from collections.abc import Callable

import numpy as np

from .._kernels.arrays import Array, Floats, Places
from .._linalg.optimizers import OPTIMIZERS
from .._util.progress import track
from .._util.threads import chunks
from ._batch import Batch
from ._maps import Standardised
from ._objectives import OBJECTIVES, triplet_bound, triplet_loss
from ._settings import Settings
from ._sources import BatchSource

_HISTORY_STEPS = 20  # steps between entries of the history
_N_VALIDATIONS = 25  # in a run of full length
_WARM_UP_STEPS = 50
# After a smooth start, the bound is taken of outputs this much larger, where it is tighter. At 1 it
# merges some classes of text, and costs a quarter of a point.
_TIGHTER = 2


class Trainer:
    """Trains `weights` in place."""

    def __init__(
        self,
        network: Standardised,
        weights: list[Array],
        features: Callable[[Places], Floats],
        source: BatchSource,
        settings: Settings,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.weights, self.features = network, weights, features
        self.source, self.settings, self.rng = source, settings, rng
        self.optimizer = OPTIMIZERS[settings.optimizer](
            weights, settings.momentum, settings.weight_decay
        )
        self.history: list[tuple[int, float, float]] = []  # step, loss, bound
        self.validation_scores: list[float] = []
        self.n_steps = 0
        self._end, self._rate = settings.n_steps, settings.learning_rate
        self._loss = settings.margin if settings.loss is None else settings.loss
        n_batches = 24 if settings.early_stopping else 2
        # Fixed batches, so that the scores at different steps compare.
        self._probes = [
            source.draw(settings.batch_size, rng, scoring=True) for _ in range(n_batches)
        ]
        self._noise = np.empty(0, np.float32)

    def score(self) -> float | None:
        """How well the codes rank some fixed batches, from 0 to 1; None if nothing is ranked."""
        held_out = self.source.held_out if self.settings.early_stopping else None
        scores = [batch.score(self.outputs(batch.rows), held_out) for batch in self._probes]
        known = [score for score in scores if score is not None]
        return float(np.mean(known)) if known else None

    def outputs(self, rows: Places) -> Array:
        return self._forward(self.features(rows))[0]

    def run(self, verbose: bool, share: float = 1) -> None:
        """Up to this share of the steps. The rate falls to zero at their end, which early stopping
        brings forward."""
        total, first, best = self.settings.n_steps, self.n_steps, self.weights
        n_left = max(0, round(share * self._end) - first)
        for part in track(
            chunks(n_left, total / _N_VALIDATIONS), n_left, "training", verbose, "steps"
        ):
            for step in range(first + part.start, min(first + part.stop, self._end)):
                self._step(self._rate * min(1, (step + 1) / _WARM_UP_STEPS))
                self._rate -= self._rate / (self._end - step)
            if self.settings.early_stopping:
                n_since_best = self._validate()
                if not n_since_best:
                    best = [w.copy() for w in self.weights]
                if n_since_best >= self.settings.patience:
                    self._end = min(self._end, self.n_steps + self.n_steps // 4)
            if self.n_steps >= self._end:
                break
        self.weights[:] = best

    def _validate(self) -> int:
        """Record a score, and return how many have followed the best one."""
        if (score := self.score()) is None:
            raise ValueError(
                "The validation share holds no similar pair. Raise validation_fraction, "
                "or set early_stopping=False."
            )
        self.validation_scores.append(score)
        return len(self.validation_scores) - 1 - int(np.argmax(self.validation_scores))

    def _step(self, rate: float) -> None:
        batch = self.source.draw(self.settings.batch_size, self.rng)
        outputs, memo = self._forward(self._with_noise(self.features(batch.rows)))
        if self.n_steps % _HISTORY_STEPS == 0:
            self._record(outputs, batch)
        if self.n_steps < (1 - self.settings.bound_share) * self._end:
            gradient = OBJECTIVES[self.settings.objective](outputs, batch, self._loss, self.rng)[1]
        else:
            gradient = OBJECTIVES["bound"](_TIGHTER * outputs, batch, self._loss, self.rng)[1]
            gradient *= _TIGHTER
        self.optimizer.step(self.network.backward(self.weights, memo, gradient), rate)
        self.n_steps += 1

    def _forward(self, x: Floats) -> tuple[Array, object]:
        outputs, memo = self.network.forward(self.weights, x)
        if not np.isfinite(outputs).all():
            raise diverged(self.n_steps)
        return outputs, memo

    def _with_noise(self, x: Floats) -> Floats:
        if not self.settings.noise:
            return x
        # Drawing fresh noise would take a third of a step, so it is cut from one long draw.
        if len(self._noise) < 4 * x.size:
            self._noise = self.rng.standard_normal(8 * x.size, np.float32) * self.settings.noise
        start = self.rng.integers(len(self._noise) - x.size)
        x += self._noise[start : start + x.size].reshape(x.shape)
        return x

    def _record(self, outputs: Array, batch: Batch) -> None:
        if len(triplets := batch.triplets(outputs, self.rng)):
            bound = triplet_bound(outputs, triplets, self._loss)[0]
            self.history.append((self.n_steps, triplet_loss(outputs, triplets, self._loss), bound))


def diverged(step: int) -> ValueError:
    return ValueError(
        f"Training diverged: by step {step}, the outputs were no longer finite. "
        "Lower learning_rate or weight_decay."
    )
