"""The user's columns to canonical rows, each checked by the input rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.errors import InputError
from scoretally.metrics.cells import Model
from scoretally.rows.checks import PASSED, Check
from scoretally.rows.classes import MISSING, UNKNOWN, as_number
from scoretally.rows.columns import Field, is_empty
from scoretally.rows.constants import constant_array, position_in
from scoretally.rows.days import day_number
from scoretally.rows.fields import Fields
from scoretally.rows.models import models_of
from scoretally.rows.reader import NOT_FINITE, Reader, not_finite
from scoretally.rows.scores import read_scores
from scoretally.rows.task import Task
from scoretally.spec import Spec
from scoretally.tables import band_names

_LARGEST_WEIGHT = 1e15
_LARGEST_AMOUNT = 1e100  # its square, times any weight and number of rows, is still a double


@dataclass(frozen=True)
class Rows:
    """Canonical rows.

    `frame` has `s0`, `s1`, ... for the segment columns, `failed` (see `first_failed`) and `actual`; `score_0` and
    `predicted_0` for the first model, as far as it has them, and so on; `weight` where rows are weighted; and `copies`
    where a row stands for several. `actual` and `predicted_0` are a class's code, an array of codes, or an amount.
    """

    frame: DataFrame
    checks: list[Check]
    #: How many days there are. `frame` has `day` where a column tells it, which is this number for a row with none.
    days: int
    models: tuple[Model, ...]
    #: Each model's thresholds, rounded as its scores are.
    cutoffs: tuple[tuple[float, ...], ...]
    #: For each segment column that holds a band's position, the bands' names.
    bands: dict[str, list[str]]
    #: For each model with scores, where the score of each scored class is read from.
    score_columns: dict[str, list[str]]

    @property
    def grid(self) -> str:
        """The kind of grid that the scores, or else the labels, are binned on."""
        return next((model.score_type for model in self.models if model.score_type), "amount")

    @property
    def segment_types(self) -> dict[str, str]:
        """The segment columns, and their SQL types."""
        return {name: kind for name, kind in self.frame.dtypes if re.fullmatch(r"s\d+", name)}

    def as_text(self, name: str, value: Column) -> Column:
        """A segment column's value as a tally holds it."""
        if name in self.bands:
            return constant_array(self.bands[name], "string")[value]
        return _text(value, self.segment_types[name])


def canonical_rows(source: DataFrame, spec: Spec, fields: Fields, task: Task, *, find_blanks: bool) -> Rows:
    """Read and check the columns that the spec names. `find_blanks` sets apart rows where they are all empty."""
    reader, models = Reader(), models_of(spec, task)
    if fields.date:
        day = reader.read("day_number", day_number(fields.date, spec))
        reader.invalid(fields.date, "missing, or not a day written as YYYY-MM-DD", day.isNull())
        reader.derive("day", F.coalesce(day, F.lit(len(spec.days))))
    _read_label(reader, fields.label, task, spec.missing_label)
    if fields.weight:
        _read_weight(reader, fields.weight, frequency=spec.weight_type == "frequency")

    bands = {}
    for index, (name, field) in enumerate(zip(spec.segment_columns, fields.segments, strict=True)):
        if name in spec.bucket:
            _read_band(reader, f"s{index}", field, spec.bucket[name])
            bands[f"s{index}"] = band_names(spec.bucket[name])
        else:
            reader.empty.append(reader.read(f"s{index}", field.value).isNull())

    score_columns = {}
    for index, model in enumerate(models):
        if scores := fields.scores.get(model.name):
            positions = task.positions.get(model.name, ())
            read_scores(reader, f"score_{index}", scores, model, positions)
            places = [scores[at].name if len(scores) > 1 else f"{scores[0].name}[{at}]" for at in positions]
            score_columns[model.name] = places[task.name == "binary" :] or [scores[0].name]
        if model.name in fields.predictions:
            field = fields.predictions[model.name]
            missing = _read_outcome(reader, f"predicted_{index}", field, task, model.name)
            reader.invalid(field, "missing", missing, model.name)
        elif task.name == "multiclass":
            own = F.col(f"score_{index}")
            reader.derive(f"predicted_{index}", position_in(own, F.array_max(own)))

    frame = reader.finish(source, fields.label, find_blanks=find_blanks)
    cutoffs = tuple(_rounded_like(fields.scores.get(model.name, []), model.thresholds) for model in models)
    return Rows(frame, reader.checks, len(spec.days) or 1, models, cutoffs, bands, score_columns)


