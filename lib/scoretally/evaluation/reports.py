"""A tally to one report for each segment and model."""

import math
import sys
from collections.abc import Iterable, Sequence
from functools import partial

import pyarrow as pa
from pyspark import cloudpickle
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_type

from scoretally import tables
from scoretally.evaluation import udfs
from scoretally.evaluation.scan import Scan
from scoretally.evaluation.workspace import Workspace
from scoretally.metrics.cells import Kind, Model
from scoretally.spec import Spec
from scoretally.tally.cells import SUMS, merge, segment_key
from scoretally.tally.ranges import by_range, choose_cuts
from scoretally.tally.slices import by_slicing, with_pooled

#: About how many cells one call of a UDF holds.
CELLS_A_TASK = 400_000

#: The tables that the UDF computes.
COMPUTED = ("metrics", "class_metrics", "confusion", "curves", "gains", "calibration")
_LAYOUT = {name: tables.BY_SEGMENT[name] for name in COMPUTED} | {
    "metrics": [*tables.BY_SEGMENT["metrics"], ("se", pa.float64())],
    "blame": [("bin", pa.int32()), ("excess", pa.float64())],
}

for _shipped in (udfs, sys.modules["scoretally.metrics"]):
    cloudpickle.register_pickle_by_value(_shipped)  # type: ignore[no-untyped-call]


def sliced_cells(scan: Scan, spec: Spec, workspace: Workspace, *, rebin: bool = False) -> DataFrame:
    """A scan's cells for every slicing.

    A segment with too many for one task is settled by ranges of score, or with `rebin`, goes back to whole bins.
    """
    model = scan.rows.models[0]
    if scan.splits.none or scan.audit.cells <= CELLS_A_TASK or not any("Ranking" in m.reads for m in scan.rows.models):
        return by_slicing(with_pooled(scan.tally, model), spec, scan.plan).drop("step")

    # Nearly every score is distinct here, so merging the coarser slicings first would cost a shuffle and save nothing.
    is_score = F.col("kind") == int(Kind.SCORE)
    scores = by_slicing(with_pooled(scan.tally.where(is_score), model, _unmerged), spec, scan.plan, _unmerged).drop(
        "step"
    )
    key = segment_key(scores)
    sizes = workspace.keep(scores.groupBy(key).count().where(F.col("count") > CELLS_A_TASK))
    long = F.broadcast(sizes.select(F.struct(*key).alias("long")))
    short, long = (scores.join(long, F.struct(*key) == F.col("long"), how) for how in ("anti", "semi"))
    cells = short.unionByName(by_slicing(scan.tally.where(~is_score), spec, scan.plan).drop("step"))
    total = sizes.agg(F.sum("count")).collect()[0][0]
    if not total:
        return cells
    if rebin:
        return cells.unionByName(merge(long.withColumn("part", F.lit(0.0))))
    cuts = choose_cuts(scan.tally.where(is_score), scan.audit.cells, tasks_for(total))
    return cells.drop("part").unionByName(_settled(long, cuts, tasks_for(total)), allowMissingColumns=True)


def tasks_for(cell_count: int) -> int:
    """How many calls of a UDF share so many cells."""
    return max(1, math.ceil(cell_count / CELLS_A_TASK))


def segment_reports(cells: DataFrame, models: Sequence[Model], tasks: int, min_rows: int) -> DataFrame:
    """One row for each segment and model: the segment's key, `model`, and the tables' columns as arrays."""
    key = segment_key(cells)
    arrays = [(f"{table}__{name}", pa.list_(kind)) for table, columns in _LAYOUT.items() for name, kind in columns]
    layout = {table: [name for name, _ in columns] for table, columns in _LAYOUT.items()}
    reports = cells.repartition(tasks, *key).mapInPandas(
        partial(udfs.report_segments, key=key, models=models, layout=layout),
        schema_of(cells, [*key, "model"], arrays),
    )
    return reports.where((F.col("slicing") == 0) | (F.col("metrics__rows")[0] >= min_rows)) if min_rows else reports


def _settled(scores: DataFrame, cuts: list[tuple[int, float]], ranges: int) -> DataFrame:
    """Score cells with their `credit` and `slack`, and much fewer."""
    columns = [T.StructField(field.name, field.dataType) for field in scores.drop("part").schema]
    settled = [T.StructField(name, T.DoubleType()) for name in ("credit", "slack")]
    sums = [name for name in scores.columns if name in SUMS] + [field.name for field in settled]
    udf = partial(udfs.settle_ranges, key=segment_key(scores), sums=sums, pieces=max(4, 2048 // ranges))
    return (
        by_range(scores, cuts)
        .drop("part")
        .repartition(ranges, "range")
        .mapInPandas(udf, T.StructType(columns + settled))
    )


def _unmerged(cells: DataFrame) -> DataFrame:
    return cells


def rows_of(table: str) -> Column:
    """Expand a report into its rows of one table."""
    return F.inline(F.arrays_zip(*(F.col(f"{table}__{name}").alias(name) for name, _ in _LAYOUT[table])))


def schema_of(frame: DataFrame, key: list[str], columns: Iterable[tuple[str, pa.DataType]]) -> T.StructType:
    """A frame's key, and then some further columns."""
    return T.StructType(
        [*frame.select(key).schema, *(T.StructField(name, from_arrow_type(kind)) for name, kind in columns)]
    )
