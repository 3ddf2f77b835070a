"""What a `VectorIndex` saves: its live rows, numbered from 0, and all that it has made of them."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from .._kernels.arrays import Array, Bytes, Floats, Longs, Unsigned, Words
from .._util.threads import chunks
from .._util.validation import check_choice, check_int
from ..io.format import Dense, Field, State, Streamed
from ..storage import EXTENT_ROWS, Index, PagedRows, bitmap, ranks_of
from . import _writes as writes
from ._anchors import Encoder
from ._calibrator import Calibration
from ._centroids import Centroids
from ._codecs import METRICS
from ._maintenance import Upkeep
from ._postings import InvertedLists, list_bytes
from ._precision import Precision
from ._snapshot import VectorSnapshot, check_recall
from ._state import Settings
from ._stored import StoredVectors
from ._tuning import MIN_LISTED, RULE_VERSION

STORES = "auto", "int8", "float16", "float32"


class SavedVectors(Index[VectorSnapshot]):
    _snapshot_type = VectorSnapshot

    _metric: Annotated[str, Field("metric")]
    _recall: Annotated[float, Field("recall")]
    _store: Annotated[str | None, Field("store")]
    _seed: Annotated[int, Field("seed")]
    _encoder: Annotated[Encoder, Field("encoder")]
    _precision: Annotated[Precision, Field("precision")]
    _examples: Annotated[
        Floats | None, Field("examples", Dense(np.float32, "examples", "dim"), None)
    ]
    # The exact copies, and a bit for each row that has one.
    _fine: Annotated[Any, Field("fine", Dense(np.uint64, "fine rows", "fine words"))]
    _has_fine: Annotated[Words, Field("has_fine", Dense(np.uint64, "fine pages"))]
    # The lists, if there are any: all their postings, end to end, and each one's two counts.
    _centroids: Annotated[Centroids, Field("centroids", optional=True)]
    _postings: Annotated[Any, Field("postings", Dense(np.uint64, "posting words"), optional=True)]
    _counts: Annotated[Unsigned, Field("counts", Dense(np.uint32, "lists", 2), optional=True)]
    _n_assignments: Annotated[int, Field("n_assignments", optional=True)]
    _upkeep: Annotated[Upkeep, Field("upkeep", optional=True)]
    _calibration: Annotated[Calibration, Field("calibration", optional=True)]
    _rule_version: Annotated[int, Field("rule_version", optional=True)]
    # In place of all those, a file may give each row's lists, from which they are then built.
    _assignments: Annotated[
        Array, Field("assignments", Dense(np.uint16, "rows", "spills"), optional=True)
    ]

    # A file may still hold some removed rows. This has a bit for each.
    _removed: Annotated[Bytes, Field("removed", Dense(np.uint8, "removed bytes"), optional=True)]

    def _contents(self) -> State:
        state = self._snapshot
        stored, live = state.stored, state.live_rows()
        has_fine = np.flatnonzero(stored.fine.holds(live)) if stored.fine.extents else live[:0]
        contents = self._saved_ids(state.renumbered(live) if state.n_removed else state)
        contents |= {f"_{name}": value for name, value in state.settings._asdict().items()}
        contents |= {
            "_data": _streamed(stored.rows, live),
            "_fine": _streamed(stored.fine, live[has_fine]),
            "_has_fine": bitmap(has_fine, has_fine[-1])
            if len(has_fine)
            else np.empty(0, np.uint64),
            "_encoder": state.encoder,
            "_precision": state.precision,
            "_examples": state.examples,
        }
        if not (lists := state.lists):
            return contents
        ranks = ranks_of(bitmap(live, state.size)) if state.n_removed else None
        n_words = int(list_bytes(lists.directory["count"], lists.width).sum()) // 8

        def postings() -> Any:
            return (lists.packed(part, ranks).view(np.uint64) for part in chunks(len(lists), 256))

        return contents | {
            "_centroids": lists.centroids,
            "_postings": Streamed(np.dtype(np.uint64), (n_words,), postings),
            "_counts": np.column_stack([lists.directory["count"], lists.directory["n_primary"]]),
            "_n_assignments": lists.n_assignments,
            "_upkeep": state.upkeep,
            "_calibration": state.calibration,
            "_rule_version": RULE_VERSION,
        }

    def _adopt(self, contents: State) -> None:
        encoder, rows, fine = contents["_encoder"], contents["_data"], contents["_fine"]
        codec, examples, has_fine = encoder.codec, contents["_examples"], contents["_has_fine"]
        fits = rows.shape[1] == codec.n_words and fine.shape[1] == codec.fine.n_words
        fits &= np.bitwise_count(has_fine).sum() == len(fine) and not (
            len(fine) and codec.kind != "int8"
        )
        if not fits or (examples is not None and examples.shape[1] != encoder.dim):
            raise ValueError("The stored rows do not fit their codec.")
        settings = Settings(
            check_choice(contents["_metric"], "metric", METRICS),
            check_recall(contents["_recall"]),
            contents["_store"] and check_choice(contents["_store"], "store", STORES),
            check_int(contents["_seed"], "seed", 0),
        )
        stored = StoredVectors.of(
            codec, np.ascontiguousarray(rows), PagedRows.of(np.ascontiguousarray(fine), has_fine)
        )
        parts = {"encoder": encoder, "precision": contents["_precision"], "examples": examples}
        state = self._snapshot_of(contents, settings=settings, stored=stored, **parts)
        if "_removed" in contents:
            removed = np.flatnonzero(np.unpackbits(contents["_removed"], bitorder="little"))
            if (removed >= state.size).any():
                raise ValueError("A row that is marked as removed is past the last row.")
            state = writes.forgetting(state.with_tombstones(removed), removed, state.work(None))
        Index.__init__(self, _with_lists(state, contents))


def _streamed(rows: PagedRows, numbers: Longs) -> Streamed:
    def pieces() -> Any:
        return (rows.take(numbers[part]) for part in chunks(len(numbers), EXTENT_ROWS // 4))

    return Streamed(np.dtype(np.uint64), (len(numbers), rows.n_words), pieces)


def _with_lists(state: VectorSnapshot, contents: State) -> VectorSnapshot:
    """Whatever the file lacks, or has by another rule, is made again."""
    if "_centroids" in contents:
        counts, postings = contents["_counts"], contents["_postings"].view(np.uint8)
        lists = InvertedLists.empty(
            contents["_centroids"], check_int(contents["_n_assignments"], "n_assignments", 1, 3)
        )
        lists.directory["count"], lists.directory["n_primary"] = counts.T
        if (
            (counts[:, 1] > counts[:, 0]).any()
            or not counts.all()
            or counts[:, 1].sum() != len(state)
        ):
            raise ValueError("The lists do not fit the rows.")
        state = replace(state, lists=lists.in_memory(postings), upkeep=contents["_upkeep"])
        if contents.get("_rule_version") == RULE_VERSION:
            return replace(state, calibration=contents["_calibration"])
        state = writes.uncalibrated(state)
    elif len(state) >= MIN_LISTED:
        given = contents["_assignments"][state.live_rows()] if "_assignments" in contents else None
        state = writes.rebuilt(state, state.work(None), given)
    return writes.finished(state, state.size, writes.NO_ROWS, state.work(None))