def _text(value: Column, kind: str) -> Column:
    """A whole float is named as an integer, since pandas makes floats of a column on the day that it has a null."""
    if kind not in ("float", "double"):
        return value.cast("string")
    return F.when((F.abs(value) < 1e15) & (value % 1 == 0), value.cast("long").cast("string")).otherwise(
        value.cast("string")
    )


def is_used() -> Column:
    """Whether a canonical row passed every check."""
    return F.col("failed") == PASSED


def _read_outcome(reader: Reader, name: str, field: Field, task: Task, model: str | None = None) -> Column:
    """Read a label or a prediction, and check it unless it is missing. Returns whether it is."""
    if task.name == "regression":
        amount = reader.number(name, field)
        missing = is_empty(F.col(field.as_typed), field.kind)
        reader.invalid(field, "not a finite number", not_finite(amount) & ~missing, model)
        reader.invalid(field, f"beyond ±{_LARGEST_AMOUNT:.0e}", (F.abs(amount) > _LARGEST_AMOUNT) & ~missing, model)
        return missing

    codes, reason = task.codes.get(field.name), task.classes.outside
    hint = "--classes gives the class of each score's position." if task.positions else ""
    if task.name == "multilabel":
        members = reader.class_set(name, field, codes, len(task.classes.names))
        missing, unknown = members.isNull(), F.array_contains(members, UNKNOWN)
        if codes is None:
            reason, hint = f"not a 0 or 1 for each of the {len(task.classes.names)} classes", ""
    else:
        code = reader.class_code(name, field, task.codes[field.name])
        missing, unknown = code == MISSING, code == UNKNOWN
    reader.invalid(field, reason, unknown, model, hint=hint, needs_census=True)
    return missing


def _read_label(reader: Reader, field: Field, task: Task, missing_label: str | None) -> None:
    missing = _read_outcome(reader, "label", field, task)
    if missing_label is None:
        reader.checks.append(Check("unlabelled", "missing", field, missing))
        reader.derive("actual", F.col("label"))
        return
    filler = as_number(missing_label) if task.name == "regression" else task.classes.code(missing_label)
    if filler is None:
        why = "not a number" if task.name == "regression" else task.classes.outside
        raise InputError(f"--missing-label {missing_label!r} is {why}.")
    reader.derive("actual", F.when(missing, filler).otherwise(F.col("label")))


def _read_weight(reader: Reader, field: Field, *, frequency: bool) -> None:
    weight = reader.number("weight", field)
    reader.invalid(field, NOT_FINITE, not_finite(weight))
    reader.invalid(field, "negative", weight < 0)
    reader.invalid(field, f"above {_LARGEST_WEIGHT:.0e}", weight > _LARGEST_WEIGHT)
    if frequency:
        hint = "Weights that are not counts of rows need --weight-type sampling."
        reader.invalid(field, "not a whole number", weight != F.floor(weight), hint=hint)
        reader.derive("copies", F.when(weight.between(0, _LARGEST_WEIGHT), F.ceil(weight)).otherwise(1))


def _read_band(reader: Reader, name: str, field: Field, edges: Sequence[float]) -> None:
    value = reader.number(f"{name}_value", field)
    reader.invalid(field, "not a number", value.isNull() & ~is_empty(F.col(field.as_typed), field.kind))
    reader.derive(name, F.when(~F.isnan(value), passed(value, _rounded_like([field], edges))))


def passed(value: Column, cutoffs: Sequence[float]) -> Column:
    """How many of the cutoffs a value is at or above."""
    return sum(((value >= cutoff).cast("int") for cutoff in cutoffs), start=F.lit(0))


def _rounded_like(fields: list[Field], cutoffs: Sequence[float]) -> tuple[float, ...]:
    """A float32 0.7 is less than the double 0.7, yet it must pass a cutoff of 0.7."""
    single = bool(fields) and all(field.is_float32 for field in fields)
    return tuple(float(np.float32(value)) if single else value for value in cutoffs)
