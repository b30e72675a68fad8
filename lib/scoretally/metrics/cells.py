"""A tally's cells as arrays, and what the metrics must know about the model that they describe."""

from dataclasses import dataclass, fields
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Array = NDArray[Any]

#: A binary task's classes are always in this order.
NEGATIVE, POSITIVE = 0, 1


class Kind(IntEnum):
    """What a cell counts."""

    SKIPPED = 0  # rows left out; `actual` is the check that they failed
    SCORE = 1  # rows whose score for the class `scored` is in one bin; `predicted` is how many thresholds it passed
    DECISION = 2  # rows of the class `actual` that were given the class `predicted`


@dataclass(frozen=True)
class Model:
    """One model under evaluation."""

    name: str
    task: str
    classes: tuple[str, ...]
    score_type: str | None
    thresholds: tuple[float, ...]
    decides: bool
    tolerance: float | None

    @property
    def counted_in(self) -> tuple[Kind, int]:
        """The `kind` and `scored` of the cells that hold each used row exactly once."""
        return (Kind.DECISION, 0) if self.decides else (Kind.SCORE, POSITIVE)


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
    rows: Array
    weight: Array
    low: Array
    high: Array
    loss: Array
    error_sq: Array
    #: The cell's part in a ranking metric and its uncertainty (see `ordering.settle`). NaN until they are known.
    credit: Array
    slack: Array

    @classmethod
    def of(cls, frame: pd.DataFrame, segment: Array) -> "Cells":
        """Take the arrays from a frame's columns. A sum that the frame lacks is NaN."""
        absent = np.full(len(frame), np.nan)
        columns = {name: frame[name].to_numpy() if name in frame else absent for name in _COLUMNS}
        return cls(segment=segment, **columns)

    def where(self, chosen: Array) -> "Cells":
        """The cells that a mask chooses."""
        return self if chosen.all() else Cells(**{name: values[chosen] for name, values in vars(self).items()})


_COLUMNS = [field.name for field in fields(Cells)][1:]


def sum_by(index: Array, values: Array, size: int) -> Array:
    """The sum of the values at each index, as floats: counts overflow when they are multiplied."""
    return np.bincount(index, values, size).astype(np.float64, copy=False)


def sum_by_class(segment: Array, label: Array, values: Array, shape: tuple[int, int]) -> Array:
    """The sum of the values, with a row for each segment and a column for each class."""
    return sum_by(segment * shape[1] + label, values, shape[0] * shape[1]).reshape(shape)
