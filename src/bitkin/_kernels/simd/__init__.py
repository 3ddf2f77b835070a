"""The loops for each instruction set, or "tier", in C.

    dispatch.get_tier -> tiers.h, the list -> avx2.h or its like, which fills in tier.h's struct

floats.h and vectors.h are plain C, for the compiler to vectorise. Only compiler.h knows which
compiler that is.
"""
