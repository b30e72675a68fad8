"""A tally to one report for each segment and model."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from functools import partial
from itertools import accumulate

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from scoretally import tables
from scoretally.evaluation import udfs
from scoretally.metrics.cells import Model
from scoretally.session import tuned
from scoretally.tally.cells import segment_key

#: The tables that the UDF computes.
COMPUTED = ("metrics", "class_metrics", "confusion", "curves", "gains", "calibration")
_LAYOUT = {name: tables.BY_SEGMENT[name] for name in COMPUTED} | {
    "metrics": [*tables.BY_SEGMENT["metrics"], ("se", pa.float64())],
    "blame": [("bin", pa.int32()), ("excess", pa.float64())],
}

for _shipped in (udfs, sys.modules["scoretally.metrics"]):
    cloudpickle.register_pickle_by_value(_shipped)  # type: ignore[no-untyped-call]


def segment_reports(cells: DataFrame, models: Sequence[Model], tasks: int, min_rows: int) -> DataFrame:
    """One row for each segment and model: the segment's key, `model`, and the tables' columns as arrays."""
    key = segment_key(cells)
    arrays = [(f"{table}__{name}", pa.list_(kind)) for table, columns in _LAYOUT.items() for name, kind in columns]
    layout = {table: [name for name, _ in columns] for table, columns in _LAYOUT.items()}
    unread = ["step"] + ["part"] * (models[0].task != "regression")
    reports = for_udf(cells.drop(*unread), tasks, key).mapInPandas(
        partial(udfs.report_segments, key=key, models=models, layout=layout),
        schema_of(cells, [*key, "model"], arrays),
    )
    return reports.where((F.col("slicing") == 0) | (F.col("metrics__rows")[0] >= min_rows)) if min_rows else reports


def narrow_rows(spark: SparkSession) -> AbstractContextManager[None]:
    """A block in which Spark 4 does not weigh a batch anew for each row that it sends to Python, which is slow."""
    return tuned(spark, "spark.sql.execution.arrow.maxBytesPerBatch", str(2**31 - 1))


def for_udf(cells: DataFrame, tasks: int, together: Sequence[str]) -> DataFrame:
    """Cells in tasks, with their small numbers in two columns: sending a row to Python costs by the column."""
    words, present = {}, cells.columns
    for word, widths in udfs.WORDS.items():
        shifts = dict(zip(widths, accumulate(widths.values(), initial=0), strict=False))
        # As SQL, since each operator on a column is several calls to the JVM.
        parts = (f"coalesce({name} + 1L, 0L) * {2 ** shifts[name]}L" for name in shifts if name in present)
        words[word] = F.expr(" + ".join(parts))
    small = [name for widths in udfs.WORDS.values() for name in widths]
    placed = cells.withColumns(words | {"task": F.xxhash64(*together)}).drop(*small)
    return placed.repartition(tasks, "task").drop("task")


def rows_of(table: str) -> Column:
    """Expand a report into its rows of one table."""
    return F.inline(F.arrays_zip(*(F.col(f"{table}__{name}").alias(name) for name, _ in _LAYOUT[table])))


def schema_of(frame: DataFrame, key: list[str], columns: Iterable[tuple[str, pa.DataType]]) -> T.StructType:
    """A frame's key, and then some further columns."""
    return T.StructType(
        [*frame.select(key).schema, *(T.StructField(name, from_arrow_type(kind)) for name, kind in columns)]
    )
