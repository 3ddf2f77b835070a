"""From texts to counts of terms."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain, count
from typing import Annotated, Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from ..._kernels.arrays import Sparse
from ..._kernels.averaging.groups import number_objects
from ..._util.locks import cached_property
from ..._util.threads import chunks
from ...io.format import Dense, Field, Saved
from ._words import plain, words_of

_MAX_TERMS = 1_000_000
_MANY_TEXTS = 2000  # from which a term that only one of them has is left out
_HEAD = 12  # the first words of a long text count three times, as they are often its title


@dataclass(frozen=True)
class Vocabulary(Saved, name="Vocabulary"):
    """A term is a word, a run of words or characters, or the start or end of longer words, as in
    "bibli*" and "*othek". Those join the forms of a word, and compounds with their parts."""

    terms: Annotated[NDArray[np.object_], Field("terms", Dense(np.object_, "features"))]
    options: Annotated[dict[str, Any], Field("options", dict)]  # "characters" and "ngrams"

    @cached_property
    def _columns(self) -> dict[str, int]:
        return {term: column for column, term in enumerate(self.terms.tolist())}

    def read(self, texts: list[str]) -> tuple[Sparse, list[str]]:
        """The counts of the texts' terms, and the texts in `plain` form."""
        plains = [*map(plain, texts)]
        return self._in_terms(*self._tokens(plains)), plains

    def extended(self, texts: list[str]) -> tuple["Vocabulary", Sparse]:
        """With the terms of these `plain` texts, and their counts. Columns stay where they were."""
        counts, tokens = self._tokens(texts)
        n_texts = np.bincount(counts.indices, minlength=len(tokens))
        least = 2 if len(texts) >= _MANY_TEXTS and n_texts.max(initial=0) > 1 else 1
        # A start or an end that only one word has would just repeat that word.
        shared = Counter(chain.from_iterable(map(_affixes, tokens)))
        new = {token: n for token, n in zip(tokens, n_texts.tolist(), strict=True) if n >= least}
        new |= {affix: n for affix, n in shared.items() if n > 1}
        known, n_known = self._columns, len(self.terms)
        unknown = sorted((term for term in new if term not in known), key=lambda t: (-new[t], t))
        added = sorted(unknown[: _MAX_TERMS - n_known])
        wider = Vocabulary(np.append(self.terms, np.array(added, object)), self.options)
        vars(wider)["_columns"] = known | dict(zip(added, count(n_known)))  # quicker than afresh
        return wider, wider._in_terms(counts, tokens)

    def _split(self, text: str) -> list[str]:
        if self.options["characters"]:
            padded = [f" {word} " for word in text.split()]
            return [w[i : i + n] for w in padded for n in (2, 3, 4) for i in range(len(w) - n + 1)]
        words = words_of(text)
        lengths = range(2, self.options["ngrams"] + 1)
        return words + [
            " ".join(words[i : i + n]) for n in lengths for i in range(len(words) - n + 1)
        ]

    def _tokens(self, texts: list[str]) -> tuple[Sparse, list[str]]:
        seen: dict[str, int] = {}
        parts = [scipy.sparse.csr_array((0, 2**31 - 1), dtype=np.float32)] * (not texts)
        for rows in chunks(len(texts), 2048):
            split = [*map(self._split, texts[rows])]
            lengths = np.array([*map(len, split)])
            starts, numbers = np.append(0, lengths.cumsum()), np.empty(lengths.sum(), np.int64)
            number_objects([*chain.from_iterable(split)], numbers, seen)
            heads = starts[:-1] + _HEAD * (lengths > 2 * _HEAD)
            weights = np.where(
                np.arange(len(numbers)) < heads.repeat(lengths), np.float32(3), np.float32(1)
            )
            arrays = weights, numbers.astype(np.int32), starts.astype(np.int32)
            parts.append(scipy.sparse.csr_array(arrays, (len(split), 2**31 - 1)))
            parts[-1].sum_duplicates()
        counts = scipy.sparse.vstack(parts, "csr") if parts[1:] else parts[0]
        counts.resize((len(texts), len(seen)))
        return counts, [*seen]

    def _in_terms(self, counts: Sparse, tokens: list[str]) -> Sparse:
        known = self._columns
        found = [[known[t] for t in (token, *_affixes(token)) if t in known] for token in tokens]
        starts = np.cumsum([0, *map(len, found)], dtype=np.int32)
        arrays = np.ones(starts[-1], np.float32), np.fromiter(chain(*found), np.int32), starts
        counts = counts @ scipy.sparse.csr_array(arrays, (len(tokens), len(known)))
        counts.sort_indices()  # or the tagger would need a copy
        return counts


def _affixes(word: str) -> tuple[str, ...]:
    if len(word) < 5 or " " in word:
        return ()
    return (f"{word[:5]}*", f"*{word[-6:]}", f"{word[:8]}*") if len(word) > 8 else (f"{word[:5]}*",)
