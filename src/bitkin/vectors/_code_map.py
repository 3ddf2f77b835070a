"""A fitted hasher's function, as plain arrays, so that an index needs no scikit-learn."""

import zlib
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from .._kernels.arrays import Array, Doubles, Floats
from .._linalg.rows import unit_rows
from ..io.format import Dense, Field, Saved


@dataclass(frozen=True, eq=False)
class Layer(Saved, name="Layer"):
    """x @ weights + bias, and then perhaps with negative values made zero."""

    weights: Annotated[Floats, Field("weights", Dense(np.float32, "inputs", "outputs"))]
    bias: Annotated[Floats, Field("bias", Dense(np.float32, "outputs"))]
    rectified: Annotated[bool, Field("rectified")] = False


@dataclass(frozen=True, eq=False)
class CodeMap(Saved, name="CodeMap"):
    """A hasher makes one with its `_code_map`."""

    unit_rows: Annotated[bool, Field("unit_rows")]  # whether x is first divided by its length
    mean: Annotated[Doubles, Field("mean", Dense(np.float64, "features"))]
    scale: Annotated[Doubles, Field("scale", Dense(np.float64, "features"))]
    layers: Annotated[list[Layer], Field("layers", [Layer])]
    softness: Annotated[float | None, Field("softness")] = None  # for tanh, if weights take it
    queries: Annotated[Any, Field("queries", Saved, None, optional=True, apart=True)] = (
        None  # their own map
    )

    def _check_values(self) -> None:
        sizes = [len(self.mean), *(len(layer.bias) for layer in self.layers)]
        if sizes[:-1] != [len(layer.weights) for layer in self.layers]:
            raise ValueError("The hasher's layers do not fit each other.")
        if self.queries and (len(self.queries.mean), self.queries.n_bits) != (sizes[0], sizes[-1]):
            raise ValueError("The hasher's map for queries does not fit that for rows.")

    @property
    def checksum(self) -> int:
        """Hashers that make the same codes have the same one."""
        value = int(self.unit_rows)
        for layer in self.layers:
            value = zlib.crc32(layer.weights.tobytes() + layer.bias.tobytes(), value)
        return zlib.crc32(self.mean.tobytes() + self.scale.tobytes(), value)

    @property
    def n_bits(self) -> int:
        return len(self.layers[-1].bias if self.layers else self.mean)

    def outputs(self, vectors: Array) -> Floats:
        """Their signs are the codes."""
        x = vectors.astype(np.result_type(vectors, np.float32))
        with np.errstate(over="ignore", invalid="ignore"):
            x = (unit_rows(x, np.float64) if self.unit_rows else x) - self.mean.astype(x.dtype)
            x = (x * self.scale.astype(x.dtype)).astype(np.float32)
            for layer in self.layers:
                x = x @ layer.weights + layer.bias
                x = np.maximum(x, 0) if layer.rectified else x
        if not np.abs(x).max(initial=0) < 1e12:
            raise ValueError(
                "A vector is so much larger than the hasher's training rows that its outputs "
                "overflow. Check its units."
            )
        return x

    def weights(self, queries: Array) -> Floats:
        """As the hasher's `query_weights`."""
        outputs = (self.queries or self).outputs(queries)
        return outputs if self.softness is None else np.tanh(outputs * np.float32(self.softness))
