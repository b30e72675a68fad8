"""Metrics of the order of the scores, and the bins to blame where their bounds are too wide."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scoretally.metrics.cells import POSITIVE, Array, Cells, Kind, Model, sum_by
from scoretally.metrics.estimate import Estimate, divide, ratio
from scoretally.metrics.ordering import Axis, settle

DEFAULT_TOLERANCE = 0.005


class Ranking:
    """One curve for each segment and scored class. Arrays of sums have a row a segment and a column a class."""

    def __init__(self, cells: Cells, model: Model, segments: int) -> None:
        cells = cells.where((cells.kind == Kind.SCORE) & (cells.weight > 0))
        self.model = model
        self.shape = (segments, len(model.classes))
        self.curve = cells.segment * self.shape[1] + cells.scored
        self.axis = Axis(self.curve, cells.low, cells.high)
        if np.isnan(cells.credit).any():
            credit, slack = settle(cells, self.axis)
            cells = replace(cells, credit=credit, slack=slack)
        self.cells = cells
        self.positive = cells.actual == cells.scored
        self.positives, self.negatives = self.sides(cells.weight)
        self.precision_credit, self.pair_credit = self.sides(cells.credit)
        self.precision_slack, self.pair_slack = self.sides(cells.slack)

    def sides(self, values: Array) -> tuple[Array, Array]:
        """The sum of the values over each curve's positive cells, and over its negative cells."""
        sums = sum_by(self.curve * 2 + self.positive, values, 2 * self.shape[0] * self.shape[1])
        return sums[1::2].reshape(self.shape), sums[::2].reshape(self.shape)


def roc_auc_by_class(ranking: Ranking) -> Estimate:
    """The chance that a row of the class scores above a row that is not, a tie counting half."""
    pairs = ranking.positives * ranking.negatives
    area = ratio(np.minimum(ranking.pair_credit, pairs), pairs, "no negative rows", slack=ranking.pair_slack)
    return area.undefined(ranking.positives == 0, "no positive rows")


def average_precision_by_class(ranking: Ranking) -> Estimate:
    """The mean, over the rows of the class, of the precision at that row's score."""
    return ratio(ranking.precision_credit, ranking.positives, "no positive rows", slack=ranking.precision_slack)


def roc_auc(ranking: Ranking) -> Estimate:
    """The area under the ROC curve."""
    return roc_auc_by_class(ranking).of_class(POSITIVE)


def average_precision(ranking: Ranking) -> Estimate:
    """The step-wise area under the precision-recall curve."""
    return average_precision_by_class(ranking).of_class(POSITIVE)


def blame(ranking: Ranking) -> dict[str, Array]:
    """The bins to split, and by what factor their segment's bound is too wide.

    A curve's AUC answers for its negative cells and its average precision for its positive ones. Where either is over
    its tolerance, the cells with the most slack are blamed, until the rest make up half the tolerance at most.
    """
    cells = ranking.cells
    auc_limit, precision_limit = _tolerances(ranking)
    allowed_pairs = auc_limit * ranking.positives * ranking.negatives
    allowed = np.stack([allowed_pairs, precision_limit * ranking.positives], axis=-1).ravel()
    side = ranking.curve * 2 + ranking.positive
    total = sum_by(side, cells.slack, len(allowed))

    suspects = np.flatnonzero((total > allowed)[side] & (cells.slack > 0))
    suspects = suspects[np.argsort(cells.slack[suspects])]
    so_far = pd.Series(cells.slack[suspects]).groupby(side[suspects]).cumsum().to_numpy()
    guilty = suspects[so_far > allowed[side[suspects]] / 2]
    excess = divide(total, allowed, np.inf)[side[guilty]]
    return {"segment": cells.segment[guilty], "bin": cells.bin[guilty], "excess": excess}


def _tolerances(ranking: Ranking) -> tuple[Array | float, Array | float]:
    """The widest bound accepted on each curve's AUC, and on its average precision."""
    if ranking.model.tolerance is not None:
        return ranking.model.tolerance, ranking.model.tolerance
    p, n = ranking.sides(ranking.cells.rows)
    auc, precision = roc_auc_by_class(ranking).value, average_precision_by_class(ranking).value
    # Hanley and McNeil's variance for the AUC, and a proportion's for the average precision.
    spread = auc * (1 - auc) + (p - 1) * (auc / (2 - auc) - auc**2) + (n - 1) * (2 * auc**2 / (1 + auc) - auc**2)
    auc_limit, precision_limit = (
        np.maximum(DEFAULT_TOLERANCE, np.sqrt(np.fmax(variance, 0.0)) / 10)
        for variance in (divide(spread, p * n), divide(precision * (1 - precision), p))
    )
    return auc_limit, precision_limit
