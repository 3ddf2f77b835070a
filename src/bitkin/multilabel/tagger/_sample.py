"""The training rows from which the reranker can learn again, and what is kept of their texts."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Annotated, Self

import numpy as np

from ..._kernels.arrays import Array, Longs, Places
from ..._util.estimators import sample_rows
from ..._util.labels import joined_classes
from ...io.format import Dense, Field, Saved

MAX_SAMPLE = 16_000
_ZONES = 0, 100, 300, 900, 3000  # in characters. The first is what `Names` takes for the title
_MANY_TEXTS = 2000  # from which a word that only one has is left out, as the vocabulary leaves it


@dataclass(frozen=True, eq=False)
class WordBags(Saved, name="WordBags"):
    """The words in four zones of each text, without their order. Names are matched in them much as
    in the texts themselves."""

    words: Annotated[Array, Field("words", Dense(np.object_, "bag words"))]
    members: Annotated[Array, Field("members", Dense(np.int32, "bag members"))]
    sizes: Annotated[Array, Field("sizes", Dense(np.int32, "sample", len(_ZONES) - 1))]

    @classmethod
    def of(
        cls, texts: list[str], n_given: int, are_named: Callable[[list[str]], Array] | None = None
    ) -> Self:
        """Of plain texts, a sample of so many. A rare word stays if it matches a label's name."""
        zones = [zone for text in texts for zone in _zones_of(text)]
        words = sorted(counts := Counter(chain.from_iterable(zones)))
        if n_given >= _MANY_TEXTS:
            by_text = (set().union(*zones[i : i + 4]) for i in range(0, len(zones), 4))
            counts = Counter(chain.from_iterable(by_text))
            named = are_named(words) if are_named else np.zeros(len(words), bool)
            words = [
                w for w, is_named in zip(words, named, strict=True) if is_named or counts[w] > 1
            ]
        numbers = {word: number for number, word in enumerate(words)}
        bags = [sorted(numbers[word] for word in zone if word in numbers) for zone in zones]
        sizes = np.array([*map(len, bags)], np.int32).reshape(-1, len(_ZONES) - 1)
        return cls(np.array(words, object), np.fromiter(chain(*bags), np.int32), sizes)

    def _check_values(self) -> None:
        fits = (self.sizes >= 0).all() and self.sizes.sum() == len(self.members)
        if not fits or ((self.members < 0) | (self.members >= len(self.words))).any():
            raise ValueError("The bags do not fit their words.")

    def texts(self) -> list[str]:
        """Stand-ins, with each zone's words in its place."""
        words, ends = self.words[self.members].tolist(), np.cumsum(self.sizes).tolist()
        zones = [" ".join(words[a:b]) for a, b in pairwise([0, *ends])]
        widths = np.diff(_ZONES).tolist()
        return [
            " ".join(map(str.ljust, zones[i : i + 4], widths)).rstrip()
            for i in range(0, len(zones), 4)
        ]

    def joined(self, stays: Array, other: "WordBags") -> "WordBags":
        """The texts that stay, and then the other's. A word that none of them has is dropped."""
        if stays.all() and not len(other.sizes):
            return self
        kept = self.members[stays.repeat(self.sizes.sum(axis=1))]
        is_used = np.bincount(kept, minlength=len(self.words)) > 0
        words, (staying, theirs) = joined_classes(self.words[is_used], other.words)
        (ours := np.zeros(len(self.words), np.int32))[is_used] = staying
        members = np.append(ours.take(kept), theirs[other.members].astype(np.int32))
        return WordBags(words.astype(object), members, np.vstack([self.sizes[stays], other.sizes]))


def _zones_of(text: str) -> list[list[str]]:
    """A word is in the zone where it starts."""
    cuts = [0, *((text + " ").find(" ", min(end - 1, len(text))) for end in _ZONES[1:])]
    return [text[start:stop].split() for start, stop in pairwise(cuts)]


@dataclass(frozen=True, eq=False)
class RerankerSample(Saved, name="Sample"):
    """Random training rows, and how far the model has come since it last learned from them."""

    rows: Annotated[Places, Field("rows", Dense(np.int64, "sample"))]
    bags: Annotated[WordBags | None, Field("bags")]  # None where there are no texts
    n_at_last_fit: Annotated[int, Field("n_taught")]  # how many training rows there were then
    n_forgotten: Annotated[int, Field("n_forgotten", optional=True)] = 0  # since then
    n_patched: Annotated[int, Field("n_patched", optional=True)] = 0  # since the last refresh

    def drawn(
        self, kept: Longs, filled: Longs, n_new: int, rng: np.random.Generator
    ) -> tuple[Array, Longs]:
        """Which of its rows stay, where these training rows do; and which of the new rows that have
        features join them."""
        share = min(1, MAX_SAMPLE / (len(kept) + n_new))
        stays = np.isin(self.rows, kept, kind="table")
        chosen = filled[rng.random(len(filled)) < share] if share < 1 else filled
        chosen = chosen[sample_rows(len(chosen), MAX_SAMPLE, rng)]
        if (excess := stays.sum() + len(chosen) - MAX_SAMPLE) > 0:
            stays[rng.choice(np.flatnonzero(stays), excess, replace=False)] = False
        return stays, chosen

    def joined(self, kept: Longs, stays: Array, chosen: Longs, bags: WordBags | None) -> Self:
        rows = np.append(kept.searchsorted(self.rows[stays]), len(kept) + chosen)
        return replace(self, rows=rows, bags=self.bags and bags and self.bags.joined(stays, bags))


NO_SAMPLE = RerankerSample(np.empty(0, np.int64), WordBags.of([], 0), 0)
