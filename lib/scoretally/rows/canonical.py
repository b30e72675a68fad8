"""The user's columns to canonical rows, each checked by the input rules."""

import operator
import sys
from dataclasses import dataclass
from functools import reduce

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from scoretally.errors import InputError, listing
from scoretally.metrics.cells import Model
from scoretally.rows.census import Census, class_code
from scoretally.rows.checks import PASSED, Check, first_failed
from scoretally.rows.classes import MISSING, UNKNOWN, Classes
from scoretally.rows.columns import Field, find
from scoretally.spec import Spec

_LARGEST = sys.float_info.max
_LARGEST_WEIGHT = 1e15


@dataclass(frozen=True)
class Fields:
    """The columns that a spec names."""

    label: Field
    scores: dict[str, Field]
    predictions: dict[str, Field]
    weight: Field | None
    segments: list[Field]

    @classmethod
    def of(cls, source: DataFrame, spec: Spec) -> "Fields":
        """Find them all, so that a wrong name is refused before any row is read."""
        for columns in spec.score.values():
            if len(columns) > 1:
                raise InputError(f"A binary model has one score column, not {listing(columns)}. Repeat --score.")
        fields = cls(
            label=find(source, spec.label, "label"),
            scores={model: find(source, columns[0], "score") for model, columns in spec.score.items()},
            predictions={model: find(source, name, "prediction") for model, name in spec.prediction.items()},
            weight=find(source, spec.weight, "weight") if spec.weight else None,
            segments=[find(source, name, "by") for name in spec.segment_columns],
        )
        for field in fields.segments:
            field.require(T.AtomicType, T.NullType, wanted="a column of single values")
        return fields


@dataclass(frozen=True)
class Rows:
    """Canonical rows.

    `frame` has `s0`, `s1`, ... for the segment columns, `failed` (see `first_failed`) and `actual`; `score_0` and
    `predicted_0` for the first model, as far as it has them, and so on; `weight` where rows are weighted; and `copies`
    where a row stands for several.
    """

    frame: DataFrame
    checks: list[Check]
    models: tuple[Model, ...]
    #: Each model's thresholds, rounded as its score column is.
    cutoffs: tuple[tuple[float, ...], ...]


def canonical_rows(
    source: DataFrame, spec: Spec, fields: Fields, classes: Classes, census: Census, *, find_blanks: bool
) -> Rows:
    """Read and check the columns that the spec names. `find_blanks` sets apart rows where they are all empty."""
    columns = {f"s{index}": field.value for index, field in enumerate(fields.segments)}
    blank = [F.col(name).isNull() for name in columns]

    def read(name: str, value: Column) -> Column:
        # Checks refer to the column by name, or Spark would read it anew in each of them.
        columns[name] = value
        return F.col(name)

    def read_class(name: str, field: Field) -> Column:
        return read(name, class_code(field, classes.codes(census.spellings[field.name])))

    not_a_class = f"neither {classes.names[0]!r} nor {classes.names[1]!r}"
    actual = read_class("label", fields.label)
    blank.append(actual == MISSING)
    if spec.missing_label is not None:
        filler = classes.codes({spec.missing_label: 0}).get(spec.missing_label)
        if filler is None:
            raise InputError(f"--missing-label {spec.missing_label!r} is {not_a_class}.")
        actual = F.when(actual == MISSING, filler).otherwise(actual)
    derived = {"actual": actual}
    checks = [
        Check("unlabelled", "missing", fields.label, actual == MISSING),
        Check("invalid", not_a_class, fields.label, actual == UNKNOWN, needs_census=True),
    ]

    if fields.weight:
        weight = read("weight", fields.weight.number())
        checks += _weight_checks(fields.weight, weight, spec)
        if spec.weight_type == "frequency":
            derived["copies"] = F.when(weight.between(0, _LARGEST_WEIGHT), F.ceil(weight)).otherwise(1)

    for index, model in enumerate(spec.models):
        if field := fields.scores.get(model):
            score = read(f"score_{index}", field.number())
            blank.append(score.isNull() | F.isnan(score))
            checks += _score_checks(field, score, model, spec)
        if field := fields.predictions.get(model):
            predicted = read_class(f"predicted_{index}", field)
            blank.append(predicted == MISSING)
            checks += [
                Check("invalid", "missing", field, predicted == MISSING, model),
                Check("invalid", not_a_class, field, predicted == UNKNOWN, model, needs_census=True),
            ]

    if find_blanks:
        checks.insert(0, Check("blank", "empty", fields.label, reduce(operator.and_, blank)))
    columns |= {check.field.as_typed: check.field.value for check in checks}
    frame = source.select([value.alias(name) for name, value in columns.items()])
    frame = frame.withColumns({**derived, "failed": first_failed(checks)})
    models = tuple(_model(spec, name, classes) for name in spec.models)
    cutoffs = tuple(_rounded_like(fields.scores.get(model.name), model.thresholds) for model in models)
    return Rows(frame, checks, models, cutoffs)


def is_used() -> Column:
    """Whether a canonical row passed every check."""
    return F.col("failed") == PASSED


def _not_finite(value: Column) -> Column:
    # Spark sorts NaN above everything, so this catches it too.
    return value.isNull() | (F.abs(value) > _LARGEST)


def _weight_checks(field: Field, weight: Column, spec: Spec) -> list[Check]:
    checks = [
        Check("invalid", "missing or not a finite number", field, _not_finite(weight)),
        Check("invalid", "negative", field, weight < 0),
        Check("invalid", f"above {_LARGEST_WEIGHT:.0e}", field, weight > _LARGEST_WEIGHT),
    ]
    if spec.weight_type == "frequency":
        hint = "Weights that are not counts of rows need --weight-type sampling."
        checks.append(Check("invalid", "not a whole number", field, weight != F.floor(weight), hint=hint))
    return checks


def _score_checks(field: Field, score: Column, model: str, spec: Spec) -> list[Check]:
    checks = [Check("invalid", "missing or not a finite number", field, _not_finite(score), model)]
    if spec.score_type == "probability":
        hint = "For margins, logits or ranks, add --score-type raw."
        checks.append(Check("invalid", "outside [0, 1]", field, (score < 0) | (score > 1), model, hint))
    return checks


def _model(spec: Spec, name: str, classes: Classes) -> Model:
    return Model(
        name=name,
        task="binary",
        classes=classes.names,
        score_type=spec.score_type if name in spec.score else None,
        thresholds=spec.thresholds_of(name),
        decides=name in spec.prediction,
        tolerance=spec.tolerance,
    )


def _rounded_like(score: Field | None, thresholds: tuple[float, ...]) -> tuple[float, ...]:
    """A float32 0.7 is less than the double 0.7, yet it must pass a threshold of 0.7."""
    single = score is not None and isinstance(score.kind, T.FloatType)
    return tuple(float(np.float32(value)) if single else value for value in thresholds)
