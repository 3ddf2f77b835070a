"""To do."""

from ._divide import DivideAndConquerREML
from ._linear import LinearTagger, fit_prepared
from ._lsdr import CPLSTClassifier, LEMLClassifier, PLSTClassifier
from ._reml import REMLClassifier
