"""Keeping a tally's size from growing with the rows."""

import math
from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoretally.metrics.cells import Kind
from scoretally.tally.cells import merge
from scoretally.tally.grid import DISTINCT, Splits, part_of, step_for

#: Up to this many cells, a tally keeps its distinct scores, and so stays exact.
MOST_EXACT_CELLS = 400_000
_PIECES = 2048


def coarsened(cells: DataFrame, cell_count: int, keep: Callable[[DataFrame], DataFrame]) -> DataFrame:
    """Where cells are many, merge those of distinct scores into pieces of bins. A bin's pieces go by its share."""
    if cell_count <= MOST_EXACT_CELLS:
        return cells
    distinct = (F.col("kind") == int(Kind.SCORE)) & (F.col("step") == DISTINCT)
    bins = cells.where(distinct & F.col("low").isNotNull()).groupBy("model", "bin")
    extents = bins.agg(F.min("low"), F.max("high"), F.count("*")).collect()
    if not extents:
        return cells
    total = sum(count for *_, count in extents)
    steps = {
        (model, bin_): step_for(low, high, math.ceil(_PIECES * count / total))
        for model, bin_, low, high, count in extents
    }
    pieces = Splits(steps).with_step(cells.where(distinct).drop("step"))
    merged = merge(pieces.withColumn("part", part_of(F.col("part"), F.col("step"))))
    return keep(merged.unionByName(cells.where(~distinct)))
