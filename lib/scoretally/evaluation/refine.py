"""Choosing which bins the next scan splits."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoretally.evaluation.reports import rows_of
from scoretally.tally.grid import DISTINCT, Splits, step_for

_FEWEST_PIECES, _MOST_PIECES = 4, 4096
_MARGIN = 4


def finer_splits(reports: DataFrame, tally: DataFrame, splits: Splits, scans: int) -> Splits | None:
    """The splits for another scan, or None if every bound is within its tolerance.

    The second scan cuts the bins to blame into pieces, and the third counts their distinct scores. That settles them,
    unless the input changes between scans: then the fourth is exact throughout. Each scan tallies the whole input
    afresh, so a result never mixes two states of it.
    """
    if splits.exact:
        return None
    blamed = reports.select("model", rows_of("blame")).groupBy("model", "bin").agg(F.max("excess")).collect()
    if not blamed:
        return None
    if scans > 2:
        return Splits(elsewhere=DISTINCT)
    if scans == 2:
        return Splits({**splits.steps, **{(model, bin_): DISTINCT for model, bin_, _ in blamed}})

    extents = tally.where(F.col("low").isNotNull()).groupBy("model", "bin").agg(F.min("low"), F.max("high"))
    extent = {(model, bin_): (low, high) for model, bin_, low, high in extents.collect()}
    return Splits(
        {
            (model, bin_): step_for(*extent[model, bin_], min(max(_FEWEST_PIECES, _MARGIN * excess), _MOST_PIECES))
            for model, bin_, excess in blamed
        }
    )
