"""What a scan found: how many rows it used, and how many failed each check."""

from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoretally.metrics.cells import Kind
from scoretally.rows.canonical import Rows
from scoretally.rows.checks import Check


@dataclass(frozen=True)
class Audit:
    """The totals of one tally."""

    cells: int
    rows_used: int
    left_out: dict[Check, int]


def audit(tally: DataFrame, rows: Rows) -> Audit:
    """Sum up the finest tally. Every model sees the same rows, so the first one's are counted."""
    kind, scored = rows.models[0].counted_in
    skipped = F.col("kind") == int(Kind.SKIPPED)
    counted = (F.col("model") == 0) & (skipped | ((F.col("kind") == int(kind)) & (F.col("scored") == scored)))
    totals = tally.groupBy(F.when(skipped, F.col("actual")).alias("failed")).agg(
        F.count("*").alias("cells"), F.sum(F.when(counted, F.col("rows")).otherwise(0)).alias("rows")
    )
    found = {total["failed"]: total for total in totals.collect()}
    return Audit(
        cells=sum(total["cells"] for total in found.values()),
        rows_used=found[None]["rows"] if None in found else 0,
        left_out={check: found[index]["rows"] for index, check in enumerate(rows.checks) if index in found},
    )
