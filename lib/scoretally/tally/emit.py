"""The cells that each row emits. A task is a list of emitters; everything after this is the same for all tasks."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.metrics.cells import POSITIVE, Kind, Model
from scoretally.rows.canonical import Rows, is_used, passed
from scoretally.rows.columns import with_columns
from scoretally.rows.constants import constant_array
from scoretally.rows.scores import array_sum

_KEYS = ("scored", "actual", "predicted", "bin")
#: `score` is what is binned, `truth` is the probability given to what happened, and `error` is output less outcome.
_VALUES = ("score", "truth", "error", "error_sq")


@dataclass(frozen=True)
class _Emitter:
    """Up to `width` cells of each used row. `columns` takes a cell's position, and what it leaves out is 0 or null."""

    kind: Kind
    columns: Callable[[Column], dict[str, Column]]
    width: int = 1
    #: The positions that a row emits, where that is not all of them.
    only: Column | None = None


@dataclass(frozen=True)
class _Output:
    """One model's canonical columns. `shared` collects what several of a row's cells need, to be computed once."""

    model: Model
    score: Column
    predicted: Column
    cutoffs: tuple[float, ...]
    shared: dict[str, Column]

    def once(self, value: Column) -> Column:
        name = f"shared_{len(self.shared)}"
        self.shared[name] = F.when(is_used(), value)
        return F.col(name)


def binary_values(model: Model, score: Column, actual: Column) -> dict[str, Column]:
    """Those of the values that a binary model's metrics need."""
    error, values = score - actual, {}
    if "Ranking" in model.reads:
        values["score"] = score
    if "Losses" in model.reads:
        values |= {"truth": F.abs(score - (1 - actual)), "error_sq": error * error}  # no branch on the label
    if "Calibration" in model.reads:
        values["error"] = error
    return values


def _binary(output: _Output) -> Iterator[_Emitter]:
    model, score, actual = output.model, output.score, F.col("actual")
    if model.score_type:
        cell = {"scored": F.lit(POSITIVE), "actual": actual, "predicted": passed(score, output.cutoffs)}
        yield _Emitter(Kind.SCORE, lambda _: cell | binary_values(model, score, actual))
    if model.decides:
        yield _Emitter(Kind.DECISION, lambda _: {"actual": actual, "predicted": output.predicted})


def _multiclass(output: _Output) -> Iterator[_Emitter]:
    model, scores, actual = output.model, output.score, F.col("actual")
    classes, own = len(model.classes), F.get(scores, actual)
    decision = {"actual": actual, "predicted": output.predicted}
    if "Losses" in model.reads:
        squares = output.once(array_sum(scores, classes, lambda score: score * score))
        decision |= {"truth": own, "error_sq": F.greatest(squares - 2 * own + 1, F.lit(0.0))}
    if "top_k_accuracy" in model.metrics:
        # As in scikit-learn, the later class wins a tie here.
        ahead = F.filter(scores, lambda score, at: (score > own) | ((score == own) & (at > actual)))
        decision["bin"] = output.once((F.size(ahead) < F.lit(model.top_k)).cast("int"))
    yield _Emitter(Kind.DECISION, lambda _: decision)

    def score_cell(at: Column) -> dict[str, Column]:
        whose = actual if model.compares_pairs else F.when(actual == at, at).otherwise(classes)
        return {"scored": at, "actual": whose, "score": F.get(scores, at)}

    if "Ranking" in model.reads:
        yield _Emitter(Kind.SCORE, score_cell, classes)


