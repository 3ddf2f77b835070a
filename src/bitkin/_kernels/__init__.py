"""Compiled arithmetic, in a folder for each job. `simd/` has the loops for each instruction set.

Kernels take typed memoryviews, release the GIL, start no thread and check nothing: their
callers validate.
"""
