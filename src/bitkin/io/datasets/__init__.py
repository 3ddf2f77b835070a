"""Multi-label data sets.

read_multilabel (`_multilabel`) -> `_arff` (over `_weka`) or `_svmlight` -> the training columns
"""

from ._multilabel import Layout, MultilabelData, read_multilabel
