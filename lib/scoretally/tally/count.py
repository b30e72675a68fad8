"""The scan: one `groupBy` counts the emitted cells of all models and segments."""

from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.metrics.cells import Kind
from scoretally.metrics.losses import EPSILON
from scoretally.rows.canonical import Rows
from scoretally.rows.columns import with_columns
from scoretally.spec import Spec
from scoretally.tally.cells import merge
from scoretally.tally.emit import emit, passed_through
from scoretally.tally.grid import WHOLE, Splits, bin_of, part_of
from scoretally.tally.keys import Key
from scoretally.tally.plan import Plan


def count(rows: Rows, splits: Splits, spec: Spec, plan: Plan) -> DataFrame:
    """The tally by the plan's grains, and so with `grain` in place of `slicing`."""
    key, model = Key.of(rows, spec, plan), rows.models[0]
    frame = key.coded(rows.frame)
    alike = [*sorted(passed_through(frame), reverse=True), *["actual"] * model.compares_pairs]
    if plan.crowded and alike and len(model.classes) > 2 and len(plan.grains) == 1:
        frame = frame.sortWithinPartitions(*alike)  # a row has many cells, so bringing like rows together pays

    cells, score, split = emit(replace(rows, frame=frame)), F.col("score"), []
    clipped = F.when(F.col("truth") < EPSILON, 1).otherwise(0) if "truth" in cells.columns else F.lit(0)
    cells = cells.withColumns({"clipped": clipped} | ({} if "day" in cells.columns else {"day": F.lit(0)}))
    if "score" in cells.columns:
        cells = cells.withColumn("bin", F.when(score.isNull(), F.col("bin")).otherwise(bin_of(score, rows.grid)))
        if not splits.none:
            cells = splits.with_step(cells).withColumn("part", F.coalesce(part_of(score, F.col("step")), F.lit(0.0)))
            split = ["step", "part"]
    measures = _measures(cells, sampled=model.sampled)
    cells = cells.withColumns({f"measure_{name}": value for name, value in measures.items()})
    cells = key.by_grain(cells, rows).select(
        *key.columns(*split), *(F.col(f"measure_{name}").alias(name) for name in measures)
    )
    if plan.crowded:  # Spark's small first table would only be missed, and a key with a null in it goes straight past
        cells = cells.withColumn("bypass", F.when(F.col("key") < 0, 0))

    unmeasured = {
        "step": F.lit(WHOLE),
        "part": F.lit(0.0),
        "weight": F.col("rows").cast("double"),
        **dict.fromkeys(("low", "high"), F.lit(None).cast("double")),
    }
    absent = {name: value for name, value in unmeasured.items() if name not in (*split, *measures)}
    return with_columns(key.unpacked(merge(cells).drop("bypass"), rows), absent)


def _measures(cells: DataFrame, *, sampled: bool) -> dict[str, Column]:
    """What one emitted cell adds to its key."""
    score, truth, error = F.col("score"), F.col("truth"), F.col("error")
    sums: dict[str, Column] = {name: F.col(name) for name in ("error", "error_sq") if name in cells.columns}
    if "truth" in cells.columns:
        sums["loss"] = -F.log(F.when(truth < EPSILON, EPSILON).when(truth > 1 - EPSILON, 1 - EPSILON).otherwise(truth))
    elif "error" in cells.columns:
        offset = score - F.col("part") if "part" in cells.columns else score
        sums |= {"loss": F.abs(error), "offset": offset, "offset_sq": offset * offset}

    if "weight" in cells.columns:
        weight = F.when(F.col("kind") != int(Kind.SKIPPED), F.col("weight")).otherwise(0.0)
        sums = {"weight": weight, **{name: weight * value for name, value in sums.items()}}
        sums |= {"weight_sq": weight * weight} if sampled else {}
        score = F.when(weight > 0, score)
    ends = {"low": score, "high": score} if "score" in cells.columns else {}
    return {"rows": F.col("copies") if "copies" in cells.columns else F.lit(1), **ends, **sums}
