"""Spreading a large tally by score, so that no task has to hold a whole curve."""

from collections.abc import Callable

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from scoretally.rows.constants import constant_array
from scoretally.tally.cells import merge, segment_key, union

_SAMPLES_A_RANGE = 50


def choose_cuts(scores: DataFrame, cell_count: int, ranges: int) -> list[tuple[int, float]]:
    """The `bin` and `part` at which each range but the lowest begins, from a sample of the cells."""
    share = min(1.0, _SAMPLES_A_RANGE * ranges / cell_count)
    sample = sorted((bin_, part) for bin_, part in scores.select("bin", "part").sample(share, seed=0).collect())
    return sorted(set(sample[_SAMPLES_A_RANGE::_SAMPLES_A_RANGE]))


def by_range(scores: DataFrame, cuts: list[tuple[int, float]], sliced: Callable[[DataFrame], DataFrame]) -> DataFrame:
    """Add `range` to a tally's score cells. Cells of different ranges never overlap.

    Each curve that `sliced` gives also gets one extra row a range, with a `slicing` and no `grain`. It has the weights
    in the higher ranges, the positives' in `high` and the negatives' in `low`, and the whole curve's number of cells in
    `rows`. More columns would slow every cell.
    """
    cells, positive = _with_range(scores, cuts), (F.col("actual") == F.col("scored")).alias("positive")
    sizes = [F.col("weight"), F.lit(1).alias("rows")]
    totals = sliced(merge(cells.select(*segment_key(cells), "grain", "model", "scored", "range", positive, *sizes)))
    curve = [*segment_key(totals), "model", "scored"]
    sides = {"high": F.col("positive"), "low": ~F.col("positive")}
    totals = totals.groupBy(*curve, "range").agg(
        F.sum("rows").alias("rows"), *(F.sum(F.when(side, F.col("weight"))).alias(name) for name, side in sides.items())
    )
    higher = Window.partitionBy(*curve).orderBy(F.desc("range")).rowsBetween(Window.unboundedPreceding, -1)
    above = totals.withColumns({name: F.coalesce(F.sum(name).over(higher), F.lit(0.0)) for name in sides})
    return union([cells, above.withColumn("rows", F.sum("rows").over(Window.partitionBy(*curve)))])


def _with_range(cells: DataFrame, cuts: list[tuple[int, float]]) -> DataFrame:
    """Count the cuts at or below each cell, by a binary search that is unrolled so that Spark can compile it."""
    depth = len(cuts).bit_length()
    padded = cuts + [(2**31 - 1, 0.0)] * (2**depth - len(cuts))
    bins, parts = (
        constant_array([cut[0] for cut in padded], "int"),
        constant_array([cut[1] for cut in padded], "double"),
    )
    cells = cells.withColumn("range", F.lit(0))
    for stride in (2**power for power in reversed(range(depth))):
        probe = F.col("range") + (stride - 1)
        passed = (F.col("bin") > bins[probe]) | ((F.col("bin") == bins[probe]) & (F.col("part") >= parts[probe]))
        cells = cells.withColumn("range", F.col("range") + F.when(passed, stride).otherwise(0))
    return cells
