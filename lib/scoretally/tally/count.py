"""The scan: each row emits its cells, and one `groupBy` counts them for all models and segments."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.metrics.cells import POSITIVE, Kind
from scoretally.metrics.losses import EPSILON
from scoretally.rows.canonical import Rows, is_used
from scoretally.tally.cells import merge, segment_key
from scoretally.tally.grid import WHOLE, Splits, bin_count, bin_of, part_of


@dataclass(frozen=True)
class _Emitter:
    """One cell that every used row emits. `columns` are its own; the others are 0 or null."""

    model: int
    kind: Kind
    columns: dict[str, Column]


def count(rows: Rows, splits: Splits) -> DataFrame:
    """The tally at its finest grain: by all segment columns together, and so without `slicing`."""
    cells = _emit(rows)
    segments = segment_key(cells)
    sizes = _key_sizes(rows)
    split = [] if splits.none else [F.col("step"), F.coalesce(part_of(F.col("score"), F.col("step")), F.lit(0.0))]
    if split:
        cells = splits.with_step(cells)

    # The hash aggregate is most of the cost, and is quickest with a narrow key that starts with a dense number.
    tally = merge(
        cells.select(
            _pack(sizes).alias("key"),
            *(value.alias(name) for name, value in zip(("step", "part"), split, strict=False)),
            *segments,
            *(value.alias(name) for name, value in _measures(cells).items()),
        )
    )
    unmeasured = {"step": F.lit(WHOLE), "part": F.lit(0.0), "weight": F.col("rows").cast("double")}
    return tally.withColumns(
        {
            **{name: F.col(name).cast("string") for name in segments},
            **_unpack(F.col("key"), sizes),
            **{name: value for name, value in unmeasured.items() if name not in tally.columns},
        }
    ).drop("key")


def _emitters(rows: Rows) -> Iterator[_Emitter]:
    for index, model in enumerate(rows.models):
        if model.score_type:
            score = F.col(f"score_{index}")
            passed = sum(((score >= cutoff).cast("int") for cutoff in rows.cutoffs[index]), start=F.lit(0))
            yield _Emitter(index, Kind.SCORE, {"scored": F.lit(POSITIVE), "predicted": passed, "score": score})
        if model.decides:
            yield _Emitter(index, Kind.DECISION, {"predicted": F.col(f"predicted_{index}")})


def _emit(rows: Rows) -> DataFrame:
    """One row for each cell that a row emits. A row that failed a check emits one `SKIPPED` cell for each model."""
    emitters = list(_emitters(rows))
    frame, slot, used = rows.frame, F.col("slot"), is_used()
    if len(emitters) > 1:
        # Exploding a constant allocates nothing, unlike an array of structs built for each row.
        models = [emitter.model for emitter in emitters]
        leading = [models.index(model) for model in set(models)]
        frame = frame.withColumn("slot", F.explode(F.lit(list(range(len(emitters)))))).where(used | slot.isin(leading))

    def choose(values: list[Column]) -> Column:
        return reduce(lambda rest, i: F.when(slot == i, values[i]).otherwise(rest), range(1, len(values)), values[0])

    def own(name: str, otherwise: Column) -> Column:
        return F.when(used, choose([emitter.columns.get(name, otherwise) for emitter in emitters])).otherwise(otherwise)

    cells = frame.select(
        *(name for name in frame.columns if name in ("weight", "copies", *segment_key(frame))),
        choose([F.lit(emitter.model) for emitter in emitters]).alias("model"),
        F.when(used, choose([F.lit(int(each.kind)) for each in emitters])).otherwise(int(Kind.SKIPPED)).alias("kind"),
        F.when(used, F.col("actual")).otherwise(F.col("failed")).alias("actual"),
        own("scored", F.lit(0)).alias("scored"),
        own("predicted", F.lit(0)).alias("predicted"),
        own("score", F.lit(None).cast("double")).alias("score"),
    )
    score, score_type = F.col("score"), _score_type(rows)
    truth = F.abs(score - (F.col("actual") != F.col("scored")).cast("int"))  # the score or 1 - score, with no branch
    cells = cells.withColumn("truth", truth if score_type == "probability" else F.lit(None).cast("double"))
    return cells.withColumns(
        {
            "bin": F.when(score.isNull(), 0).otherwise(bin_of(score, score_type)),
            "clipped": F.when(F.col("truth") < EPSILON, 1).otherwise(0),
        }
    )


def _score_type(rows: Rows) -> str:
    return next((model.score_type for model in rows.models if model.score_type), "raw")


def _measures(cells: DataFrame) -> dict[str, Column]:
    """What one emitted cell adds to its key. `truth` is the probability given to what happened."""
    score, truth = F.col("score"), F.col("truth")
    error = 1 - truth
    measures = {
        "rows": F.col("copies") if "copies" in cells.columns else F.lit(1),
        "low": score,
        "high": score,
        "loss": -F.log(F.when(truth < EPSILON, EPSILON).when(truth > 1 - EPSILON, 1 - EPSILON).otherwise(truth)),
        "error_sq": error * error,
    }
    if "weight" not in cells.columns:
        return measures
    weight = F.when(F.col("kind") != int(Kind.SKIPPED), F.col("weight")).otherwise(0.0)
    return {
        **measures,
        **{name: F.when(weight > 0, score) for name in ("low", "high")},
        **{name: weight * measures[name] for name in ("loss", "error_sq")},
        "weight": weight,
    }


def _key_sizes(rows: Rows) -> dict[str, int]:
    """How many values each part of the key can take, from the least significant part up."""
    classes = len(rows.models[0].classes)
    return {
        "bin": bin_count(_score_type(rows)),
        "actual": max(classes, len(rows.checks)),
        "predicted": max(classes, *(len(model.thresholds) + 1 for model in rows.models)),
        "scored": classes,
        "model": len(rows.models),
        "kind": len(Kind),
        "clipped": 2,
    }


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
