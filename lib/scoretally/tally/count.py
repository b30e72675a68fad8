"""The scan: one `groupBy` counts the emitted cells of all models and segments."""

import math

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.errors import InputError
from scoretally.metrics.cells import Kind
from scoretally.metrics.losses import EPSILON
from scoretally.rows.canonical import Rows
from scoretally.tally.arrange import clustered
from scoretally.tally.cells import merge, segment_key
from scoretally.tally.emit import emit
from scoretally.tally.grid import WHOLE, Splits, bin_count, bin_of, part_of


def count(rows: Rows, splits: Splits, *, crowded: bool = False) -> DataFrame:
    """The tally at its finest grain: by all segment columns together, and so without `slicing`."""
    cells, score = emit(clustered(rows) if crowded else rows), F.col("score")
    if "day" not in cells.columns:
        cells = cells.withColumn("day", F.lit(0))
    sizes = _key_sizes(rows, binned="score" in cells.columns)
    segments = [name for name in segment_key(cells) if name not in sizes]
    clipped = F.when(F.col("truth") < EPSILON, 1).otherwise(0) if "truth" in cells.columns else F.lit(0)
    cells = cells.withColumn("clipped", clipped)
    split = []
    if "score" in cells.columns:
        cells = cells.withColumn("bin", F.when(score.isNull(), F.col("bin")).otherwise(bin_of(score, rows.grid)))
        if not splits.none:
            cells = splits.with_step(cells).withColumn("part", F.coalesce(part_of(score, F.col("step")), F.lit(0.0)))
            split = ["step", "part"]

    # The hash aggregate is most of the cost, and is quickest with a narrow key that starts with a dense number.
    measures = (value.alias(name) for name, value in _measures(cells, sampled=rows.models[0].sampled).items())
    cells = cells.select(_pack(sizes).alias("key"), *split, *segments, *measures)
    if crowded:  # Spark's small first table would only be missed, and a key with a null in it goes straight past
        cells = cells.withColumn("bypass", F.when(F.col("key") < 0, 0))
    tally = merge(cells).drop("bypass")
    unmeasured = {
        "step": F.lit(WHOLE),
        "part": F.lit(0.0),
        "weight": F.col("rows").cast("double"),
        **dict.fromkeys(("low", "high"), F.lit(None).cast("double")),
    }
    return tally.withColumns(
        {
            **rows.segments_as_text,
            **_unpack(F.col("key"), sizes),
            **{name: value for name, value in unmeasured.items() if name not in tally.columns},
        }
    ).drop("key")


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


def _key_sizes(rows: Rows, *, binned: bool) -> dict[str, int]:
    """How many values each part of the key can take, from the least significant part up."""
    classes = len(rows.models[0].classes)
    small = 1 + max(classes, *(len(model.thresholds) for model in rows.models))
    sizes = {
        "bin": max(bin_count(rows.grid) if binned else 0, small),
        "actual": max(classes + 1, len(rows.checks)),
        "predicted": small,
        "scored": small,
        "model": len(rows.models),
        "kind": len(Kind),
        "clipped": 2,
        "day": rows.days + 1,
    }
    if math.prod(sizes.values()) >= 2**63:
        raise InputError("So many classes, models and days do not fit in one scan. Take fewer days at a time.")
    return sizes


def _pack(sizes: dict[str, int]) -> Column:
    """The parts of the key as the digits of one long, which no two keys share."""
    key = F.lit(0).cast("long")
    for name, size in reversed(sizes.items()):
        key = key * size + F.col(name)
    return key


def _unpack(key: Column, sizes: dict[str, int]) -> dict[str, Column]:
    parts, unit = {}, 1
    for name, size in sizes.items():
        parts[name] = (F.call_function("div", key, F.lit(unit)) % size).cast("int")
        unit *= size
    return parts
