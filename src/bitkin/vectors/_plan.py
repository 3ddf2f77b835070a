"""All that an index has made of its rows, and when each part is made again."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from .._kernels.arrays import Floats
from .._util.locks import cached_property
from ..io.format import Dense, Field, Saved
from ..storage import Selection, Snapshot
from ._calibration import Efforts, Probes
from ._encoder import Encoder
from ._finder import Finder, Setting
from ._lists import Lists
from ._work import Work

MAX_ROWS = 2**32 - 1  # the lists hold a row's number in 32 bits
MIN_LISTED = 4096  # fewer rows are all ranked, in tens of microseconds
MAX_UNLISTED = 256  # so are the latest rows, until there are this many
MIN_MEASURED = 64

Prepared = tuple[Finder, Setting, Any]  # with any shortcut


@dataclass(frozen=True, eq=False)
class Plan(Saved, name="VectorPlan"):
    """It is never changed, so searches of its snapshot go on while the next is made."""

    encoder: Annotated[Encoder, Field("encoder")]
    lists: Annotated[Lists | None, Field("lists")] = None
    efforts: Annotated[Efforts | None, Field("efforts")] = None
    # The snapshot's rows, plus those removed, when the efforts were measured.
    measured_at: Annotated[int, Field("measured_at")] = 0
    # The queries given to `calibrate`.
    examples: Annotated[Floats | None, Field("examples", Dense(np.float32, "n", "dim"), None)] = (
        None
    )

    def check_fit(self, snapshot: Snapshot) -> None:
        """For a plan and a snapshot from a file."""
        encoder, lists = self.encoder, self.lists
        fits = snapshot.data.shape[1] == encoder.n_words
        fits &= self.examples is None or self.examples.shape[1] == encoder.dim
        if lists:
            fits &= (
                lists.n_rows <= snapshot.size
                and len(lists.centroids.centre) == encoder.codecs[0].width
            )
        if not fits:
            raise ValueError("The lists or the stored codecs do not fit the rows.")

    def finder(self, snapshot: Snapshot, selection: Selection) -> Finder:
        return Finder(self.encoder, self.lists, snapshot.data, selection)

    def prepared(self, snapshot: Snapshot, selection: Selection, k: int, recall: float) -> Prepared:
        if not (finder := selection.notes.get(Finder)):
            finder = selection.notes[Finder] = self.finder(snapshot, selection)
        setting = self._setting(finder, k, recall, len(snapshot))
        return finder, setting, finder.shortcut(k, setting)

    @cached_property
    def _lowest_ceiling(self) -> float:
        return 1 - float(self.efforts.lost.max()) if self.efforts else 1

    def warning(self, k: int, recall: float) -> str:
        least = recall - 0.0075  # with the lists' own misses, that nears a whole point
        if self._lowest_ceiling >= least or not self.efforts:
            return ""
        if (ceiling := self.efforts.ceiling(k)) >= least:
            return ""
        kind = (codec := self.encoder.codecs[-1]).kind
        # float16 is no finer where the data lies far from zero.
        is_enough = kind == "int8" and len(codec.anchors) == 1 and ceiling > 0.9
        return (
            f"On this data, store={kind!r} allows a recall of only about {ceiling:.3f} at k={k}, "
            f"not {recall}. Build the index with store={'float16' if is_enough else 'float32'!r}."
        )

    def _setting(self, finder: Finder, k: int, recall: float, n_rows: int) -> Setting:
        """How hard to search an index of so many rows."""
        if not self.efforts:
            return Setting()
        growth = max(1, len(finder.words) / max(1, self.measured_at))
        share = finder.selection.n_rows / max(1, n_rows)
        return self.efforts.setting(finder, k, recall, share, growth)

    def renumbered(self) -> Self:
        """For a snapshot that has dropped its removed rows."""
        return replace(self, lists=None, efforts=None, measured_at=0)

    def caught_up(self, snapshot: Snapshot, work: Work) -> Self:
        """For a snapshot that has gained rows, or marked some as removed."""
        codec, words = self.encoder.codecs[0], self.encoder.first_part(snapshot.data)
        lists, plan = self.lists, self
        if snapshot.size >= (1.5 * lists.runs[0].n_rows if lists else MIN_LISTED):
            return replace(self, lists=Lists.of(codec, words, work)).measured(snapshot, work)
        if lists and snapshot.size - lists.n_rows >= MAX_UNLISTED:
            plan = replace(self, lists=lists.extended(codec, words, work))
        n_changed = snapshot.size + snapshot.n_removed - self.measured_at
        if 4 * n_changed >= len(snapshot) >= MIN_MEASURED:
            return plan.measured(snapshot, work)
        return plan

    def measured(self, snapshot: Snapshot, work: Work) -> Self:
        finder = self.finder(snapshot, snapshot.selection)
        efforts = Efforts.measure(finder, Probes.of(finder, self.examples, work.rng), work)
        return replace(self, efforts=efforts, measured_at=snapshot.size + snapshot.n_removed)
