"""Labels' names as evidence: how much of a name is in a text, where, and how often rightly."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Annotated, Self

import numpy as np

from ..._kernels.arrays import Array, Bytes, Floats, Longs, Parts, Places, Sparse
from ..._kernels.tagging.stems import find_stems
from ..._linalg.products import as_parts
from ..._util.locks import cached_property
from ..._util.threads import chunks, run_tasks
from ...io.format import Csr, Dense, Field, Saved
from ._proposals import N_PROPOSED, Features, Proposal
from ._sparse import SparseRows, csr_of, zeros
from ._svms import has_labels

_N_MATCHED = 128  # names for each text
_HEAD = 100  # bytes, which usually hold the title
_MATCHED_SHARE = 0.7  # of a name's weight, from which it counts as being in the text
_SHIFT = 12  # of a 32-bit hash, to leave a bucket's number


def _joined(texts: list[str]) -> tuple[Bytes, Longs]:
    encoded = [f" {text} ".encode(errors="replace") for text in texts]
    return np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)])


@dataclass(frozen=True, eq=False)
class Stems(Saved, name="Stems"):
    """The distinct words of the names. A stem is a word's first three quarters, or at least four
    bytes. A shorter word must stand alone."""

    words: Annotated[Array, Field("words", Dense(np.object_, "name words"))]

    @cached_property
    def _table(self) -> tuple[Bytes, Longs, Longs]:
        text, ends = _joined(self.words.tolist())
        is_short = np.diff(ends) < 6
        starts, lengths = ends[:-1] + ~is_short, np.diff(ends) - 2 * ~is_short
        stems = np.where(is_short, lengths, np.maximum(4, -(-3 * lengths // 4)))
        usable = np.flatnonzero(stems >= 4)
        keys = text[(starts + stems)[usable, None] - np.arange(4, 0, -1)].view(np.uint32).ravel()
        buckets = keys * np.uint32(0x9E3779B1) >> _SHIFT
        entries = np.column_stack([usable, starts[usable], stems[usable], lengths[usable], keys])
        edges = np.append(0, np.bincount(buckets, minlength=2 ** (32 - _SHIFT)).cumsum())
        return text, entries[np.argsort(buckets, kind="stable")], edges

    def are_in(self, texts: list[str]) -> Array:
        """Whether each text has any of the words."""
        parts = (np.diff(self.found_in(texts[rows])[0][0]) for rows in chunks(len(texts), 4096))
        return np.concatenate([[], *parts]) > 0

    def found_in(self, texts: list[str]) -> tuple[Parts, Floats, Floats]:
        """How well each word matched in each text, its first place, and how often it came."""
        text, ends = _joined(texts)
        room = min(8 * len(text), len(texts) * len(self.words)) + 1
        starts, found, facts = (
            np.zeros(len(ends), np.int64),
            np.empty(room, "i4"),
            np.empty((room, 3), "f4"),
        )
        find_stems(
            text, ends, *self._table, _SHIFT, zeros(len(self.words), np.int32), starts, found, facts
        )
        scores, places, counts = np.ascontiguousarray(facts[: starts[-1]].T)
        return (starts, found[: starts[-1]], scores), places, counts


def _spellings(name: str, known: set[str]) -> Iterator[list[str]]:
    """A name's words, and the same with each compound of two known words taken apart."""

    def parts(word: str) -> list[str]:
        for cut in range(4, min(len(word), 40) - 3):
            for first in word[:cut], word[: cut - 1]:  # a letter may join them
                if len(first) > 3 and first in known and word[cut:] in known:
                    return [first, word[cut:]]
        return [word]

    yield (words := name.split())
    if (apart := [part for word in words for part in parts(word)]) != words:
        yield apart


