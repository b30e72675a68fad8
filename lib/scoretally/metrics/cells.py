"""A tally's cells as arrays, and what the metrics must know about the model that they describe."""

from dataclasses import dataclass, fields
from enum import IntEnum
from statistics import NormalDist
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]

#: A binary task's classes are always in this order.
NEGATIVE, POSITIVE = 0, 1
#: The `scored` of the curve that takes the scores of all classes together.
POOLED = -1
#: Calibration is judged in this many equal bands of probability, and no bin straddles two.
BANDS = 10


class Kind(IntEnum):
    """What a cell counts, and what its key then means. Stored tallies hold these numbers."""

    #: Rows left out. `actual` is the check that they failed.
    SKIPPED = 0
    #: Rows whose score for the class `scored` is in one bin. `actual` is their class, or one past the last class for
    #: "some other"; `predicted` is how many thresholds they passed.
    SCORE = 1
    #: Rows of the class `actual` that were given the class `predicted`; `bin` is 1 if theirs was in the top k. In a
    #: multilabel task the two are 0 or 1, for the class `scored`, and `bin` is the way of deciding.
    DECISION = 2
    #: Multilabel rows with `actual` true classes, `predicted` ones and `bin` shared, by the way of deciding `scored`.
    SET = 3
    #: Regression rows whose label is in one bin.
    MOMENTS = 4
    #: A score cell of the reference day, beside those of the day that is evaluated. It is never stored.
    REFERENCE = 5


def remoteness(threshold: float) -> float:
    """Orders the ways of deciding: a model's own predictions, and then its thresholds from 0.5 outwards."""
    return -1.0 if threshold != threshold else abs(threshold - 0.5) + 1e-12 * (threshold > 0.5)


@dataclass(frozen=True)
class Model:
    """One model. Its ways of deciding are its own predictions, if it `decides`, and then its thresholds."""

    name: str
    task: str
    classes: tuple[str, ...]
    score_type: str | None
    thresholds: tuple[float, ...]
    decides: bool
    top_k: int | None = None
    tolerance: float | None = None
    #: Whether rows have sampling weights, which unlike counts do not say how much evidence there is.
    sampled: bool = False
    has_reference: bool = False
    #: Whether the run has thousands of small segments, whose whole curves would be as large as the input.
    among_many: bool = False
    confidence: float = 0.95
    #: What a false positive and a false negative cost.
    costs: tuple[float, float] | None = None
    metrics: tuple[str, ...] = ()
    class_metrics: frozenset[str] = frozenset()
    #: The names of the states that those metrics read, such as `Ranking`.
    reads: frozenset[str] = frozenset()

    @property
    def counted_in(self) -> tuple[Kind, int]:
        """The `kind` and `scored` of the cells that hold each used row exactly once."""
        if self.task in ("multilabel", "regression"):
            return (Kind.SET if self.task == "multilabel" else Kind.MOMENTS), 0
        return (Kind.DECISION, 0) if self.decides else (Kind.SCORE, POSITIVE)

    @property
    def usual_thresholds(self) -> list[float]:
        """Its thresholds, from the nearest to 0.5 outwards."""
        return sorted(self.thresholds, key=remoteness)

    @property
    def z(self) -> float:
        """How many standard errors an interval reaches to each side."""
        return NormalDist().inv_cdf((1 + self.confidence) / 2)

    @property
    def compares_pairs(self) -> bool:
        """Whether score cells must keep their rows' true class, for one-vs-one AUC."""
        return any(name.startswith("roc_auc_ovo") for name in self.metrics)


@dataclass(frozen=True)
class Cells:
    """One entry for each cell. `segment` numbers the segments from 0; `tally.cells` describes the rest."""

    segment: Array
    kind: Array
    scored: Array
    actual: Array
    predicted: Array
    clipped: Array
    bin: Array
    part: Array
    rows: Array
    weight: Array
    weight_sq: Array
    low: Array
    high: Array
    loss: Array
    error: Array
    error_sq: Array
    offset: Array
    offset_sq: Array
    #: The cell's part in a ranking metric and its uncertainty (see `ordering.settle`). NaN until they are known.
    credit: Array
    slack: Array

    @classmethod
    def of(cls, frame: pd.DataFrame, segment: Array) -> "Cells":
        """Take the arrays from a frame's columns. A sum that the frame lacks is NaN."""
        absent = np.full(len(frame), np.nan)
        columns = {name: frame[name].to_numpy() if name in frame else absent for name in _COLUMNS}
        if np.isnan(columns["weight_sq"]).all():  # a weight that counts rows is a sum of ones
            columns["weight_sq"] = columns["weight"]
        return cls(segment=segment, **columns)

    def where(self, chosen: Array) -> "Cells":
        """The cells that a mask chooses."""
        if chosen.all():
            return self
        positions = np.flatnonzero(chosen)
        # Columns that are one array, as the absent ones are, stay so.
        taken = {id(values): values for values in vars(self).values()}
        taken = {key: values[positions] for key, values in taken.items()}
        return Cells(**{name: taken[id(values)] for name, values in vars(self).items()})


_COLUMNS = [field.name for field in fields(Cells)][1:]


def sum_by(index: Array, values: Array, size: int) -> Array:
    """The sum of the values at each index, as floats: counts overflow when they are multiplied."""
    return np.bincount(index, values, size).astype(np.float64, copy=False)


def sum_by_class(segment: Array, label: Array, values: Array, shape: tuple[int, int]) -> Array:
    """The sum of the values, with a row for each segment and a column for each class."""
    return sum_by(segment * shape[1] + label, values, shape[0] * shape[1]).reshape(shape)
