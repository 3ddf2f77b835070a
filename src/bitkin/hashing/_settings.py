"""HDMLHasher's training parameters, checked, with each "auto" worked out from the problem."""

import math
from dataclasses import dataclass
from typing import Any, Literal

from .._kernels.arrays import Doubles
from .._kernels.hashing.mining import MAX_BATCH
from .._linalg.optimizers import OPTIMIZERS
from .._util.validation import check_choice, check_int, check_real, is_auto
from ._inference import as_loss
from ._objectives import OBJECTIVES

Supervision = Literal["labels", "triplets", "pairs", "neighbors"]


@dataclass(frozen=True)
class Settings:
    objective: str
    bound_share: float  # of the steps, at the end, that take the bound instead
    loss: Doubles | None  # at each gap, in place of the hinge
    margin: float
    output_scale: float | None
    noise: float
    n_steps: int
    batch_size: int
    optimizer: str
    learning_rate: float
    momentum: float
    weight_decay: float
    validate: bool
    early_stopping: bool
    validation_fraction: float
    patience: int

    @property
    def method(self) -> str:
        return f"{self.objective}, then bound" if self.bound_share else self.objective


def resolve_settings(
    params: dict[str, Any],
    supervision: Supervision,
    n_bits: int,
    linear: bool,
    shape: tuple[int, int],
) -> Settings:
    """`shape` is that of the reduced X."""
    (n_rows, n_inputs), neighbors = shape, supervision == "neighbors"
    # The fewer rows there are for each input, the more noise it takes to stop memorising them.
    noise = 1.4 * min(1, n_inputs / n_rows) ** 0.42
    # A net can also bend around single rows, and a little noise blurs much in few dimensions.
    floor = (0.3 if neighbors else 0.0 if linear else 0.45) * min(1, n_inputs / 128) ** 0.5
    automatic = {
        "objective": "softmax" if neighbors else "smooth",
        # Distances between unrelated codes spread as the root of their length.
        "margin": (8 if supervision == "triplets" else 4) * (n_bits / 64) ** 0.5,
        "noise": floor if neighbors else math.hypot(noise, floor),
        "n_steps": round(200 * n_rows**0.27 * (0.6 if neighbors else 1) * (1 if linear else 1.3)),
        "learning_rate": 0.003 if neighbors else 0.01,
    }
    if supervision == "pairs":  # training starts from a good map, and only adjusts it
        automatic |= {"objective": "bound", "noise": 0.0, "n_steps": 300, "learning_rate": 3e-4}
    if (loss := params["loss"]) is not None:
        automatic["objective"], loss = "bound", as_loss(loss, n_bits)
    p = params | {name: value for name, value in automatic.items() if is_auto(params[name])}
    if p["objective"] == "softmax" and supervision == "triplets":
        raise ValueError('objective="softmax" compares all pairs, so it cannot use given triplets.')
    if loss is not None and p["objective"] != "bound":
        raise ValueError('A loss of your own is trained through its bound. Use objective="bound".')
    share = check_real(p["validation_fraction"], "validation_fraction", 0, 0.5, above=True)
    scale = p["output_scale"]
    return Settings(
        objective=check_choice(p["objective"], "objective", ["auto", *OBJECTIVES]),
        bound_share=0.08 * (is_auto(params["objective"]) and p["objective"] == "smooth"),
        loss=loss,
        margin=check_real(p["margin"], "margin"),
        output_scale=None if scale is None else check_real(scale, "output_scale", above=True),
        noise=check_real(p["noise"], "noise"),
        n_steps=check_int(p["n_steps"], "n_steps", 1),
        batch_size=check_int(p["batch_size"], "batch_size", 8, MAX_BATCH),
        optimizer=check_choice(p["optimizer"], "optimizer", OPTIMIZERS),
        learning_rate=check_real(p["learning_rate"], "learning_rate", above=True),
        momentum=check_real(p["momentum"], "momentum", 0, 0.999),
        weight_decay=check_real(p["weight_decay"], "weight_decay"),
        validate=bool(p["validate"]),
        early_stopping=bool(p["early_stopping"]) and supervision != "pairs",
        validation_fraction=share,
        patience=check_int(p["n_iter_no_change"], "n_iter_no_change", 1),
    )
