"""A result's tables as the source of an excerpt."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoretally.excerpt import Segments
from scoretally.rows.constants import constant_array


@dataclass(frozen=True)
class SparkSource:
    """See `excerpt.Source`."""

    table: Callable[[str], DataFrame]

    def top(self, table: str, where: Mapping[str, Any], order: str, most: int) -> tuple[pd.DataFrame, int]:
        """The first rows with the given values, and how many there are in all."""
        rows = self.table(table).where(
            reduce(operator.and_, (F.col(name) == value for name, value in where.items()), F.lit(True))
        )
        column = F.col(order.lstrip("-"))
        first = collected(
            rows.orderBy(column.desc() if order[0] == "-" else column.asc_nulls_last(), "segment").limit(most)
        )
        return first, len(first) if len(first) < most else rows.count()

    def extremes(self, slicing: str, metrics: Sequence[str]) -> pd.DataFrame:
        """The rows with the lowest and the highest values."""
        chosen = (F.col("segment_by") == slicing) & F.col("metric").isin(list(metrics)) & F.col("value").isNotNull()
        key, pair = ["segment_by", "model", "metric", "threshold"], F.struct("value", "segment")
        ends = self.table("metrics").where(chosen).groupBy(key).agg(F.array(F.min(pair), F.max(pair)).alias("ends"))
        return collected(ends.select(*key, F.inline("ends")).orderBy(*key))

    def of_segments(self, table: str, segments: Segments, metrics: Sequence[str] = ()) -> pd.DataFrame:
        """Some segments' rows."""
        each = (
            (F.col("segment_by") == by) & F.array_contains(constant_array(list(names), "string"), F.col("segment"))
            for by, names in segments.items()
        )
        rows = self.table(table).where(reduce(operator.or_, each, F.lit(False)))
        return collected(rows.where(F.col("metric").isin(list(metrics))) if metrics else rows)


def collected(table: DataFrame) -> pd.DataFrame:
    """A few rows, on the driver. A null number is NaN, as it is when read from a store."""
    rows = pd.DataFrame(table.collect(), columns=table.columns)
    return rows.astype({name: float for name, kind in table.dtypes if kind == "double"})
