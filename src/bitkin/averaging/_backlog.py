"""The rows that `partial_fit` has taken in, and that no estimate rests on yet."""

from dataclasses import dataclass
from typing import Any

from ._shrinkage import Shrinkage
from ._summary import Summary


@dataclass
class Backlog:
    """Summaries are joined only when the later ones have more groups than the first, so all the
    joining takes time in proportion to the rows."""

    given: tuple[Any, ...]  # the estimator's parameters
    settings: tuple[Shrinkage, str]  # and the same, checked
    parts: list[Summary]
    n_later: int = 0

    def add(self, summary: Summary) -> None:
        """After an error, nothing has been added."""
        if not self.parts and not len(summary.names):
            raise ValueError("There are no rows, or every sample_weight is zero.")
        shrinkage, first = self.settings[0], (self.parts or [summary])[0]
        first.check_like(summary)
        shrinkage.check_labels(summary.names)
        n_most = len(first.names) + self.n_later + len(summary.names)
        # Only joining them can tell whether there are more groups than a matrix has rows.
        if n_most > 2 * len(first.names) or 0 < shrinkage.n_groups < n_most:
            total = Summary.joined([*self.parts, summary])
            if len(total.names) > shrinkage.n_groups:
                shrinkage.check_size(len(total.names))
            self.parts, self.n_later = [total], 0
        else:
            self.parts.append(summary)
            self.n_later += len(summary.names)

    def total(self) -> Summary:
        return Summary.joined(self.parts)
