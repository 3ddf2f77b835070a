"""The SIMD tiers of this build, numbered from the fastest, and which of them the CPU can run."""

from libc.stdlib cimport getenv

cdef extern from "simd/tiers.h" nogil:
    const Tier BK_FASTEST


cdef const Tier *get_tier(int number) noexcept nogil:
    cdef const Tier *tier = &BK_FASTEST
    for _ in range(number):
        tier = tier.slower
    return tier


def supported_tiers():
    """The name and the facts of each tier that runs here, slowest first."""
    cdef const Tier *tier = &BK_FASTEST
    number, found = 0, []
    while tier:
        if tier.supported():
            found.append((
                tier.name.decode(), number, tier.wide_floats, tier.filter != NULL,
                tier.seconds_a_word, tier.seconds_a_weighted_word,
            ))
        tier, number = tier.slower, number + 1
    return found[::-1]


def is_forced():
    """Whether BITKIN_SIMD is set. `os.environ` takes a tenth of a query's time to say no."""
    return getenv("BITKIN_SIMD") != NULL
