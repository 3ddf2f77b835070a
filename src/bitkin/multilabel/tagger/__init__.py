"""To do."""

from ._explanation import Explanation
from ._tagger import Tagger
