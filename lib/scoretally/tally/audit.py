"""What a scan found: how many rows it used, and how many failed each check."""

from collections import Counter
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoretally.metrics.cells import Kind
from scoretally.rows.canonical import Rows
from scoretally.rows.checks import PASSED, Totals


@dataclass(frozen=True)
class Audit:
    """The size of one tally, and the totals of each of its days."""

    cells: int
    most_cells_a_day: int
    days: list[Totals]


def audit(tally: DataFrame, rows: Rows) -> Audit:
    """Sum up the finest tally. Every model and grain sees the same rows, so the first ones' are counted.

    A row with no day counts against every day, as it would if each were run alone.
    """
    kind, scored = rows.models[0].counted_in
    skipped = F.col("kind") == int(Kind.SKIPPED)
    counted = (F.col("model") + F.col("grain") == 0) & (
        skipped | ((F.col("kind") == int(kind)) & (F.col("scored") == scored))
    )
    totals = tally.groupBy("day", F.when(skipped, F.col("actual")).otherwise(PASSED))
    found = totals.agg(F.count("*"), F.sum(F.when(counted, F.col("rows")).otherwise(0))).collect()
    sums = {(day, failed): total for day, failed, _, total in found}

    def of_day(day: int) -> Totals:
        failed = {check: sums.get((day, at), sums.get((rows.days, at))) for at, check in enumerate(rows.checks)}
        return Totals(
            sums.get((day, PASSED), 0), {check: total for check, total in failed.items() if total is not None}
        )

    sizes: Counter[int] = Counter()
    for day, _, cells, _ in found:
        sizes[day] += cells
    return Audit(sizes.total(), max(sizes.values(), default=0), [of_day(day) for day in range(rows.days)])
