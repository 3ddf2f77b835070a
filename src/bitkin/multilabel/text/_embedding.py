"""Calls a user's sentence encoder."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from ..._kernels.arrays import Floats
from ..._linalg.rows import unit_rows
from ..._util.progress import track
from ..._util.threads import chunks
from ..._util.validation import as_real_matrix, check_finite
from ...io.format import Dense, Field, Saved

Embed = Callable[[list[str]], Any]


# Files hold these sentences' vectors, so they must never change.
_SENTENCES = [
    "The harbour froze early that winter, and the ferries stayed in port.",
    "A short introduction to the algebra of matrices",
    "Why was my card charged twice?",
    "Soups and stews for a large family",
    "Das Dorf liegt am Rand eines alten Waldes.",
    "Los efectos del tratamiento se midieron durante seis meses.",
    "violin sonatas, second edition, 1987",
    "def add(a, b): return a + b",
]
# The squared distance that rounding or quantisation may move them, over that from their mean.
# Two encoders that were trained apart come to about 2.
_TOLERANCE = 0.15


@dataclass(frozen=True, eq=False)
class Probes(Saved, name="Probes"):
    """The vectors of a few sentences, by which an encoder is known again."""

    vectors: Annotated[Floats, Field("vectors", Dense(np.float32, len(_SENTENCES), "probe width"))]

    def check(self, encoder: object, embed: Embed) -> None:
        """`embed` is the checked form of the user's `encoder`, which is tried only once."""
        if vars(self).get("accepted") is encoder:
            return
        moved = np.square(embed([*_SENTENCES]) - self.vectors).sum()
        if moved > _TOLERANCE * np.square(self.vectors - self.vectors.mean(axis=0)).sum() + 1e-3:
            raise ValueError(
                "embed is another encoder than the one that this model was fitted with, so its "
                "vectors mean other things. Pass that one, or fit the model again."
            )
        vars(self)["accepted"] = encoder


def probes_of(encoder: Embed | None) -> Probes | None:
    """None also for an encoder that cannot take new texts, such as a table of the user's own."""
    if not (embed := checked(encoder, None, False)):
        return None
    try:
        vars(probes := Probes(embed([*_SENTENCES])))["accepted"] = encoder
    except Exception:
        return None
    return probes


def checked(
    embed: Embed | None, fitted: Any, verbose: bool
) -> Callable[[list[str]], Floats] | None:
    """`embed`, made to give unit rows of one width: that of the `fitted` tagger, if there is one.
    None where no encoder is used."""
    meanings = fitted and fitted._model_.meanings
    if embed is None and meanings:
        raise ValueError(
            "This model was fitted with embed=, which no file holds. In Python, call "
            "set_params(embed=...) with the same encoder."
        )
    if embed is None or (fitted is not None and not meanings):
        return None
    widths = [meanings.voters.rows.rows.shape[1]] if meanings else []

    def vectors(texts: list[str]) -> Floats:
        parts = []
        for rows in track(chunks(len(texts), 4096), len(texts), "embedding", verbose, "texts"):
            part = as_real_matrix(embed(texts[rows]), "What embed returns")
            check_finite(part, "What embed returns", rows.start)
            widths.append(part.shape[1])
            if part.shape != (wanted := (len(texts[rows]), widths[0])):
                raise ValueError(f"embed gave shape {part.shape}, not {wanted}.")
            parts.append(unit_rows(part.astype(np.float64)).astype(np.float32))
        return np.vstack(parts) if parts else np.empty((0, (widths or [1])[0]), np.float32)

    return vectors
