"""The scan for paired tests: how each model differs from the champion, row by row, summed by segment.

DeLong's test needs each row's placement under both models: the share of the other class that it is ranked rightly
against, within its segment. The tally knows that for every bin, and the scan looks it up.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from scoretally.metrics.cells import POSITIVE, Kind
from scoretally.metrics.paired import Contrast
from scoretally.rows.canonical import Rows, is_used
from scoretally.rows.columns import with_columns
from scoretally.spec import Spec
from scoretally.tally.cells import segment_key
from scoretally.tally.grid import Splits, bin_count, bin_of

#: Marks the small side of a join, where it is small enough to be sent to every task.
Hint = Callable[[DataFrame], DataFrame]


def placements(cells: DataFrame, segments: DataFrame, rows: Rows) -> DataFrame:
    """For each segment, model and piece of a bin: its range, and each side's shares of weight above it and in it."""
    scores = cells.where((F.col("kind") == int(Kind.SCORE)) & (F.col("weight") > 0))
    key = segment_key(scores)
    scores = scores.join(segments.select("id", F.struct(*key).alias("key")), F.struct(*key) == F.col("key"))
    sides = {"positives": F.col("actual") == POSITIVE, "negatives": F.col("actual") != POSITIVE}
    pieces = (
        scores.repartition("id", "model")
        .groupBy("id", "model", "bin", "part")
        .agg(
            F.min("low").alias("low"),
            F.max("high").alias("high"),
            *(F.sum(F.when(side, F.col("weight")).otherwise(0.0)).alias(name) for name, side in sides.items()),
        )
    )
    curve = Window.partitionBy("id", "model")
    higher = curve.orderBy(F.desc("bin"), F.desc("part")).rowsBetween(Window.unboundedPreceding, Window.currentRow)
    shares = []
    for name in sides:
        total = F.sum(name).over(curve)
        middle = F.coalesce(F.try_divide(F.sum(name).over(higher) - F.col(name) / 2, total), F.lit(0.0))
        shares += [middle.alias(f"{name}_above"), F.coalesce(F.try_divide(name, total), F.lit(0.0)).alias(f"{name}_in")]
    low, high = F.col("low"), F.col("high")
    return pieces.select(
        "model",
        _place(F.col("id"), F.col("bin"), rows).alias("place"),
        "part",
        (low / 2 + high / 2).alias("centre"),
        F.when(high - low > 1e-300, 1 / (high - low)).otherwise(0.0).alias("slope"),
        *shares,
    )


def differences(
    rows: Rows,
    spec: Spec,
    splits: Splits,
    contrasts: Sequence[Contrast],
    segments: DataFrame,
    placed: DataFrame | None,
    hint: Hint,
) -> DataFrame:
    """By segment `id` and `side`: `rows`, and the sums of `metrics.paired.Differences`, numbered by contrast."""
    texts = {name: rows.as_text(name, F.col(name)) for name in rows.segment_types}
    frame, champion = with_columns(rows.frame.where(is_used()), texts), spec.champion_position
    if "day" not in frame.columns:
        frame = frame.withColumn("day", F.lit(0))
    ranked = sorted({model for each in contrasts if each.metric == "roc_auc" for model in (each.model, champion)})
    for model in ranked:
        frame = _with_piece(frame, model, rows, splits)
    frame = _with_segment(frame, spec, segments, hint)
    for model in ranked:
        assert placed is not None
        frame = _with_placement(frame, model, rows, hint(placed.where(F.col("model") == model)), splits)

    weight = F.col("weight") if "weight" in frame.columns else F.lit(1.0)
    weight_sq = weight * weight if rows.models[0].sampled else weight
    sums = {
        "rows": F.col("copies") if "copies" in frame.columns else F.lit(1),
        "weight": weight,
        "weight_sq": weight_sq,
    }
    for index, contrast in enumerate(contrasts):
        own, other = (_value(contrast, model, rows) for model in (contrast.model, champion))
        change = estimate = own - other
        if contrast.metric == "roc_auc":
            # Each side's mean corrects the binned AUC for the order of its own rows inside the bins.
            estimate = change - (F.col(f"binned_{contrast.model}") - F.col(f"binned_{champion}")) / 2
        sums |= {f"estimate_{index}": weight * estimate, f"linear_{index}": weight_sq * change}
        sums[f"square_{index}"] = weight_sq * change * change
    side = F.col("actual") if rows.models[0].task == "binary" else F.lit(0)
    totals = frame.groupBy((F.col("id") * 2 + side).alias("key")).agg(
        *(F.sum(value).alias(name) for name, value in sums.items())
    )
    return totals.select(F.shiftright("key", 1).alias("id"), (F.col("key") % 2).alias("side"), *sums)


