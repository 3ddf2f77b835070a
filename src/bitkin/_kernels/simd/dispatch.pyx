"""The SIMD tiers of this build, and which of them the CPU can run."""

cdef extern from "simd/tiers.h" nogil:
    const Tier **bk_tiers
    enum:
        BK_N_TIERS


cdef const Tier *get_tier(int number) noexcept nogil:
    return bk_tiers[number]


def supported_tiers():
    """Map the name of each tier that runs here to its number, slowest first."""
    return {
        get_tier(number).name.decode(): number
        for number in range(BK_N_TIERS)
        if get_tier(number).supported()
    }
