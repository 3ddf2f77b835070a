"""Compiled arithmetic, in a folder for each job. `simd/` has the loops for each instruction set.

Kernels take typed memoryviews, release the GIL and start no thread. Their callers validate.
"""