def _multilabel(output: _Output) -> Iterator[_Emitter]:
    model, scores, actual = output.model, output.score, F.col("actual")
    classes = len(model.classes)

    def reaching(cutoff: float) -> Column:
        return F.array_compact(F.transform(scores, lambda score, at: F.when(score >= cutoff, at)))

    def sizes(index: int, predicted: Column, _: Column) -> dict[str, Column]:
        shared = F.size(F.array_intersect(actual, predicted))
        return {"scored": F.lit(index), "actual": F.size(actual), "predicted": F.size(predicted), "bin": shared}

    def membership(index: int, predicted: Column, at: Column) -> dict[str, Column]:
        has, given = (F.array_contains(members, at).cast("int") for members in (actual, predicted))
        return {"scored": at, "actual": has, "predicted": given, "bin": F.lit(index)}

    def score_cell(at: Column) -> dict[str, Column]:
        whose = F.when(F.array_contains(actual, at), at).otherwise(classes)
        return {"scored": at, "actual": whose, "score": F.get(scores, at)}

    sets = [*([output.predicted] if model.decides else []), *(output.once(reaching(t)) for t in output.cutoffs)]
    # With no way of deciding, an empty prediction still counts the rows and their classes.
    for index, predicted in enumerate(sets or [constant_array([], "int")]):
        yield _Emitter(Kind.SET, partial(sizes, index, predicted))
        yield _Emitter(Kind.DECISION, partial(membership, index, predicted), classes, F.array_union(actual, predicted))
    if "Ranking" in model.reads:
        yield _Emitter(Kind.SCORE, score_cell, classes)


def _regression(output: _Output) -> Iterator[_Emitter]:
    error = output.predicted - F.col("actual")
    yield _Emitter(Kind.MOMENTS, lambda _: {"score": F.col("actual"), "error": error, "error_sq": error * error})


_TASKS = {"binary": _binary, "multiclass": _multiclass, "multilabel": _multilabel, "regression": _regression}


def emit(rows: Rows) -> DataFrame:
    """One row for each emitted cell: `model`, `kind`, the keys, and the values that some emitter gives.

    A row that failed a check emits one `SKIPPED` cell for each model.
    """
    shared: dict[str, Column] = {}
    owners, emitters = [], []
    for index, model in enumerate(rows.models):
        output = _Output(model, F.col(f"score_{index}"), F.col(f"predicted_{index}"), rows.cutoffs[index], shared)
        for emitter in _TASKS[model.task](output):
            owners.append(index)
            emitters.append(emitter)

    # Each cell that a row might emit has a numbered slot. Exploding those allocates nothing, as structs would.
    *firsts, slots = accumulate((emitter.width for emitter in emitters), initial=0)
    frame, slot, used = with_columns(rows.frame, shared), F.col("slot"), is_used()
    if slots > 1:
        leading = constant_array([firsts[owners.index(model)] for model in range(len(rows.models))], "int")
        frame = frame.withColumn("slot", F.explode(F.when(used, _slots(emitters, firsts)).otherwise(leading)))
    cells = [emitter.columns(slot - first) for emitter, first in zip(emitters, firsts, strict=True)]

    def choose(values: list[Column]) -> Column:
        chosen = values[-1]
        for value, end in reversed(list(zip(values, firsts[1:], strict=False))):
            chosen = F.when(slot < end, value).otherwise(chosen)
        return chosen

    def own(name: str, absent: Column, skipped: Column) -> Column:
        return F.when(used, choose([cell.get(name, absent) for cell in cells])).otherwise(skipped).alias(name)

    zero, null = F.lit(0), F.lit(None).cast("double")
    return frame.select(
        *passed_through(frame),
        *(name for name in frame.columns if name in ("weight", "copies")),
        choose([F.lit(owner) for owner in owners]).alias("model"),
        F.when(used, choose([F.lit(int(each.kind)) for each in emitters])).otherwise(int(Kind.SKIPPED)).alias("kind"),
        *(own(name, zero, F.col("failed") if name == "actual" else zero) for name in _KEYS),
        *(own(name, null, null) for name in _VALUES if any(name in cell for cell in cells)),
    )


def passed_through(frame: DataFrame) -> list[str]:
    """The columns that say which segment a row is of, which each of its cells keeps."""
    return [name for name in frame.columns if re.fullmatch(r"day|s\d+(_code)?", name)]


def _slots(emitters: list[_Emitter], firsts: list[int]) -> Column:
    """The slots that a used row fills."""
    placed = list(zip(emitters, firsts, strict=True))
    always = [first + at for emitter, first in placed if emitter.only is None for at in range(emitter.width)]
    sometimes = [_shifted(emitter.only, first) for emitter, first in placed if emitter.only is not None]
    return reduce(F.concat, sometimes, constant_array(always, "int"))


def _shifted(positions: Column, first: int) -> Column:
    return F.transform(positions, lambda at: at + first)
