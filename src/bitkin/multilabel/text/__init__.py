"""To do."""

from ._pipeline import TaggerHolder, TagPipeline
from ._text_tagger import TextTagger
