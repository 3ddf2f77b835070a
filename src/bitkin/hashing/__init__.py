"""Learners of binary codes: Hamming distance metric learning (HDML) and its baselines.

Every hasher (`_base`) computes real outputs f(x), whose signs are the code.

    HDMLHasher.fit         _hdml.py, with each "auto" worked out in _settings.py
    -> fit_reduction       _reduction.py: centres, scales and projects X, onto _subspace.py's axes
    -> from_pairs          _fitting.py: _pairs.py picks among _canonical.py's closed forms, or
    -> from_triplets       _fitting.py: _verdict.py keeps the training only if it beats ITQ
    -> Trainer.run         _training.py. Each step is
       -> BatchSource.draw      _sources.py: a _batch.py, from classes, triplets or neighbours
       -> Map.forward      _maps.py: the trainable f
       -> an objective     _objectives.py: from the outputs to their gradient, and so back
"""

from ._base import Hasher, checksum_of, note_columns, noted_columns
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
