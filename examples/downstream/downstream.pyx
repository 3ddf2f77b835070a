# cython: language_level=3
"""Calls each of bitkin's kernels without the GIL. It needs no header and no linker flag."""

from libc.stdint cimport int8_t, int32_t, uint64_t

from bitkin cimport capi

import numpy as np

if capi.version() < capi.VERSION:
    raise ImportError("This was built against a newer bitkin. Upgrade bitkin.")

TIER = capi.simd_tier().decode()


def distances(const uint64_t[::1] query, const uint64_t[:, ::1] codes):
    if query.shape[0] != codes.shape[1]:
        raise ValueError("The query and the codes differ in length.")
    cdef int32_t[::1] out = np.empty(codes.shape[0], np.int32)
    with nogil:
        capi.hamming_distances(&query[0], &codes[0, 0], codes.shape[0], codes.shape[1], &out[0])
    return np.asarray(out)


def path_length(const uint64_t[:, ::1] codes):
    """The bits that change from each code to the next, in all."""
    cdef Py_ssize_t i, total = 0
    with nogil:
        for i in range(1, codes.shape[0]):
            total += capi.hamming_distance(&codes[i - 1, 0], &codes[i, 0], codes.shape[1])
    return total


def worst_codes(const float[:, ::1] f, double margin=1, const double[::1] loss=None):
    """Loss-augmented inference. The three rows of `f` are one triplet's outputs."""
    cdef Py_ssize_t q = f.shape[1]
    cdef int8_t[:, ::1] g = np.empty((3, q), np.int8)
    cdef int failed
    if loss is not None and loss.shape[0] != 2 * q + 1:
        raise ValueError("The loss needs a value for each gap.")
    with nogil:
        if loss is None:
            failed = capi.infer_hinge(
                &f[0, 0], &f[1, 0], &f[2, 0], q, margin, &g[0, 0], &g[1, 0], &g[2, 0]
            )
        else:
            failed = capi.infer_any_loss(
                &f[0, 0], &f[1, 0], &f[2, 0], q, &loss[0], &g[0, 0], &g[1, 0], &g[2, 0]
            )
    if failed:
        raise MemoryError
    return np.asarray(g)


def shrink(const float[::1] x, float threshold):
    cdef float[::1] out = np.empty(x.shape[0], np.float32)
    with nogil:
        capi.soft_threshold(&x[0], x.shape[0], threshold, &out[0])
    return np.asarray(out)


def first_admm_step(const float[::1] x, float threshold):
    """Z - D, and the two residuals."""
    cdef float[::1] product = np.array(x), state = np.zeros(x.shape[0], np.float32)
    cdef double[2] residuals
    with nogil:
        capi.admm_update(&product[0], &state[0], x.shape[0], threshold, residuals)
    return np.asarray(product), residuals[0], residuals[1]
