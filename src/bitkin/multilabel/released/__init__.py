"""The scorer of Taggers that were saved in format version 1. It only predicts.

logits_of (`_scoring`) -> Sources.evidence (`_evidence`) -> `_neighbors`, `_associations`
"""

from ._evidence import Sources
from ._scoring import logits_of, voters_of
