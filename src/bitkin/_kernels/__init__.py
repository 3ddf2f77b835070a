"""Compiled arithmetic.

Kernels take typed memoryviews, release the GIL, start no thread and check nothing: their
callers validate. `simd/` has one C header per instruction set, and `dispatch` lists them.
"""
