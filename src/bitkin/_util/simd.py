"""The choice of SIMD tier."""

import os
from typing import NamedTuple

from .._kernels.simd.dispatch import is_forced, supported_tiers


class Tier(NamedTuple):
    """What a tier's header says of it. simd/tier.h explains each."""

    name: str
    number: int  # as the kernels take it
    wide_floats: int
    tiled: bool
    seconds_a_word: float
    seconds_a_weighted_word: float


TIERS = {facts[0]: Tier(*facts) for facts in supported_tiers()}
_FASTEST = [*TIERS.values()][-1]


def tier_name() -> str:
    """The tier that `BITKIN_SIMD` forces, or else the fastest that this CPU runs."""
    name = os.environ.get("BITKIN_SIMD", "").strip().lower() or _FASTEST.name
    if name not in TIERS:
        raise ValueError(
            f"BITKIN_SIMD is {name!r}, but this CPU runs only {', '.join(TIERS)}. "
            "Choose one of those, or unset it."
        )
    return name


def tier_in_use() -> Tier:
    return TIERS[tier_name()] if is_forced() else _FASTEST


def wide_vectors() -> int:
    """The build of the float kernels to use: 0 for the baseline, 1 for AVX2, or 2 for AVX-512."""
    return tier_in_use().wide_floats


def tier_number() -> int:
    """The tier in use, as the kernels take it."""
    return tier_in_use().number
