"""What the command line and the cluster need of a model, beyond its public methods."""

from typing import Any

from .core import BaseTagger
from .text import TaggerHolder, TextTagger


def check_params(tagger: BaseTagger) -> None:
    """As `fit` would, but before a long file is read."""
    tagger._check_params()


def training_counts(model: TaggerHolder) -> tuple[Any, int]:
    """The training rows that have each label, and all of them."""
    return model._label_counts_, model._n_rows_


def noted_options(model: TextTagger | None) -> tuple[str | None, ...]:
    """The text column, label column, separator and form of labels of the training file."""
    return (*getattr(model, "_reading_", ()), None, None, None, None)[:4]


def note_options(model: TextTagger, options: tuple[str | None, ...]) -> None:
    model._reading_ = options
