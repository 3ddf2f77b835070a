"""Loss-augmented inference: the inner maximisation of HDML's bound."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from .._kernels.arrays import Array, Doubles, Signs
from .._kernels.hashing.inference import infer_any_loss, infer_hinge
from .._util.memory import allocate
from .._util.threads import for_each_chunk
from .._util.validation import (
    as_real_matrix,
    check_choice,
    check_finite,
    check_int,
    check_magnitude,
    check_real,
)
from ..search.codes import MAX_BITS

MAX_PROGRAMME_BITS = 4096  # the programme's table holds q * q numbers: 128 MiB here


def loss_augmented_inference(
    f: ArrayLike,
    f_pos: ArrayLike,
    f_neg: ArrayLike,
    *,
    margin: float = 1,
    loss: ArrayLike | None = None,
    method: Literal["auto", "dp", "linear"] = "auto",
    n_threads: int | None = None,
) -> tuple[Signs, Signs, Signs]:
    """Find the codes that maximise loss plus score, for each of a batch of triplets.

    With d the Hamming distance, the result maximises, exactly,

        loss(d(g, g_pos) - d(g, g_neg)) + g.f + g_pos.f_pos + g_neg.f_neg

    That maximum, less the L1 norms of the three inputs, is an upper bound on the loss of their
    signs. Its gradient with respect to `f` is `g - sign(f)`, and likewise for the other two.

    Parameters
    ----------
    f, f_pos, f_neg : array-like of shape (n, q)
        Real outputs for the anchors, the similar items and the dissimilar items.
    margin : float
        The default loss is the hinge, max(0, gap + margin).
    loss : array-like of shape (2 * q + 1,), optional
        Any other loss, at the gaps -q to q. It replaces the hinge and its margin.
    method : {"auto", "dp", "linear"}
        "dp" is the O(q^2) dynamic programme, for any loss and up to 4,096 bits. "linear" is
        O(q), for the hinge. "auto" takes "linear" where it can.
    n_threads : int, optional

    Returns
    -------
    g, g_pos, g_neg : int8 arrays of shape (n, q), holding -1 and 1

    Examples
    --------
    The similar item's first bit is so weak that flipping it costs less than the loss it adds:

    >>> g, g_pos, g_neg = loss_augmented_inference([[3, 3]], [[0.1, 3]], [[3, -3]])
    >>> g.tolist(), g_pos.tolist(), g_neg.tolist()
    ([[1, 1]], [[-1, 1]], [[1, -1]])
    """
    check_choice(method, "method", ("auto", "dp", "linear"))
    margin = check_real(margin, "margin", -math.inf)
    inputs = _as_outputs({"f": f, "f_pos": f_pos, "f_neg": f_neg})
    n, q = inputs[0].shape
    if loss is not None and method == "linear":
        raise ValueError('method="linear" serves only the hinge. Use "dp" with a loss of your own.')
    kernel: Any = infer_hinge
    setting: Any = margin
    seconds = 3e-9 * q
    if loss is not None or method == "dp":
        loss = np.maximum(0, np.arange(-q, q + 1) + margin) if loss is None else loss
        kernel, setting, seconds = infer_any_loss, as_loss(loss, q), 5e-10 * q * (q + 32)
    out = allocate((3, n, q), np.int8)

    def infer(rows: slice) -> None:
        kernel(*(x[rows] for x in inputs), setting, *out[:, rows])

    for_each_chunk(n, infer, seconds, n_threads)
    return out[0], out[1], out[2]


def _as_outputs(named: dict[str, ArrayLike]) -> list[Array]:
    arrays = [as_real_matrix(x, name) for name, x in named.items()]
    if len({x.shape for x in arrays}) > 1:
        shapes = ", ".join(str(x.shape) for x in arrays)
        raise ValueError(f"f, f_pos and f_neg must have one shape, but have {shapes}.")
    check_int(arrays[0].shape[1], "The number of columns of f", 1, MAX_BITS)
    dtype = np.float32 if np.result_type(*arrays) in (np.float16, np.float32) else np.float64
    arrays = [np.require(x, dtype, ["C", "A"]) for x in arrays]
    for name, x in zip(named, arrays, strict=True):
        check_magnitude(x, name)
    return arrays


def as_loss(loss: ArrayLike, q: int) -> Doubles:
    check_int(q, "The number of bits for the dynamic programme", 1, MAX_PROGRAMME_BITS)
    values = np.array(loss, np.float64)
    if values.shape != (2 * q + 1,):
        raise ValueError(
            f"loss must hold {2 * q + 1} values, for the gaps -{q} to {q}, "
            f"but has shape {values.shape}."
        )
    check_finite(values, "loss")
    return values
