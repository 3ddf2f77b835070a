"""To do."""

from ._multilabel import Layout, MultilabelData, read_multilabel
