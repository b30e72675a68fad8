"""The bins that scores fall in, and their splitting.

A higher score never gets a lower bin, or a lower `part` inside its bin. That is all that the results rely on: the
bounds come from the scores that each cell really holds.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.metrics.cells import BANDS
from scoretally.rows.constants import look_up

_PER_LOGIT = 64
_FINE_LOGITS = 40  # further down, a bin is a whole unit of logit wide
_PER_LOG = {"raw": 512, "amount": 8}
_LOG_RANGE = 746  # no double but 0 has a logarithm this large

#: The `step` of a bin that is kept whole, and of one that has a cell for each distinct score.
WHOLE, DISTINCT = math.inf, 0.0

#: How many neighbouring pieces of a bin get places of their own in a hash table.
PIECES = 1024


def bin_count(grid: str) -> int:
    """Bins are numbered from 0 to one less than this."""
    return 2 * (_FINE_LOGITS * _PER_LOGIT if grid == "probability" else _middle(grid)) + _LOG_RANGE


def _middle(grid: str) -> int:
    return 2 * _LOG_RANGE * _PER_LOG[grid]


def bin_of(score: Column, grid: str) -> Column:
    """A valid score's bin: even in logit for a `probability`, and in signed log|x| for a `raw` score or an `amount`.

    A probability's bin also steps up at the edge of each band of calibration.
    """
    if grid == "probability":
        fine = F.log(score / (1 - score)) * _PER_LOGIT + (_FINE_LOGITS * _PER_LOGIT + _LOG_RANGE)
        return (
            F.when(score == 1, bin_count(grid) - 1)
            .when(score > math.exp(-_FINE_LOGITS), fine.cast("long") + F.ceil(score * BANDS))
            .when(score > 0, (F.log(score) + _LOG_RANGE + 1).cast("long"))
            .otherwise(0)
        )
    size = (F.log(F.abs(score)) + _LOG_RANGE) * _PER_LOG[grid]
    middle = _middle(grid)
    return F.when(score == 0, middle).otherwise((F.signum(score) * size).cast("long") + middle)


@dataclass(frozen=True)
class Splits:
    """The `step` for the bins of each model. `steps` is keyed by model and bin, and `elsewhere` is for the rest."""

    steps: Mapping[tuple[int, int], float] = field(default_factory=dict)
    elsewhere: float = WHOLE
    #: For some models, a score that is a piece by itself.
    ties: Mapping[int, float] = field(default_factory=dict)

    @property
    def none(self) -> bool:
        """Whether every bin is whole."""
        return not self.steps and not self.ties and self.elsewhere == WHOLE

    @property
    def exact(self) -> bool:
        """Whether every distinct score has a cell."""
        return not self.steps and self.elsewhere == DISTINCT

    def with_part(self, cells: DataFrame, score: Column, grid: str) -> DataFrame:
        """Add `step` and `part` to a frame that has `model` and `bin`."""
        piece = part = part_of(score, F.col("step"))
        for model, tie in self.ties.items():
            edge = F.when(score == tie, tie).when(score > tie, math.nextafter(tie, math.inf)).otherwise(-math.inf)
            here = (F.col("model") == model) & (F.col("bin") == bin_of(F.lit(tie), grid))
            part = F.when(here, F.greatest(edge, F.when(F.col("step") != WHOLE, piece))).otherwise(part)
        return self.with_step(cells).withColumn("part", F.coalesce(part, F.lit(0.0)))

    def with_step(self, cells: DataFrame) -> DataFrame:
        """Add `step` to a frame that has `model` and `bin`."""
        if not self.steps:
            return cells.withColumn("step", F.lit(self.elsewhere))
        # One long makes a far faster join key than two columns.
        place = F.shiftleft(F.col("model").cast("long"), 32) + F.col("bin")
        steps = {(model << 32) + bin_: step for (model, bin_), step in self.steps.items()}
        return look_up(cells, place, steps, ("long", "double"), "step").fillna({"step": self.elsewhere})


def part_of(score: Column, step: Column) -> Column:
    """The lower edge of a score's piece of its bin. Steps are powers of two, so this is exact."""
    return F.when(step == WHOLE, 0.0).when(step == DISTINCT, score).otherwise(F.floor(score / step) * step)


def piece_of(score: Column, step: Column) -> Column:
    """A small number that tells a piece from its neighbours, as the low bits of its `part` do not."""
    return F.coalesce(F.when(step > DISTINCT, F.floor(score / step)), F.lit(0)).bitwiseAND(PIECES - 1)


def step_for(low: float, high: float, pieces: float) -> float:
    """A power of two that cuts a range into at least so many pieces; `DISTINCT` where doubles are not that fine."""
    width = (high - low) / pieces
    if width <= math.ulp(max(abs(low), abs(high))):
        return DISTINCT
    return math.ldexp(1.0, math.frexp(width)[1] - 1)
