"""Splitting text into words, in any script."""

import re
import unicodedata

# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_HAS_UNSPACED = re.compile(f"[{_UNSPACED}]").search
_RUNS = re.compile(f"([{_UNSPACED}]+)")


class _Gaps(dict[int, str | int | None]):
    """For `str.translate`. Unlike a regular expression's word, it keeps combining marks."""

    def __missing__(self, code: int) -> str | int | None:
        kind = unicodedata.category(chr(code))
        is_kept = kind[0] in "LMN" or chr(code) == "_"
        # A joiner or a soft hyphen changes only how a word looks.
        self[code] = code if is_kept else None if kind == "Cf" and code != 0x200B else " "
        return self[code]


_GAPS = _Gaps()


def plain(text: str) -> str:
    """In lower case, with spaces in place of all but letters, marks and digits."""
    return unicodedata.normalize("NFC", unicodedata.normalize("NFKC", text).lower()).translate(
        _GAPS
    )


def words_of(text: str) -> list[str]:
    """Of a `plain` text. In a script without spaces, each character and each pair is a word."""
    if text.isascii() or not _HAS_UNSPACED(text):
        return text.split()
    words: list[str] = []
    for place, part in enumerate(_RUNS.split(text)):
        words += [*part, *map(str.__add__, part, part[1:])] if place % 2 else part.split()
    return words
