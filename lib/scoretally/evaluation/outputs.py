"""Everything that a run has computed, by position."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from scoretally.evaluation.reports import COMPUTED, rows_of
from scoretally.evaluation.workspace import Workspace
from scoretally.metrics.cells import Model
from scoretally.tally.cells import segment_key


@dataclass(frozen=True)
class Outputs:
    """`reports` and `others` are materialised. The tallies are derived on request from a tally that is."""

    reports: DataFrame
    models: Sequence[Model]
    tallies: Callable[[], DataFrame]
    #: Held because the tallies are read from it.
    workspace: Workspace
    #: Further rows, which do not come from one segment's cells alone.
    others: Mapping[str, DataFrame] = field(default_factory=dict)

    @property
    def filled(self) -> list[str]:
        """The tables that may have rows."""
        reads = {state for model in self.models for state in model.reads}
        needs = {"curves": "Ranking", "gains": "Sweep", "calibration": "Calibration", "confusion": "Counts"}
        computed = [name for name in COMPUTED if needs.get(name, "Population") in reads]
        return list(dict.fromkeys([*computed, *self.others, "tallies"]))

    def rows(self, table: str) -> DataFrame:
        """One table's rows."""
        key = [*segment_key(self.reports), "model"]
        if table in COMPUTED:
            own = self.reports.select(*key, rows_of(table))
            return own.unionByName(self.others[table], allowMissingColumns=True) if table in self.others else own
        if table == "tallies":
            return self.tallies()
        return self.others[table] if table in self.others else self.reports.select(key).limit(0)
