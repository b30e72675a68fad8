"""The finest tally to coarser ones: every slicing, and all classes pooled."""

from collections.abc import Callable
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoretally.metrics.cells import POOLED, Kind, Model
from scoretally.rows.constants import constant_array
from scoretally.spec import Spec
from scoretally.tally.cells import merge
from scoretally.tally.plan import Plan


def by_slicing(
    tally: DataFrame, spec: Spec, plan: Plan, combine: Callable[[DataFrame], DataFrame] = merge
) -> DataFrame:
    """Put `slicing` in the place of `grain`, and make null the segment columns that a slicing does not use.

    `combine` is applied to the cells of the slicings that are coarser than their grain.
    """
    same: list[list[int]] = [[] for _ in plan.grains]
    coarser: list[list[int]] = [[] for _ in plan.grains]
    for index, names in enumerate(spec.slicings):
        grain = next(at for at, columns in enumerate(plan.grains) if set(names) <= set(columns))
        (same if len(names) == len(plan.grains[grain]) else coarser)[grain].append(index)

    def expanded(slicings: list[list[int]]) -> DataFrame:
        return tally.withColumn("slicing", F.explode(constant_array(slicings, "array<int>")[F.col("grain")])).drop(
            "grain"
        )

    kept = {}
    for position, name in enumerate(spec.segment_columns):
        users = [index for index, names in enumerate(spec.slicings) if name in names]
        kept[f"s{position}"] = F.when(F.col("slicing").isin(users), F.col(f"s{position}"))
    parts = [combine(expanded(coarser).withColumns(kept))] if any(coarser) else []
    return reduce(lambda some, more: some.unionByName(more), parts + ([expanded(same)] if any(same) else []))


def with_pooled(tally: DataFrame, model: Model, combine: Callable[[DataFrame], DataFrame] = merge) -> DataFrame:
    """Where rows have a score for each class, add the cells of the curve that takes all those scores together."""
    if model.task not in ("multiclass", "multilabel"):
        return tally
    whose = F.when(F.col("actual") == F.col("scored"), POOLED).otherwise(len(model.classes))
    pooled = tally.where(F.col("kind") == int(Kind.SCORE)).withColumns({"actual": whose, "scored": F.lit(POOLED)})
    return tally.unionByName(combine(pooled))
