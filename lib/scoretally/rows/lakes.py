"""Delta and Iceberg tables, each pinned to one snapshot so that all of a run's scans see the same rows."""

import re
from collections.abc import Sequence
from pathlib import Path

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from scoretally.connectors import MARKS
from scoretally.errors import InputError
from scoretally.rows.columns import identifier
from scoretally.rows.paths import escaped, fixed_part, listed
from scoretally.spec.options import is_url

#: A table's rows, and the snapshot that they are of.
Pinned = tuple[DataFrame, str | None]


def lake_at(spark: SparkSession, paths: Sequence[str]) -> str | None:
    """Which kind of table the paths are, if any. A part of one is refused: its files hold deleted rows too."""
    for folder in dict.fromkeys(folder for path in paths for folder in _possible_roots(path)):
        marks = listed(spark, f"{escaped(folder)}/{{{','.join(MARKS.values())}}}")
        if marks:
            lake = "delta" if "/_delta_log/" in marks[0] else "iceberg"
            if [path.rstrip("/") for path in paths] != [folder]:
                raise InputError(
                    f"{folder!r} is a {lake.title()} table. Give just that folder, and choose rows with --where."
                )
            return lake
    return None


def _possible_roots(path: str) -> list[str]:
    folders = [fixed_part(path)]
    while re.search(r"/([^/]*=[^/]*|data|[^/]*\.parquet)$", folders[-1]):
        folders.append(folders[-1].rpartition("/")[0])
    return list(filter(None, folders))


def read_lake(spark: SparkSession, lake: str, path: str) -> Pinned:
    """The table in a folder."""
    location = path if is_url(path) else str(Path(path).resolve())
    version: str | None
    try:
        if lake == "delta":
            spark.read.format(lake).load(location).schema  # noqa: B018, to learn whether Delta is there at all
            version = _delta_version(spark, f"delta.{identifier(location)}")
        else:
            version = _iceberg_snapshot(spark.read.format(lake).load(f"{location}#refs"))
    except Exception as error:
        if not re.search("DATA_SOURCE_NOT_FOUND|Failed to find (the )?data source", str(error)):
            raise
        raise InputError(
            f"{path!r} is a {lake.title()} table, and this Spark lacks {lake.title()}'s jars. Start it with them, "
            f"or give the command --input-format {lake} to have it fetch them."
        ) from None
    return spark.read.format(lake).options(**_as_of(version)).load(location), version


def read_table(spark: SparkSession, name: str) -> Pinned:
    """A table or a view of the catalog."""
    try:
        about = {row[0]: row[1] for row in spark.sql(f"DESCRIBE TABLE EXTENDED {name}").collect()}
    except AnalysisException as error:
        raise InputError(f"--table {name!r} cannot be read: {str(error).strip().splitlines()[0]}") from None
    version = None
    if about.get("Provider") == "delta":
        version = _delta_version(spark, name)
    elif about.get("Provider") == "iceberg":
        version = _iceberg_snapshot(spark.table(f"{name}.refs"))
    return spark.read.options(**_as_of(version)).table(name), version


def _as_of(version: str | None) -> dict[str, str]:
    return {"versionAsOf": version} if version else {}


def _delta_version(spark: SparkSession, table: str) -> str:
    return str(spark.sql(f"DESCRIBE HISTORY {table} LIMIT 1").collect()[0]["version"])


def _iceberg_snapshot(refs: DataFrame) -> str | None:
    return next((str(row["snapshot_id"]) for row in refs.collect() if row["name"] == "main"), None)