@dataclass(frozen=True, eq=False)
class Names(Saved, name="Names"):
    """A row for each spelling of each name or synonym."""

    stems: Annotated[Stems, Field("stems")]
    # Each word's share of the name, by its rarity in texts.
    shares: Annotated[Sparse, Field("shares", Csr(np.float32, "spellings", "name words"))]
    owners: Annotated[Sparse, Field("owners", Csr(np.float32, "spellings", "labels"))]
    # The rarity of the name, its number of words, and whether it was taken apart.
    properties: Annotated[Floats, Field("traits", Dense(np.float32, "spellings", 3))]
    # The training texts that held a label's name, and those of them that had the label; and then
    # the same for their heads.
    match_counts: Annotated[Floats, Field("record", Dense(np.float32, "labels", 4))]

    @classmethod
    def of(cls, names: list[tuple[int, str]], texts: list[str], match_counts: Floats) -> Self:
        """From pairs of a label and a name, and a sample of texts."""
        known = {word for _, name in names for word in name.split()}
        numbers = {word: number for number, word in enumerate(sorted(known))}
        spelt = [
            (label, sorted(set(words)), apart)
            for label, name in names
            for apart, words in enumerate(_spellings(name, known))
        ]
        labels, words, apart = zip(*spelt, strict=True)
        stems, counts = Stems(np.array([*numbers], object)), np.zeros(len(numbers))
        for rows in chunks(len(texts), 512):
            _, columns, scores = stems.found_in(texts[rows])[0]
            counts += np.bincount(columns, scores**3, len(counts))
        rarities = np.log((len(texts) + 2) / (counts + 1)) * [len(w.encode()) > 1 for w in numbers]
        columns, lengths = (
            np.array([numbers[w] for each in words for w in each]),
            np.array([*map(len, words)]),
        )
        shares = csr_of(rarities[columns].astype(np.float32), columns, lengths, len(numbers))
        totals = shares.sum(axis=1)
        shares.data /= np.maximum(totals, 1e-6).repeat(lengths)
        ones = np.ones(len(labels), np.float32)
        owners = csr_of(ones, np.array(labels), np.ones(len(labels), int), len(match_counts))
        properties = np.column_stack([np.log1p(totals), np.log1p(lengths), 1 + np.array(apart)])
        return cls(stems, shares, owners, properties.astype(np.float32), match_counts)

    @cached_property
    def _sparse(self) -> tuple[SparseRows, SparseRows, SparseRows]:
        return SparseRows.by_column(self.shares), SparseRows(self.shares), SparseRows(self.owners)

    def _matches(self, texts: list[str]) -> tuple[Places, list[Floats]]:
        """Each text's best spellings, and their shares in it, in its head, early and often."""
        (starts, words, scores), places, counts = self.stems.found_in(texts)
        spellings = self._sparse[0].top((starts, words, scores), _N_MATCHED, 6000)[1]
        views = scores, scores * (places < _HEAD), scores / (1 + places / 200), np.log1p(counts)
        return spellings, [
            self._sparse[1].products((starts, words, each.astype("f4")), spellings)
            for each in views
        ]

    def counted_in(self, texts: list[str], Y: Sparse, n_threads: int) -> Floats:
        """What these training texts add to `match_counts`."""
        parts = [np.empty(0, np.int64)]

        def note(rows: slice) -> None:
            spellings, (whole, head, *_) = self._matches(texts[rows])
            labels = self.owners.indices[spellings].astype(np.int64)
            right = has_labels(Y[rows], labels) > 0
            cells = np.arange(len(labels))[:, None] * len(self.match_counts) + labels
            for place, seen in enumerate([whole, whole * right, head, head * right]):
                parts.append(
                    np.unique(cells[seen >= _MATCHED_SHARE]) % len(self.match_counts) * 4 + place
                )

        run_tasks(note, [*chunks(len(texts), 512)], n_threads)
        counts = np.bincount(np.concatenate(parts), minlength=self.match_counts.size)
        return counts.reshape(-1, 4).astype(np.float32)

    def only_of(self, is_kept: Array) -> Self:
        """As if the other labels had no names."""
        factors = is_kept[self.owners.indices].repeat(np.diff(self.shares.indptr))
        (shares := self.shares.copy()).data *= factors
        shares.eliminate_zeros()
        return replace(self, shares=shares)

    def with_counts(self, more: Floats) -> Self:
        return replace(self, match_counts=np.maximum(self.match_counts + more, 0))

    @cached_property
    def precision(self) -> float:
        """How often a name in a text's head is right."""
        return float((self.match_counts[:, 3].sum() + 2) / (self.match_counts[:, 2].sum() + 3))

    def propose(self, texts: list[str]) -> Proposal:
        spellings, (share, head, early, log_count) = self._matches(texts)
        matches, hits, _, _ = self.match_counts[self.owners.indices[spellings]].transpose(2, 0, 1)
        rarity, log_length, is_split = self.properties[spellings].transpose(2, 0, 1)
        prior = share**5 * (hits + 0.3) / (matches + 3) * (1 + 3 * head) * log_count
        owners = self._sparse[2]

        def features(candidates: Places) -> Features:
            of_spellings = {
                "score": share**4,
                "share": share,
                "head_share": head,
                "early_share": early,
                "log_count": log_count,
                "root_prior": np.sqrt(prior),
                "rarity": share**4 * rarity,
                "log_length": share**4 * log_length,
                "is_split": share**4 * is_split,
            }
            best = {  # each label takes the largest of its spellings' values
                name: owners.tally(as_parts(values, spellings), candidates)[..., 1]
                for name, values in of_spellings.items()
            }
            matches, hits, head_matches, head_hits = self.match_counts[candidates].transpose(
                2, 0, 1
            )
            log_precision = np.log((hits + 0.1) / (matches + 2))
            return best | {
                "head_score": best["head_share"] ** 4,
                "log_precision": log_precision,
                "log_head_precision": np.log((head_hits + 0.3) / (head_matches + 2)),
                "log_matches": np.log1p(matches),
                "log_hits": np.log1p(hits),
                "score_by_precision": best["score"] * log_precision,
            }

        return Proposal(owners.top(as_parts(prior, spellings), N_PROPOSED)[1], features)


def shares_in(text: str, names: list[str]) -> Floats:
    """How much of each plain name is in a plain text, from 0 to 1."""
    shares = np.zeros(len(names) + 1, np.float32)
    if names:
        own = Names.of([*enumerate(names)], [], np.zeros((len(names), 4), np.float32))
        spellings, (found, *_) = own._matches([text])
        np.maximum.at(shares, np.append(own.owners.indices, -1)[spellings[0]], found[0])
    return shares[:-1]
