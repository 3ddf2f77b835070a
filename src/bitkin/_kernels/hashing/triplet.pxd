# Loss-augmented inference for the triplet loss (Norouzi, Fleet and Salakhutdinov, 2012).
#
# For outputs f, f+ and f-, find the codes g, g+ and g- in {-1, 1}^q that maximise
#
#     loss(d(g, g+) - d(g, g-)) + g.f + g+.f+ + g-.f-
#
# Each bit adds a step of -1, 0 or +1 to that gap of distances, and has a best score for each:
#
#     +1 (g = g- != g+):  |f - f+ + f-|
#     -1 (g = g+ != g-):  |f + f+ - f-|
#      0 (g+ = g-):       |f| + |f+ + f-|

from cython cimport floating
from libc.math cimport INFINITY, fabs, fabsf
from libc.stdint cimport int8_t


cdef extern from *:
    # Bytes may alias anything, which would stop a loop with three of them from vectorising.
    ctypedef int8_t *Output "int8_t *__restrict"


cdef inline floating magnitude(floating x) noexcept nogil:
    if floating is float:
        return fabsf(x)
    else:
        return fabs(x)


cdef inline floating sign(floating x) noexcept nogil:
    return <floating>1 if x > 0 else <floating>-1


cdef inline floating larger(floating a, floating b) noexcept nogil:
    return a if a > b else b


cdef inline void write_codes(
    const floating *f, const floating *pos, const floating *neg, const floating *steps,
    Py_ssize_t q, Output g, Output g_pos, Output g_neg,
) noexcept nogil:
    """The best codes with the given step at each bit. Free of branches, so that it vectorises."""
    cdef Py_ssize_t i
    cdef floating bit, shared, step
    for i in range(q):
        step = steps[i]
        bit = sign(f[i] + step * (neg[i] - pos[i]))
        shared = sign(pos[i] + neg[i])
        g[i] = <int8_t><int>bit
        g_pos[i] = <int8_t><int>(shared if step == 0 else -step * bit)
        g_neg[i] = <int8_t><int>(shared if step == 0 else step * bit)


cdef inline void write_signs(const floating *f, Py_ssize_t q, int8_t *g) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(q):
        g[i] = 1 if f[i] > 0 else -1


cdef inline double total(const floating *x, Py_ssize_t n) noexcept nogil:
    """A sum in eight lanes, which a compiler may vectorise without reordering it."""
    cdef floating[8] lanes
    cdef Py_ssize_t i, j
    cdef double result = 0
    for j in range(8):
        lanes[j] = 0
    for i in range(n // 8):
        for j in range(8):
            lanes[j] += x[8 * i + j]
    for j in range(8):
        result += lanes[j]
    for i in range(n - n % 8, n):
        result += x[i]
    return result


cdef inline double best_steps(
    const floating *f, const floating *pos, const floating *neg, Py_ssize_t q,
    floating *steps, floating *gains,
) noexcept nogil:
    """Maximise gap + score bit by bit; return how far that is above the score of the signs."""
    cdef Py_ssize_t i
    cdef floating up, down, level, moved, one = 1
    for i in range(q):
        up = magnitude(f[i] - pos[i] + neg[i]) + one
        down = magnitude(f[i] + pos[i] - neg[i]) - one
        level = magnitude(f[i]) + magnitude(pos[i] + neg[i])
        moved = larger(up, down)
        steps[i] = sign(up - down) if moved > level else <floating>0
        gains[i] = larger(moved, level) - (magnitude(f[i]) + magnitude(pos[i]) + magnitude(neg[i]))
    return total(gains, q)


cdef inline void hinge_codes(
    const floating *f, const floating *pos, const floating *neg, Py_ssize_t q, double margin,
    floating *scratch, int8_t *g, int8_t *g_pos, int8_t *g_neg,
) noexcept nogil:
    """Exact in O(q) for max(0, gap + margin): both arms of the hinge separate over bits.
    `scratch` has room for 2q."""
    if margin + best_steps(f, pos, neg, q, scratch, scratch + q) > 0:
        write_codes(f, pos, neg, scratch, q, g, g_pos, g_neg)
    else:
        write_signs(f, q, g)
        write_signs(pos, q, g_pos)
        write_signs(neg, q, g_neg)


cdef struct Scores:
    double down, level, up


cdef inline Scores bit_scores(double f, double pos, double neg) noexcept nogil:
    return Scores(fabs(f + pos - neg), fabs(f) + fabs(pos + neg), fabs(f - pos + neg))


cdef inline double *table_row(double *table, Py_ssize_t i) noexcept nogil:
    """Row i, at gap 0. It spans the gaps -i - 2 to i + 2, of which the outer four are -inf."""
    return table + i * (i + 4) + i + 2


cdef inline Py_ssize_t table_size(Py_ssize_t q) noexcept nogil:
    return (q + 1) * (q + 5)


cdef inline void any_loss_codes(
    const floating *f, const floating *pos, const floating *neg, Py_ssize_t q, const double *loss,
    double *table, floating *steps, int8_t *g, int8_t *g_pos, int8_t *g_neg,
) noexcept nogil:
    """The O(q^2) dynamic programme. loss[q + gap] is the loss of each gap. Row i of the table
    gets the best score of the first i bits, for each gap that they can reach."""
    cdef Py_ssize_t i, gap, best = -q
    cdef double *row = table_row(table, 0)
    cdef double *previous
    cdef double down, level, up
    cdef Scores s
    row[0] = 0
    for i in range(q):
        s = bit_scores(f[i], pos[i], neg[i])
        previous, row = row, table_row(table, i + 1)
        previous[-i - 2] = previous[-i - 1] = previous[i + 1] = previous[i + 2] = -INFINITY
        for gap in range(-i - 1, i + 2):
            row[gap] = larger(
                larger(previous[gap + 1] + s.down, previous[gap] + s.level),
                previous[gap - 1] + s.up,
            )
    for gap in range(-q + 1, q + 1):
        if row[gap] + loss[q + gap] > row[best] + loss[q + best]:
            best = gap
    for i in range(q - 1, -1, -1):
        s = bit_scores(f[i], pos[i], neg[i])
        previous = table_row(table, i) + (best - 1)
        down, level, up = previous[2] + s.down, previous[1] + s.level, previous[0] + s.up
        steps[i] = 0 if level >= larger(down, up) else (1 if up > down else -1)
        best -= <Py_ssize_t>steps[i]
    write_codes(f, pos, neg, steps, q, g, g_pos, g_neg)
