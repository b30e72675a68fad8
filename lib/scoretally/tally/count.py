"""The scan: one `groupBy` counts the emitted cells of all models and segments."""

from collections.abc import Callable
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.metrics.cells import Kind
from scoretally.metrics.losses import EPSILON
from scoretally.rows.canonical import Rows
from scoretally.rows.columns import with_columns
from scoretally.spec import Spec
from scoretally.tally.cells import merge
from scoretally.tally.emit import binary_values, emit, passed_through
from scoretally.tally.grid import Splits, bin_of, piece_of
from scoretally.tally.keys import Key
from scoretally.tally.plan import Plan


def count(rows: Rows, splits: Splits, spec: Spec, plan: Plan, keep: Callable[[DataFrame], DataFrame]) -> DataFrame:
    """The tally by the plan's grains, and so with `grain` in place of `slicing`.

    `keep` materialises it while it is narrowest: the key is still packed, and nothing is there that can be derived.
    """
    key, model = Key.of(rows, spec, plan, splits), rows.models[0]
    cells = _keyed(rows, splits, key, plan)
    # A binary cell of one score has sums that follow from that score and its weight.
    ranked = next((each for each in rows.models if each.task == "binary" and "Ranking" in each.reads), None)
    derived = ranked if splits.exact else None

    measures = _sizes(cells, sampled=model.sampled)
    measures |= {} if derived else _sums(cells, measures.get("weight"))
    split = [name for name in ["step"] * bool(splits.steps) + ["part"] if name in cells.columns]
    cells = cells.withColumns({f"measure_{name}": value for name, value in measures.items()})
    cells = key.by_grain(cells, rows).select(
        *key.columns(*split), *(F.col(f"measure_{name}").alias(name) for name in measures)
    )
    if plan.crowded:  # Spark's small first table would only be missed, and a key with a null in it goes straight past
        cells = cells.withColumn("bypass", F.when(F.col("key") < 0, 0))
    if plan.tasks:
        cells = cells.repartition(plan.tasks, *(name for name in cells.columns if name not in measures))

    tally = key.unpacked(keep(key.in_text(merge(cells).drop("bypass"), rows)))
    unmeasured = {
        "step": F.lit(splits.elsewhere),
        "part": F.lit(0.0),
        "weight": F.col("rows").cast("double"),
        **dict.fromkeys(("low", "high"), F.lit(None).cast("double")),
    }
    tally = with_columns(tally, {name: value for name, value in unmeasured.items() if name not in tally.columns})
    if derived:
        values = binary_values(derived, F.when(F.col("kind") == int(Kind.SCORE), F.col("part")), F.col("actual"))
        valued = tally.withColumns(values)
        return valued.withColumns(_sums(valued, F.col("weight"))).drop("score", "truth")
    return tally


def _keyed(rows: Rows, splits: Splits, key: Key, plan: Plan) -> DataFrame:
    """The emitted cells, with every part of their key."""
    frame, model = key.coded(rows.frame), rows.models[0]
    alike = [*sorted(passed_through(frame), reverse=True), *["actual"] * model.compares_pairs]
    if plan.crowded and alike and len(model.classes) > 2 and len(plan.grains) == 1:
        frame = frame.sortWithinPartitions(*alike)  # a row has many cells, so bringing like rows together pays

    cells, score = emit(replace(rows, frame=frame)), F.col("score")
    clipped = F.when(F.col("truth") < EPSILON, 1).otherwise(0) if "truth" in cells.columns else F.lit(0)
    cells = cells.withColumns({"clipped": clipped} | ({} if "day" in cells.columns else {"day": F.lit(0)}))
    if "score" not in cells.columns:
        return cells
    cells = cells.withColumn("bin", F.when(score.isNull(), F.col("bin")).otherwise(bin_of(score, rows.grid)))
    if splits.none:
        return cells
    return splits.with_part(cells, score, rows.grid).withColumn("piece", piece_of(score, F.col("step")))


def _sizes(cells: DataFrame, *, sampled: bool) -> dict[str, Column]:
    """The rows and the weight of one emitted cell."""
    sizes = {"rows": F.col("copies") if "copies" in cells.columns else F.lit(1)}
    if "weight" in cells.columns:
        weight = F.when(F.col("kind") != int(Kind.SKIPPED), F.col("weight")).otherwise(0.0)
        sizes |= {"weight": weight} | ({"weight_sq": weight * weight} if sampled else {})
    return sizes


def _sums(cells: DataFrame, weight: Column | None) -> dict[str, Column]:
    """What a cell's values add to its key."""
    score, truth, error = F.col("score"), F.col("truth"), F.col("error")
    sums: dict[str, Column] = {name: F.col(name) for name in ("error", "error_sq") if name in cells.columns}
    if "truth" in cells.columns:
        sums["loss"] = -F.log(F.when(truth < EPSILON, EPSILON).when(truth > 1 - EPSILON, 1 - EPSILON).otherwise(truth))
    elif "error" in cells.columns:
        offset = score - F.col("part") if "part" in cells.columns else score
        sums |= {"loss": F.abs(error), "offset": offset, "offset_sq": offset * offset}

    if weight is not None:
        sums, score = {name: weight * value for name, value in sums.items()}, F.when(weight > 0, score)
    return ({"low": score, "high": score} if "score" in cells.columns else {}) | sums
