"""Learners of binary codes: Hamming distance metric learning (HDML) and its baselines.

Every hasher computes real outputs f(x), whose signs are the code. `HDMLHasher` is put together
from parts that know little of each other:

- `_reduction` centres, scales and projects the features;
- `_maps` holds the trainable f, behind the `Map` protocol;
- `_sources` draws batches from classes, label sets, triplets or plain neighbours;
- `_objectives` turns a batch's outputs into a gradient;
- `_training` runs the loop, with an update rule from `_optimizers`.
"""

from ._base import note_columns, noted_columns
from ._baselines import ITQHasher, LSHHasher
from ._classifier import HammingNeighborsClassifier
from ._hdml import HDMLHasher
from ._inference import loss_augmented_inference
from ._maps import Map

__all__ = [
    "HDMLHasher",
    "HammingNeighborsClassifier",
    "ITQHasher",
    "LSHHasher",
    "Map",
    "loss_augmented_inference",
]
