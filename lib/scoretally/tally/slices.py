"""The finest tally to coarser ones: every slicing, and all classes pooled."""

from collections.abc import Callable

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoretally.metrics.cells import POOLED, Kind, Model
from scoretally.spec import Spec
from scoretally.tally.cells import merge


def by_slicing(tally: DataFrame, spec: Spec, combine: Callable[[DataFrame], DataFrame] = merge) -> DataFrame:
    """Add `slicing`, and make null the segment columns that a slicing does not use.

    `combine` is applied to the cells of the slicings that are coarser than the tally.
    """
    columns = spec.segment_columns
    finest = next((index for index, names in enumerate(spec.slicings) if len(names) == len(columns)), None)
    coarser = [index for index in range(len(spec.slicings)) if index != finest]
    if not coarser:
        return tally.withColumn("slicing", F.lit(finest))

    kept = {}
    for position, name in enumerate(columns):
        users = [index for index in coarser if name in spec.slicings[index]]
        kept[f"s{position}"] = F.when(F.col("slicing").isin(users), F.col(f"s{position}"))
    cells = combine(tally.withColumn("slicing", F.explode(F.lit(coarser))).withColumns(kept))
    return cells if finest is None else cells.unionByName(tally.withColumn("slicing", F.lit(finest)))


def with_pooled(tally: DataFrame, model: Model, combine: Callable[[DataFrame], DataFrame] = merge) -> DataFrame:
    """Where rows have a score for each class, add the cells of the curve that takes all those scores together."""
    if model.task not in ("multiclass", "multilabel"):
        return tally
    whose = F.when(F.col("actual") == F.col("scored"), POOLED).otherwise(len(model.classes))
    pooled = tally.where(F.col("kind") == int(Kind.SCORE)).withColumns({"actual": whose, "scored": F.lit(POOLED)})
    return tally.unionByName(combine(pooled))
