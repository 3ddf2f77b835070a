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
        n_batches = 2 if source.held_out is None else 24
        # Fixed batches, so that the scores at different steps compare.
        self._probes = [
            source.draw(settings.batch_size, rng, scoring=True) for _ in range(n_batches)
        ]
        self._noise = np.empty(0, np.float32)

    def score(self) -> float | None:
        """How well the codes rank some fixed batches, from 0 to 1; None if nothing is ranked."""
        scores = [
            batch.score(self._forward(self.features(batch.rows))[0], self.source.held_out)
            for batch in self._probes
        ]
        known = [score for score in scores if score is not None]
        return float(np.mean(known)) if known else None

    def run(self, verbose: bool) -> None:
        """The rate falls to zero over the run. Early stopping brings that end forward."""
        total = end = self.settings.n_steps
        rate, best = self.settings.learning_rate, self.weights
        for part in track(
            chunks(total, total / _N_VALIDATIONS), total, "training", verbose, "steps"
        ):
            for step in range(part.start, min(part.stop, end)):
                self._step(rate * min(1, (step + 1) / _WARM_UP_STEPS))
                rate -= rate / (end - step)
            if self.source.held_out is not None:
                n_since_best = self._validate()
                if not n_since_best:
                    best = [w.copy() for w in self.weights]
                if n_since_best >= self.settings.patience:
                    end = min(end, self.n_steps + self.n_steps // 4)
            if self.n_steps >= end:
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
        objective = OBJECTIVES[self.settings.objective]
        gradient = objective(outputs, batch, self.settings.margin, self.rng)[1]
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
        triplets, margin = batch.triplets(outputs, self.rng), self.settings.margin
        if len(triplets):
            loss = triplet_loss(outputs, triplets, margin)
            self.history.append((self.n_steps, loss, triplet_bound(outputs, triplets, margin)[0]))


def diverged(step: int) -> ValueError:
    return ValueError(
        f"Training diverged: by step {step}, the outputs were no longer finite. "
        "Lower learning_rate or weight_decay."
    )
