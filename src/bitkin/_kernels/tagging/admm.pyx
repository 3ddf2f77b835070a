"""The soft-threshold step of ADMM for an L1 term, fused into one pass."""

cdef extern from "simd/floats.h" nogil:
    void bk_admm(int, float *, float *, size_t, float, double *)


def admm_update(bint wide, float[::1] product, float[::1] state, float threshold):
    """With XH in `product`, set Z = soft(XH + D, threshold) and D = D + XH - Z.

    `state` is Z + D, from which both follow: D is the state clipped to the threshold. `product`
    is overwritten with Z - D, all that the next solve needs. Returns the squared norms of the
    two residuals, XH - Z and the change in Z.
    """
    cdef double[2] residuals = [0, 0]
    with nogil:
        bk_admm(wide, &product[0], &state[0], product.shape[0], threshold, residuals)
    return residuals[0], residuals[1]
