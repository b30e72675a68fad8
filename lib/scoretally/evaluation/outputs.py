"""Everything that a run has computed, by position."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from scoretally.evaluation.reports import COMPUTED, rows_of
from scoretally.tally.cells import segment_key


@dataclass(frozen=True)
class Outputs:
    """`reports` and `others` are materialised. The tallies are derived on request from a tally that is."""

    reports: DataFrame
    tallies: Callable[[], DataFrame]
    #: The tables that are made from the reports. One that is not here is empty.
    others: Mapping[str, DataFrame] = field(default_factory=dict)

    @property
    def filled(self) -> list[str]:
        """The tables that may have rows."""
        return [*COMPUTED, *self.others, "tallies"]

    def rows(self, table: str) -> DataFrame:
        """One table's rows."""
        key = [*segment_key(self.reports), "model"]
        if table in COMPUTED:
            return self.reports.select(*key, rows_of(table))
        if table == "tallies":
            return self.tallies()
        return self.others[table] if table in self.others else self.reports.select(key).limit(0)
