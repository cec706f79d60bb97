"""Orders that retrieve only the labels that they list. In any other order, unlisted labels tie for the last ranks."""

from dataclasses import dataclass, field, replace
from typing import Self

from evalcli._utils.arrays import RowSelector
from evalcli.core.predictions import OrderPrediction
from evalcli.core.ragged import RaggedArray


@dataclass(frozen=True, eq=False)
class RankedListPrediction(OrderPrediction):
    """The output of a retrieval system, best first. An unlisted label is not retrieved at any rank."""


@dataclass(frozen=True, eq=False)
class FilteredListPrediction(RankedListPrediction):
    """Shared lists without ties. Row i skips the labels `excluded.get_row(i)`.

    The memory is that of the lists plus that of `excluded`, rather than n × the length of a list.
    """

    excluded: RaggedArray = field(kw_only=True)

    def take(self, rows: RowSelector) -> Self:
        """Return the prediction for a subset of the rows."""
        return replace(super().take(rows), excluded=self.excluded[rows])
