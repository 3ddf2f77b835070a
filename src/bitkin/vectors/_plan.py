"""All that an index has made of its rows, and when each part is made again."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np

from .._kernels.arrays import Floats
from ..io.format import Dense, Field, Saved
from ..storage import Selection, Store
from ._calibration import Efforts, Probes
from ._encoder import Encoder
from ._finder import Finder, Setting
from ._lists import Lists
from ._work import Work

MAX_ROWS = 2**32 - 1  # the lists hold a row's number in 32 bits
MIN_LISTED = 4096  # fewer rows are all ranked, in tens of microseconds
MAX_UNLISTED = 256  # so are the latest rows, until there are this many
MIN_MEASURED = 64

Prepared = tuple[Finder, Setting, str, Any]  # with any warning to give, and any shortcut


@dataclass(frozen=True, eq=False)
class Plan(Saved, name="VectorPlan"):
    """It belongs to one store, and is never changed, so searches go on while the next is made."""

    encoder: Annotated[Encoder, Field("encoder")]
    lists: Annotated[Lists | None, Field("lists")] = None
    efforts: Annotated[Efforts | None, Field("efforts")] = None
    # The store's rows, plus those removed, when the efforts were measured.
    measured_at: Annotated[int, Field("measured_at")] = 0
    # The queries given to `calibrate`.
    examples: Annotated[Floats | None, Field("examples", Dense(np.float32, "n", "dim"), None)] = (
        None
    )

    def check_fit(self, store: Store) -> None:
        """For a plan and a store from a file."""
        encoder, lists = self.encoder, self.lists
        fits = store.data.shape[1] == encoder.n_words
        fits &= self.examples is None or self.examples.shape[1] == encoder.dim
        if lists:
            fits &= (
                lists.n_rows <= store.size and len(lists.centres.middle) == encoder.forms[0].width
            )
        if not fits:
            raise ValueError("The lists or the stored forms do not fit the rows.")

    def finder(self, store: Store, selection: Selection) -> Finder:
        return Finder(self.encoder, self.lists, store.data, selection)

    def prepared(self, store: Store, selection: Selection, k: int, recall: float) -> Prepared:
        if not (finder := selection.notes.get(Finder)):
            finder = selection.notes[Finder] = self.finder(store, selection)
        setting, warning = self._setting(finder, k, recall, len(store))
        return finder, setting, warning, finder.shortcut(k, setting)

    def _setting(self, finder: Finder, k: int, recall: float, n_rows: int) -> tuple[Setting, str]:
        """How hard to search an index of so many rows, and any warning to give."""
        if not self.efforts:
            return Setting(), ""
        warning, ceiling = "", self.efforts.ceiling(k)
        if ceiling < recall - 0.0075:  # with the lists' own misses, that nears a whole point
            kind = (form := self.encoder.forms[-1]).kind
            # float16 is no finer where the data lies far from zero.
            wider = (
                "float16"
                if kind == "int8" and len(form.anchors) == 1 and ceiling > 0.9
                else "float32"
            )
            warning = (
                f"On this data, store={kind!r} allows a recall of only about {ceiling:.3f} at "
                f"k={k}, not {recall}. Build the index with store={wider!r}."
            )
        growth = max(1, len(finder.words) / max(1, self.measured_at))
        share = finder.selection.n_rows / max(1, n_rows)
        return self.efforts.setting(finder, k, recall, share, growth), warning

    def renumbered(self) -> Self:
        """For a store that has dropped its removed rows."""
        return replace(self, lists=None, efforts=None, measured_at=0)

    def caught_up(self, store: Store, work: Work) -> Self:
        """For a store that has gained rows, or marked some as removed."""
        form, words = self.encoder.forms[0], self.encoder.first_part(store.data)
        lists, plan = self.lists, self
        if store.size >= (1.5 * lists.runs[0].n_rows if lists else MIN_LISTED):
            return replace(self, lists=Lists.of(form, words, work)).measured(store, work)
        if lists and store.size - lists.n_rows >= MAX_UNLISTED:
            plan = replace(self, lists=lists.extended(form, words, work))
        n_changed = store.size + store.n_removed - self.measured_at
        if 4 * n_changed >= len(store) >= MIN_MEASURED:
            return plan.measured(store, work)
        return plan

    def measured(self, store: Store, work: Work) -> Self:
        finder = self.finder(store, store.selection)
        efforts = Efforts.measure(finder, Probes.of(finder, self.examples, work.rng), work)
        return replace(self, efforts=efforts, measured_at=store.size + store.n_removed)
