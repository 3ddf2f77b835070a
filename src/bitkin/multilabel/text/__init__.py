"""Taggers with the step that makes their features.

TextTagger.fit (`_text_tagger`) -> count terms -> any tagger's fit
TagPipeline.fit (`_pipeline`) -> perhaps tf-idf -> any tagger's fit
"""

from ._pipeline import TaggerHolder, TagPipeline
from ._text_tagger import TextTagger
