"""REML and its low-rank relatives, which score labels as XUV + XH.

LinearTagger._fit    _linear.py
-> solve_reml        _reml.py, or on blocks of labels _divide.py. It alternates between
   -> alternate      _lowrank.py: U and V, which is all that the models of _lsdr.py have
   -> Tail.update    _tail.py: the sparse H
"""

from ._divide import DivideAndConquerREML
from ._linear import LinearTagger, fit_prepared
from ._lsdr import CPLSTClassifier, LEMLClassifier, PLSTClassifier
from ._reml import ChosenModel, REMLClassifier
