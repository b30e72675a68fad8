"""Metrics of the probabilities' values."""

import numpy as np

from scoretally.metrics.cells import Array, Cells, Model, sum_by
from scoretally.metrics.estimate import NO_ROWS, Estimate, ratio

EPSILON = float(np.finfo(np.float64).eps)


class Losses:
    """Each segment's summed losses."""

    def __init__(self, cells: Cells, model: Model, weight: Array) -> None:
        # Two classes' squared errors are equal, and scikit-learn counts only one of them.
        self.counted_twice = model.task == "multiclass" and len(model.classes) == 2
        self.weight = weight
        self.log, self.squared, self.clipped = (
            sum_by(cells.segment, values, len(weight))
            for values in (cells.loss, cells.error_sq, cells.rows * cells.clipped)
        )


def log_loss(losses: Losses) -> Estimate:
    """The mean of -ln(the probability given to the true class)."""
    clipped = losses.clipped > 0
    notes = np.full(len(clipped), None, dtype=object)
    notes[clipped] = [f"rows clipped at float64's epsilon: {rows:.0f}" for rows in losses.clipped[clipped]]
    return ratio(losses.log, losses.weight, NO_ROWS).noting(clipped, notes)


def brier(losses: Losses) -> Estimate:
    """The mean squared difference between the probability and the outcome."""
    return ratio(losses.squared / (1 + losses.counted_twice), losses.weight, NO_ROWS)
