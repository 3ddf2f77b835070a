"""SLEEC: neighbours vote, in an embedding of the labels that is learned cluster by cluster.

SLEECClassifier._fit (`_sleec`) -> cluster -> embed_labels (`_local`) -> regress that on X
"""

from ._sleec import SLEECClassifier
