"""Trying the quality gates, for each day, model and segment."""

import datetime
import operator
from collections.abc import Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.errors import InputError
from scoretally.evaluation.naming import stored_rows
from scoretally.evaluation.outputs import Outputs
from scoretally.metrics.catalog import larger_is_better
from scoretally.rows.constants import constant_array
from scoretally.spec import Spec
from scoretally.spec.gates import Gate
from scoretally.spec.identity import across_days
from scoretally.store.reading import Store
from scoretally.tables import Run
from scoretally.tally.cells import segment_key

_TESTS = {">=": operator.ge, ">": operator.gt, "<=": operator.le, "<": operator.lt}
_UNJUDGED = "could not be judged: "


def gate_rows(outputs: Outputs, spec: Spec, runs: Sequence[Run], store: Store | None) -> DataFrame:
    """The `gates` table by position. A gate that cannot be judged has not passed, and its note says why."""
    metrics = outputs.rows("metrics").drop("se")
    if any(gate.kind == "not_worse" for gate in spec.require) and "comparisons" not in outputs.others:
        raise InputError("A not_worse gate cannot be tried, since the models have no metric to be compared on.")
    if any(gate.kind == "drop" for gate in spec.require):
        metrics = _with_previous(metrics, spec, runs, store)
    overall = outputs.reports.where(F.col("slicing") == 0).select(*segment_key(metrics), "model")
    tried = (
        _tried(gate, outputs.rows("comparisons") if gate.kind == "not_worse" else metrics, overall, spec)
        for gate in spec.require
    )
    return reduce(lambda some, more: some.unionByName(more), tried)


def _tried(gate: Gate, rows: DataFrame, overall: DataFrame, spec: Spec) -> DataFrame:
    of_model = F.col("model") == spec.models.index(gate.model) if gate.model else F.lit(True)
    if gate.kind == "not_worse" and not gate.model:
        of_model = F.col("model") != spec.champion_position
    chosen = of_model & (F.col("metric") == gate.metric) & (F.col("slicing") == spec.slicing_of(gate.by))
    if gate.threshold is not None:
        chosen &= F.col("threshold") == gate.threshold
    rows = rows.where(chosen & (F.col("rows") >= gate.min_rows))

    value, passed, why = _not_worse(gate, spec) if gate.kind == "not_worse" else _against_limit(gate)
    passed, note = F.coalesce(passed, F.lit(False)), F.concat(F.lit(_UNJUDGED), why)
    tried = rows.select(*overall.columns, "threshold", value.alias("value"), passed.alias("passed"), note.alias("note"))

    at = "" if gate.threshold is None else f" at {gate.threshold:g}"
    size = f" and at least {gate.min_rows:,} rows" if gate.min_rows else ""
    untried = overall.where(of_model).join(rows.select("day", "model"), ["day", "model"], "anti")
    untried = untried.withColumns(
        {"passed": F.lit(False), "note": F.lit(f"{_UNJUDGED}no segment has {gate.metric}{at}{size}")}
    )
    return tried.unionByName(untried, allowMissingColumns=True).withColumn("gate", F.lit(gate.name))


def _not_worse(gate: Gate, spec: Spec) -> tuple[Column, Column, Column]:
    """The difference from the champion, whether it passes, and the reason if it cannot be judged."""
    difference, p_value = F.col("difference"), F.col("p_value")
    passed = (_sign(gate) * difference >= 0) | (p_value >= 1 - spec.confidence)
    return difference, p_value.isNotNull() & passed, F.when(p_value.isNull(), F.col("note"))


def _against_limit(gate: Gate) -> tuple[Column, Column, Column]:
    """What is held against the limit, whether it passes, and the reason if it cannot be judged."""
    value, doubt, why_null = _measure(gate)
    test, limit = _TESTS[gate.test[0]], gate.test[1]
    one_end, other_end = test(value - doubt, limit), test(value + doubt, limit)
    straddles = F.lit("the error bound straddles the limit; lower --tolerance")
    return value, one_end & other_end, F.when(value.isNull(), why_null).when(one_end != other_end, straddles)


def _sign(gate: Gate) -> int:
    return 1 if larger_is_better(gate.metric) else -1


def _measure(gate: Gate) -> tuple[Column, Column, Column]:
    """What is held against the limit, the most that it can be off, and the reason if it is null."""
    value, bound, note = F.col("value"), F.col("error_bound"), F.col("note")
    if gate.kind == "value":
        return value, bound, note
    previous = F.col("previous")
    if gate.metric == "bias":
        value, previous = F.abs(value), F.abs(previous)
    why_null = F.when(value.isNull(), note).otherwise(
        "the previous stored day has no value, or had another filter, label or weight, or there is no such day"
    )
    return _sign(gate) * (previous - value), bound + F.col("previous_bound"), why_null


def _with_previous(metrics: DataFrame, spec: Spec, runs: Sequence[Run], store: Store | None) -> DataFrame:
    """Add `previous` and `previous_bound`, from each model's latest earlier day: this run's, or else a stored one."""
    own = sorted({run["date"] for run in runs})
    stored = [] if store is None else _stored_before(store, spec, own)
    known = metrics
    if store and stored:
        known = known.unionByName(stored_rows(metrics.sparkSession, store, "metrics", stored, spec, spec.days[0]))

    def previous_days(model: str) -> list[int | None]:
        days = [(run["date"] - spec.days[0]).days for run in (*runs, *stored) if run["model"] == model]
        return [max((day for day in days if day < today), default=None) for today in range(len(spec.days))]

    previous_day = constant_array(list(map(previous_days, spec.models)), "array<int>")[F.col("model")][F.col("day")]
    key = [name for name in (*segment_key(metrics), "model", "metric", "threshold") if name != "day"]
    before = known.where(F.col("metric").isin([gate.metric for gate in spec.require])).select(
        F.struct("day", *key).alias("then"),
        F.col("value").alias("previous"),
        F.col("error_bound").alias("previous_bound"),
    )
    # Structs are equal where their nulls are, as segments and thresholds must be.
    return metrics.join(before, F.struct(previous_day.alias("day"), *key) == F.col("then"), "left").drop("then")


def _stored_before(store: Store, spec: Spec, own: list[datetime.date]) -> list[Run]:
    """The complete runs on the other days, back to each model's last one before this run's first."""
    found: list[Run] = []
    wanting = set(spec.models)
    for day in reversed([day for day in store.days() if day < own[-1] and day not in own]):
        runs, _ = store.runs([day], wanting)
        found += [run for run in runs if _measures_the_same(run, spec, own[0])]
        wanting -= {run["model"] for run in runs if day < own[0]}
        if not wanting:
            break
    return found


def _measures_the_same(run: Run, spec: Spec, today: datetime.date) -> bool:
    then, now = (
        across_days(Spec.from_json(run["spec"]), run["model"], run["date"]),
        across_days(spec, run["model"], today),
    )
    return all(then[name] == now[name] for name in ("where", "label", "positive", "weight"))
