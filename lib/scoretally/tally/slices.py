"""The finest tally to coarser ones: every slicing, and all classes pooled."""

from collections.abc import Callable, Container
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoretally.metrics.cells import POOLED, Kind, Model
from scoretally.rows.constants import constant_array
from scoretally.spec import Spec
from scoretally.tally.cells import merge, union
from scoretally.tally.plan import Plan


@dataclass(frozen=True)
class Slice:
    """How one slicing is had: from the cells of a `grain`, with some segment columns `dropped`."""

    grain: int
    dropped: tuple[str, ...]
    #: Whether its segments are sums of the grain's.
    coarser: bool


def slices_of(spec: Spec, plan: Plan) -> list[Slice]:
    """One for each slicing."""
    slices = []
    for names in spec.slicings:
        grain = next(at for at, columns in enumerate(plan.grains) if set(names) <= set(columns))
        dropped = tuple(f"s{at}" for at, name in enumerate(spec.segment_columns) if name not in names)
        slices.append(Slice(grain, dropped, coarser=len(names) < len(plan.grains[grain])))
    return slices


def by_slicing(
    tally: DataFrame,
    spec: Spec,
    plan: Plan,
    combine: Callable[[DataFrame], DataFrame] = merge,
    only: Container[int] | None = None,
) -> DataFrame:
    """Put `slicing` in the place of `grain`, and make null the segment columns that a slicing does not use.

    `combine` is applied to the cells of the slicings that are coarser than their grain. `only` chooses some slicings.
    """
    slices = {index: each for index, each in enumerate(slices_of(spec, plan)) if only is None or index in only}
    kept = {
        name: F.when(
            F.col("slicing").isin([at for at, each in slices.items() if name not in each.dropped]), F.col(name)
        )
        for name in (f"s{at}" for at in range(len(spec.segment_columns)))
    }
    parts = []
    for coarser in sorted({each.coarser for each in slices.values()}):
        served = [
            [index for index, each in slices.items() if (each.grain, each.coarser) == (grain, coarser)]
            for grain in range(len(plan.grains))
        ]
        cells = tally.withColumn("slicing", F.explode(constant_array(served, "array<int>")[F.col("grain")])).drop(
            "grain"
        )
        parts.append(combine(cells.withColumns(kept)) if coarser else cells)
    return union(parts)


def unmerged(cells: DataFrame) -> DataFrame:
    """The way to `combine` cells of which hardly two are alike, so that merging would cost a shuffle for nothing."""
    return cells


def with_pooled(tally: DataFrame, model: Model, combine: Callable[[DataFrame], DataFrame] = merge) -> DataFrame:
    """Where rows have a score for each class, add the cells of the curve that takes all those scores together."""
    if model.task not in ("multiclass", "multilabel"):
        return tally
    whose = F.when(F.col("actual") == F.col("scored"), POOLED).otherwise(len(model.classes))
    pooled = tally.where(F.col("kind") == int(Kind.SCORE)).withColumns({"actual": whose, "scored": F.lit(POOLED)})
    return tally.unionByName(combine(pooled))
