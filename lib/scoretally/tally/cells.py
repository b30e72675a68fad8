"""The columns of a tally, and the one way to merge it.

| Column | Meaning |
|---|---|
| `slicing`, `s0`, `s1`, ... | The segment: its slicing's position, and its values as text |
| `model`, `kind`, `scored`, `actual`, `predicted` | Positions and codes: see `metrics.cells.Kind` |
| `clipped` | 1 if the true class's probability is below the log loss's floor |
| `bin`, `step`, `part` | The grid's bin; the width that it was split by, and the lower edge of this piece |
| `rows`, `weight` | How many rows, and their weight |
| `low`, `high` | Their lowest and highest score |
| `loss`, `error_sq` | Their weighted log loss and squared error |
"""

import re

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

_MERGED_BY = {"rows": F.sum, "weight": F.sum, "low": F.min, "high": F.max, "loss": F.sum, "error_sq": F.sum}


def segment_key(cells: DataFrame) -> list[str]:
    """The columns that tell one segment from another."""
    return [name for name in cells.columns if re.fullmatch(r"slicing|s\d+", name)]


def merge(cells: DataFrame) -> DataFrame:
    """Merge the cells that have the same key, which is every column that is not a sum, a minimum or a maximum."""
    key = [name for name in cells.columns if name not in _MERGED_BY]
    return cells.groupBy(*key).agg(*(_MERGED_BY[name](name).alias(name) for name in cells.columns if name not in key))
