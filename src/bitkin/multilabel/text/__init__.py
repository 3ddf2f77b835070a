"""To do."""

from ._pipeline import TagPipeline
from ._text_tagger import TextTagger