def _place(segment: Column, bin_: Column, rows: Rows) -> Column:
    return segment * bin_count(rows.grid) + bin_


def _with_piece(frame: DataFrame, model: int, rows: Rows, splits: Splits) -> DataFrame:
    score = F.col(f"score_{model}")
    frame = frame.withColumns({"model": F.lit(model), "bin": bin_of(score, rows.grid)})
    if not splits.none:
        frame = splits.with_part(frame, score, rows.grid).withColumnRenamed("part", f"part_{model}")
    return frame.withColumnRenamed("bin", f"bin_{model}").drop("model", "step")


def _with_segment(frame: DataFrame, spec: Spec, segments: DataFrame, hint: Hint) -> DataFrame:
    """Repeat each row for each of its segments, with that segment's `id`."""
    for index, names in enumerate(spec.slicings):
        key = [
            *["day"] * (len(spec.days) > 1 or not names),
            *(f"s{spec.segment_columns.index(name)}" for name in names),
        ]
        known = segments.where(F.col("slicing") == index)
        known = known.select(F.col("id").alias(f"id_{index}"), *(F.col(name).alias(f"known_{name}") for name in key))
        same = (
            F.col(name) == F.col("known_day") if name == "day" else F.col(name).eqNullSafe(F.col(f"known_{name}"))
            for name in key
        )
        frame = frame.join(hint(known), reduce(operator.and_, same), "left").drop(*(f"known_{name}" for name in key))
    ids = [F.col(f"id_{index}") for index in range(len(spec.slicings))]
    # Exploding positions allocates nothing, as an array of the ids would.
    # It is made to depend on the bins, or Spark would put off their logarithms and take them for each segment anew.
    binned = sum((F.col(name) for name in frame.columns if name.startswith("bin_")), start=F.lit(0)) >= 0
    frame = frame.withColumn("slicing", F.explode(F.when(binned, F.lit(list(range(len(ids)))))))
    own = reduce(lambda rest, at: F.when(F.col("slicing") == at, ids[at]).otherwise(rest), range(1, len(ids)), ids[0])
    return frame.withColumn("id", own)


def _with_placement(frame: DataFrame, model: int, rows: Rows, placed: DataFrame, splits: Splits) -> DataFrame:
    """Inside its piece, the other side's weight is taken to be spread evenly. A piece of one score makes that exact."""
    same = _place(F.col("id"), F.col(f"bin_{model}"), rows) == F.col("place")
    if not splits.none:
        same &= F.col(f"part_{model}") == F.col("part")
    positive = F.col("actual")  # as a factor, since the processor cannot predict a branch on a label
    binned = positive * (1 - F.col("negatives_above")) + (1 - positive) * F.col("positives_above")
    inside = positive * F.col("negatives_in") - (1 - positive) * F.col("positives_in")
    placement = binned + inside * ((F.col(f"score_{model}") - F.col("centre")) * F.col("slope"))
    joined = frame.join(placed, same, "left")
    return joined.select(*frame.columns, binned.alias(f"binned_{model}"), placement.alias(f"placement_{model}"))


def _value(contrast: Contrast, model: int, rows: Rows) -> Column:
    """What one row adds to a model's metric."""
    if contrast.metric == "roc_auc":
        return F.col(f"placement_{model}")
    own, actual, predicted = rows.models[model], F.col("actual"), F.col(f"predicted_{model}")
    if contrast.metric == "mae":
        return F.abs(predicted - actual)
    if contrast.threshold is not None or not own.decides:
        threshold = own.usual_thresholds[0] if contrast.threshold is None else contrast.threshold
        predicted = (F.col(f"score_{model}") >= rows.cutoffs[model][own.thresholds.index(threshold)]).cast("int")
    return (predicted == actual).cast("double")
