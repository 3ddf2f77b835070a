"""Numerical routines that know nothing of the models.

- `rows`: unit rows, and merging top-k results. It needs only NumPy, so indexes may use it.
- `products`: sparse by dense, through the kernels.
- `gradients`, `subspace`, `optimizers`: conjugate gradients, subspace iteration, and Adam.
"""
