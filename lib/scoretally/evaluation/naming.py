"""The two ways to say whose a row is. Inside a run it is by position; in the tables it is by name.

| By position | By name |
|---|---|
| `day` | `date` |
| `model`, a number | `model` and `run_id` |
| `slicing`, `s0`, `s1`, ... | `segment_by`, `segment`, `segment_keys` |
"""

import datetime
from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema, from_arrow_type

from scoretally import tables
from scoretally.rows.constants import position_in
from scoretally.rows.paths import escaped
from scoretally.spec import Spec
from scoretally.store.reading import Store
from scoretally.tables import Run


def named(rows: DataFrame, table: str, spec: Spec, run_id: str, *kept: str) -> DataFrame:
    """Rows by position as a result table. A column of its own that they lack is null. `kept` columns stay."""
    first_day = F.lit(spec.days[0] if spec.days else None).cast("date")
    present = rows.columns
    return rows.select(
        F.date_add(first_day, F.col("day")).alias("date"),
        F.lit(list(spec.models))[F.col("model")].alias("model"),
        F.lit(run_id).alias("run_id"),
        *_segment_columns(spec),
        *(
            F.col(name) if name in present else F.lit(None).cast(from_arrow_type(kind)).alias(name)
            for name, kind in tables.BY_SEGMENT[table]
        ),
        *kept,
    )


def _segment_columns(spec: Spec) -> list[Column]:
    position = {name: f"s{index}" for index, name in enumerate(spec.segment_columns)}
    keys, shown = F.create_map().cast("map<string,string>"), F.lit(tables.OVERALL)
    for index, names in enumerate(spec.slicings[1:], start=1):
        values = [F.col(position[name]) for name in names]
        pairs = (column for name, value in zip(names, values, strict=True) for column in (F.lit(name), value))
        keys = F.when(F.col("slicing") == index, F.create_map(*pairs)).otherwise(keys)
        texts = (F.coalesce(value, F.lit(tables.NULL_SEGMENT)) for value in values)
        shown = F.when(F.col("slicing") == index, F.concat_ws(",", *texts)).otherwise(shown)
    segment_by = F.lit(spec.slicing_names)[F.col("slicing")]
    return [segment_by.alias("segment_by"), shown.alias("segment"), keys.alias("segment_keys")]


def stored_rows(
    spark: SparkSession, store: Store, table: str, runs: Sequence[Run], spec: Spec, first_day: datetime.date
) -> DataFrame:
    """Some stored runs' rows by position, as far as the spec has their slicings. `day` counts from `first_day`."""
    schema = from_arrow_schema(tables.file_schema(table).append(pa.field("date", pa.date32())))
    reader = spark.read.schema(schema).option("basePath", store.folder.url(table))
    rows = reader.parquet(*(escaped(store.folder.url(store.path(table, run))) for run in runs))

    keys = F.col("segment_keys")
    # A column may itself be called `overall`.
    by_name = position_in(F.lit(["", *spec.slicing_names[1:]]), F.col("segment_by"))
    slicing = F.when(F.size(keys) == 0, 0).otherwise(by_name)
    replaced = F.raise_error(F.lit("A stored day was replaced while it was read. Try again."))
    model = position_in(F.lit(list(spec.models)), F.col("model"))
    return rows.where(slicing >= 0).select(
        F.datediff("date", F.lit(first_day)).alias("day"),
        slicing.alias("slicing"),
        *(F.try_element_at(keys, F.lit(name)).alias(f"s{at}") for at, name in enumerate(spec.segment_columns)),
        F.when(F.col("run_id").isin(list({run["run_id"] for run in runs})), model).otherwise(replaced).alias("model"),
        *(name for name, _ in tables.BY_SEGMENT[table]),
    )
