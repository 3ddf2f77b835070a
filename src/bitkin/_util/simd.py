"""The choice of SIMD tier."""

import os

from .._kernels.simd.dispatch import supported_tiers

TIERS = supported_tiers()


def tier_name() -> str:
    """The tier that `BITKIN_SIMD` forces, or else the fastest that this CPU runs."""
    name = os.environ.get("BITKIN_SIMD", "").strip().lower() or next(reversed(TIERS))
    if name not in TIERS:
        raise ValueError(
            f"BITKIN_SIMD is {name!r}, but this CPU runs only {', '.join(TIERS)}. "
            "Choose one of those, or unset it."
        )
    return name


def wide_vectors() -> bool:
    """Whether the float kernels may use AVX2."""
    return tier_name() in ("avx2", "avx512")


def tier_number() -> int:
    """The tier in use, as the kernels take it."""
    return TIERS[tier_name()]
