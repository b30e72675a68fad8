"""Whether the ranking metrics' bounds are narrow enough, and which bins are to blame where they are not."""

import numpy as np
import pandas as pd

from scoretally.metrics.cells import POOLED, Array, Model, sum_by
from scoretally.metrics.estimate import divide
from scoretally.metrics.intervals import hanley_mcneil
from scoretally.metrics.ranking import Ranking, pair_shares

DEFAULT_TOLERANCE = 0.005
OVER_TOLERANCE = "the error bound is above the tolerance"


def blame(ranking: Ranking) -> dict[str, Array]:
    """The bins to split, and by what factor a bound that they add to is too wide.

    A curve's AUC answers for its negative cells, and its average precision for its positive ones. Averages over the
    classes are then within the tolerance too, except one-vs-one, which weighs the cells differently.
    """
    cells, model = ranking.cells, ranking.model
    auc_limit, precision_limit = _tolerances(ranking)
    allowed = np.stack(
        [auc_limit * ranking.positives * ranking.negatives, precision_limit * ranking.positives], axis=-1
    )
    allowed[:, POOLED, 1] = np.inf  # no metric reads the pooled curve's precision
    found = [_guilty(ranking.curve * 2 + ranking.positive, cells.slack, allowed.ravel())]
    if model.compares_pairs:
        for weighted in (False, True):
            slack = cells.slack * pair_shares(ranking, weighted=weighted)
            found.append(_guilty(cells.segment, slack, auc_limit[:, :POOLED].mean(axis=1)))
    guilty, excess = map(np.concatenate, zip(*found, strict=True))
    return {"segment": cells.segment[guilty], "bin": cells.bin[guilty], "excess": excess}


def note_excess(table: dict[str, Array], blamed: Array, model: Model) -> None:
    """Mark the bounds that are too wide. Another scan narrows them, but a rollup has none, and the note stays."""
    limit = DEFAULT_TOLERANCE if model.tolerance is None else model.tolerance
    over = np.flatnonzero(np.isin(table["segment"], blamed) & (table["error_bound"] > limit))
    table["note"][[row for row in over if table["metric"][row].startswith(("roc_auc", "average_"))]] = OVER_TOLERANCE


def _guilty(account: Array, slack: Array, allowed: Array) -> tuple[Array, Array]:
    """In each account that is over what it is allowed, the cells with most slack, until the rest make up half that."""
    total = sum_by(account, slack, len(allowed))
    suspects = np.flatnonzero((total > allowed)[account] & (slack > 0))
    suspects = suspects[np.argsort(slack[suspects])]
    so_far = pd.Series(slack[suspects]).groupby(account[suspects]).cumsum().to_numpy()
    guilty = suspects[so_far > allowed[account[suspects]] / 2]
    return guilty, divide(total, allowed, np.inf)[account[guilty]]


def _tolerances(ranking: Ranking) -> tuple[Array, Array]:
    """The widest bound accepted on each curve's AUC, and on its average precision."""
    if ranking.model.tolerance is not None:
        return np.full(ranking.shape, ranking.model.tolerance), np.full(ranking.shape, ranking.model.tolerance)
    p, n = ranking.sides(ranking.cells.rows)
    auc, precision = ranking.auc.value, ranking.precision.value
    auc_limit, precision_limit = (
        np.maximum(DEFAULT_TOLERANCE, np.sqrt(np.fmax(variance, 0.0)) / 10)
        for variance in (hanley_mcneil(auc, p, n), divide(precision * (1 - precision), p))
    )
    return auc_limit, precision_limit
