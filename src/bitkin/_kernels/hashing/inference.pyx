"""Loss-augmented inference on a batch of triplets. triplet.pxd has the method."""

from cython cimport floating
from libc.stdint cimport int8_t

from .triplet cimport any_loss_codes, hinge_codes, table_size

import numpy as np


def infer_hinge(
    const floating[:, ::1] f, const floating[:, ::1] pos, const floating[:, ::1] neg,
    double margin, int8_t[:, ::1] g, int8_t[:, ::1] g_pos, int8_t[:, ::1] g_neg,
):
    """For the loss max(0, gap + margin)."""
    cdef Py_ssize_t t, q = f.shape[1]
    cdef floating[::1] scratch = np.empty(2 * q, np.float32 if floating is float else float)
    with nogil:
        for t in range(f.shape[0]):
            hinge_codes(
                &f[t, 0], &pos[t, 0], &neg[t, 0], q, margin, &scratch[0],
                &g[t, 0], &g_pos[t, 0], &g_neg[t, 0],
            )


def infer_any_loss(
    const floating[:, ::1] f, const floating[:, ::1] pos, const floating[:, ::1] neg,
    const double[::1] loss, int8_t[:, ::1] g, int8_t[:, ::1] g_pos, int8_t[:, ::1] g_neg,
):
    """loss[q + gap] is the loss of each gap."""
    cdef Py_ssize_t t, q = f.shape[1]
    cdef floating[::1] steps = np.empty(q, np.float32 if floating is float else float)
    cdef double[::1] table = np.empty(table_size(q))
    with nogil:
        for t in range(f.shape[0]):
            any_loss_codes(
                &f[t, 0], &pos[t, 0], &neg[t, 0], q, &loss[0], &table[0], &steps[0],
                &g[t, 0], &g_pos[t, 0], &g_neg[t, 0],
            )
