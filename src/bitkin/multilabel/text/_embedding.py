"""Calls a user's sentence encoder."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..._kernels.arrays import Floats
from ..._linalg.rows import unit_rows
from ..._util.progress import track
from ..._util.threads import chunks
from ..._util.validation import as_real_matrix, check_finite

Embed = Callable[[list[str]], Any]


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
