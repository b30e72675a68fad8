"""The columns of a tally, and the one way to merge it.

| Column | Meaning |
|---|---|
| `day`, `slicing`, `s0`, `s1`, ... | The segment: the positions of its day and slicing, and its values as text |
| `model`, `kind`, `scored`, `actual`, `predicted` | Positions and codes: see `metrics.cells.Kind` |
| `clipped` | 1 if the true class's probability is below the log loss's floor |
| `bin`, `step`, `part` | The grid's bin; the width that it was split by, and the lower edge of this piece |
| `rows`, `weight`, `weight_sq` | How many rows, their weight, and the sum of their sampling weights' squares |
| `low`, `high` | Their lowest and highest score |
| `loss`, `error`, `error_sq` | Weighted sums of the log loss or absolute error, the error, and its square |
| `offset`, `offset_sq` | Weighted sums of a regression label's distance from `part`, and its square |

A tally has only the sums that its metrics need.
"""

import re
from collections.abc import Iterable
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

SUMS = ("rows", "weight", "weight_sq", "loss", "error", "error_sq", "offset", "offset_sq")
_MERGED_BY = {**dict.fromkeys(SUMS, F.sum), "low": F.min, "high": F.max}


def segment_key(cells: DataFrame) -> list[str]:
    """The columns that tell one segment from another."""
    return [name for name in cells.columns if re.fullmatch(r"day|slicing|s\d+", name)]


def merge(cells: DataFrame) -> DataFrame:
    """Merge the cells that have the same key, which is every column that is not a sum, a minimum or a maximum."""
    key = [name for name in cells.columns if name not in _MERGED_BY]
    return cells.groupBy(*key).agg(*(_MERGED_BY[name](name).alias(name) for name in cells.columns if name not in key))


def union(parts: Iterable[DataFrame]) -> DataFrame:
    """The rows of all the frames. A column that one lacks is null there."""
    return reduce(lambda some, more: some.unionByName(more, allowMissingColumns=True), parts)
