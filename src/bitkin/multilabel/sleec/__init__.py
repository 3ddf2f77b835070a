"""To do."""

from ._sleec import SLEECClassifier
