"""Reading and checking a model's scores."""

from collections.abc import Callable

from pyspark.sql import Column
from pyspark.sql import functions as F

from scoretally.metrics.cells import POSITIVE, Model
from scoretally.rows.columns import Field
from scoretally.rows.reader import NOT_FINITE, Reader, not_finite

_FAR_FROM_ONE = 0.05
_SHORT_ARRAY = 32


def read_scores(reader: Reader, name: str, fields: list[Field], model: Model, positions: tuple[int, ...]) -> None:
    """Read a double for a binary model, and otherwise an array of doubles in the order of the classes."""
    first, classes = fields[0], len(model.classes)
    if model.task == "binary" and (len(fields) > 1 or not first.is_array):
        field = fields[positions[POSITIVE]] if positions else first
        score = reader.number(name, field)
        _check(reader, field, model, not_finite(score), score, score)
        return

    if len(fields) > 1:
        in_order = F.array([fields[position].number() for position in positions])
        first = first.standing_for(fields)
    else:
        in_order = first.numbers()
    scores = reader.read(f"{name}_pair" if model.task == "binary" else name, in_order)
    reader.empty.append(F.array_max(scores).isNull())
    reader.invalid(first, "missing", scores.isNull(), model.name)
    reader.invalid(first, f"not {classes} scores long", F.size(scores) != classes, model.name)
    if model.task == "binary":
        score = reader.derive(name, F.get(scores, positions[POSITIVE]))
        _check(reader, first, model, not_finite(score), score, score)
        return

    total = reader.derive(f"{name}_total", array_sum(scores, classes))
    _check(reader, first, model, not_finite(total), F.array_min(scores), F.array_max(scores))
    if model.task == "multiclass" and model.score_type == "probability":
        hint = "For scores that are not shares of 1, add --score-type raw."
        reader.invalid(first, "far from summing to 1", F.abs(total - 1) > _FAR_FROM_ONE, model.name, hint=hint)


def _check(reader: Reader, field: Field, model: Model, unreadable: Column, lowest: Column, highest: Column) -> None:
    reader.invalid(field, NOT_FINITE, unreadable, model.name)
    if model.score_type == "probability":
        hint = "For margins, logits or ranks, add --score-type raw."
        reader.invalid(field, "outside [0, 1]", (lowest < 0) | (highest > 1), model.name, hint=hint)


def array_sum(values: Column, length: int, term: Callable[[Column], Column] = lambda value: value) -> Column:
    """The sum of a term of each element. A short one is spelled out, since Spark does not compile `aggregate`."""
    if length <= _SHORT_ARRAY:
        return sum((term(F.get(values, index)) for index in range(length)), start=F.lit(0.0))
    return F.aggregate(values, F.lit(0.0), lambda total, value: total + term(value))
