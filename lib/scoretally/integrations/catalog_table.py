"""One result table in a Spark catalog: recognising it as ours, creating it, and replacing some models' days in it.

The SQL here is made only of the schema's name, which the spec has checked, our own column names, dates, and the keys
that `partitions` makes.
"""

import random
import re
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import takewhile

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import from_arrow_schema

from scoretally import tables
from scoretally.errors import InputError
from scoretally.integrations import partitions
from scoretally.integrations.partitions import Partition
from scoretally.store.guard import mixed_kinds

PREFIX = "scoretally_"
#: The formats that replace rows in one commit.
LAKES = ("delta", "iceberg")
#: The table property that marks a table as ours. Its value says whether the table holds `days` or `rollups`.
_MARK = "scoretally.holds"
#: What Delta, Iceberg and the metastore say when another writer has committed, created or dropped something first.
_CONFLICT = re.compile(
    r"(?i)concurrent|(metadata|protocol).?changed|CommitFailed|conflicting|already.?exists|NON_EMPTY_LOCATION"
    r"|PARTITIONS_NOT_FOUND"
)
_ATTEMPTS = 5


@dataclass(frozen=True)
class Layout:
    """How a table that exists is made."""

    #: Its format, such as `delta` or `parquet`.
    provider: str
    columns: Sequence[str]


@dataclass(frozen=True)
class CatalogTable:
    """The place of one result table in a schema, whether or not it exists yet."""

    spark: SparkSession
    #: The schema's name, with its catalog's if the user gave that.
    schema: str
    table: str
    are_rollups: bool

    @property
    def name(self) -> str:
        """The table's full name, as SQL spells it."""
        return quoted(f"{self.schema}.{PREFIX}{self.table}")

    def layout(self) -> Layout:
        """Describe the table, which must exist. Raises `InputError` unless scoretally made it for such results."""
        rows = self.spark.sql(f"DESCRIBE TABLE EXTENDED {self.name}").collect()
        about = {row[0]: row[1] for row in rows}
        provider = about.get("Provider", "").lower()
        mark = re.search(rf"[\[ ,]{re.escape(_MARK)}=(days|rollups)\b", about.get("Table Properties", ""))
        # Without this option, writing one day to a plain table would delete all the others.
        keeps_other_days = "partitionoverwritemode=dynamic" in about.get("Storage Properties", "").lower()
        if not mark or not (provider in LAKES or keeps_other_days):
            raise InputError(
                f"{self.schema}.{PREFIX}{self.table} is not a table that scoretally made, so nothing is written to it. "
                "Rename it, or choose another --out-table."
            )
        if (mark[1] == "rollups") != self.are_rollups:
            raise mixed_kinds(self.schema, "out_table", are_rollups=self.are_rollups)
        return Layout(provider, [row[0] for row in takewhile(lambda row: row[0] and row[0][0] != "#", rows)])

    def create(self, provider: str | None) -> Layout:
        """Make the table, unless another run has just done so. With no `provider`, the catalog chooses the format."""
        using = f"USING {quoted(provider)}" if provider else ""
        options = "" if provider in (None, *LAKES) else "OPTIONS (partitionOverwriteMode 'dynamic')"
        statement = (
            f"CREATE TABLE IF NOT EXISTS {self.name} ({_declared(self._columns())}) {using} {options} "
            f"PARTITIONED BY ({', '.join(partitions.COLUMNS)}) "
            f"TBLPROPERTIES ('{_MARK}' = '{'rollups' if self.are_rollups else 'days'}')"
        )
        _despite_other_writers(lambda: self.spark.sql(statement))
        return self.layout()

    def replace(self, layout: Layout, rows: DataFrame | None, replaced: Collection[Partition]) -> None:
        """Replace some partitions with `rows`, which have a `model_key`, or with nothing."""
        if self._lacking(layout):
            _despite_other_writers(self._add_columns)
            layout = self.layout()
        given = self.spark.range(0).select() if rows is None else rows
        # A column that a later release or a user has added gets nulls.
        present = set(given.columns)
        fitted = given.select([F.col(name) if name in present else F.lit(None).alias(name) for name in layout.columns])
        if layout.provider in LAKES:
            _despite_other_writers(lambda: fitted.writeTo(self.name).overwrite(partitions.is_in(replaced)))
            return
        # A plain table's overwrite leaves alone a partition for which there are no new rows.
        emptied = set(replaced)
        if rows is not None:
            fitted.write.insertInto(self.name, overwrite=True)
            emptied -= {(day, key) for day, key in rows.select(*partitions.COLUMNS).distinct().collect()}
        if emptied:
            _despite_other_writers(lambda: self._drop(emptied))

    def _drop(self, unwanted: Collection[Partition]) -> None:
        present = {row[0] for row in self.spark.sql(f"SHOW PARTITIONS {self.name}").collect()}
        if found := sorted((day, key) for day, key in unwanted if f"date={day}/model_key={key}" in present):
            listed = ", ".join(f"PARTITION (date = '{day}', model_key = '{key}')" for day, key in found)
            self.spark.sql(f"ALTER TABLE {self.name} DROP IF EXISTS {listed}")

    def _columns(self) -> list[T.StructField]:
        return [*from_arrow_schema(tables.schema(self.table)), T.StructField("model_key", T.StringType())]

    def _lacking(self, layout: Layout) -> list[T.StructField]:
        return [column for column in self._columns() if column.name not in layout.columns]

    def _add_columns(self) -> None:
        if lacking := self._lacking(self.layout()):
            self.spark.sql(f"ALTER TABLE {self.name} ADD COLUMNS ({_declared(lacking)})")


def quoted(name: str) -> str:
    """A dotted name with each part in backticks."""
    return ".".join(f"`{part}`" for part in name.split("."))


def _declared(columns: Sequence[T.StructField]) -> str:
    return ", ".join(f"`{column.name}` {column.dataType.simpleString()}" for column in columns)


def _despite_other_writers(change: Callable[[], object]) -> None:
    """Make a change that is safe to repeat, and try it again if it fails because another writer came first."""
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            change()
            return
        except Exception as error:
            if attempt == _ATTEMPTS or not _CONFLICT.search(str(error)):
                raise
            time.sleep(random.uniform(0, attempt))
