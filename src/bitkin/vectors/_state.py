"""All that one state of a `VectorIndex` holds."""

from dataclasses import dataclass
from typing import NamedTuple

from .._kernels.arrays import Floats
from .._kernels.vectors.search import Searcher
from .._util.locks import cached_property
from ..storage import Snapshot
from ._anchors import Encoder
from ._calibrator import Calibration
from ._maintenance import Upkeep
from ._postings import InvertedLists
from ._precision import Precision
from ._stored import StoredVectors


class Settings(NamedTuple):
    """What the user chose."""

    metric: str
    recall: float
    store: str | None
    seed: int


@dataclass(frozen=True, eq=False, kw_only=True)
class VectorState(Snapshot):
    settings: Settings
    encoder: Encoder
    stored: StoredVectors
    precision: Precision
    examples: Floats | None = None  # the queries given to `calibrate`
    # These three are None while there are few rows.
    lists: InvertedLists | None = None
    upkeep: Upkeep | None = None
    calibration: Calibration | None = None

    @cached_property
    def searcher(self) -> Searcher:
        searcher = Searcher(self.stored.reader, len(self))
        if (lists := self.lists) and self.calibration:
            centroids = lists.centroids.searched_by(self.stored.codec.metric)
            size = lists.n_assignments * len(self) / len(lists)
            searcher.use_lists(
                centroids, lists.directory, lists.owners, size, self.calibration.spread
            )
            self.calibration.install(searcher)
        return searcher

    @cached_property
    def worst_loss(self) -> float:
        return float(self.precision.losses.max())
