"""Holds the example's results to NumPy's and bitkin's."""

import downstream
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import bitkin

rng = np.random.default_rng(0)
for n_bits in 1, 64, 200, 1024:
    codes = bitkin.pack_bits(rng.normal(size=(101, n_bits)))
    expected = np.bitwise_count(codes ^ codes[0]).sum(axis=1)
    assert_array_equal(downstream.distances(codes[0], codes), expected)
    assert downstream.path_length(codes) == np.bitwise_count(codes[1:] ^ codes[:-1]).sum()

    f, loss = rng.standard_normal((3, n_bits), np.float32), rng.random(2 * n_bits + 1)
    for options in {"margin": 2}, {"loss": loss}:
        wanted = bitkin.loss_augmented_inference(*f[:, None], **options)
        assert_array_equal(downstream.worst_codes(f, **options), np.vstack(wanted))

x = rng.standard_normal(1001, np.float32)
z = np.sign(x) * np.maximum(abs(x) - 0.5, 0)
assert_array_equal(downstream.shrink(x, 0.5), z)
difference, *residuals = downstream.first_admm_step(x, 0.5)
assert_allclose(difference, z - (x - z), atol=1e-6)
assert_allclose(residuals, [np.square(x - z).sum(), np.square(z).sum()], rtol=1e-5)
print(f"The C API gives the right answers on the {downstream.TIER} tier.")
