"""Publishing the user-facing tables to a schema of a Spark catalog."""

import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from scoretally import tables
from scoretally.errors import InputError
from scoretally.integrations.catalog_table import PREFIX, CatalogTable, Layout, quoted
from scoretally.integrations.partitions import is_in, own_partitions, replaced_partitions, with_model_key
from scoretally.session import setting_of
from scoretally.spec import Spec
from scoretally.store.guard import refuse_losses
from scoretally.tables import Run

#: Each table is a small job that mostly waits for the catalog, so several are written at a time.
_AT_ONCE = 6
_SESSION_CATALOG = "spark_catalog"


class Catalog:
    """One look at a schema, to which some runs are to be published.

    Making it checks that they may be, and writes nothing. For that, a run needs only its `spec` and what
    `store.guard.check_replaceable` asks for.
    """

    def __init__(self, spark: SparkSession, schema: str, runs: Sequence[Run], *, replace: bool) -> None:
        self._spark, self._schema, self._runs = spark, schema, runs
        are_rollups = bool(runs[0]["rolled_up_days"])
        self._tables = {name: CatalogTable(spark, schema, name, are_rollups) for name in tables.FOR_USERS}
        self._names = self._list_tables()
        present = [name for name in self._tables if PREFIX + name in (self._names or ())]
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            layouts = pool.map(lambda name: self._tables[name].layout(), present)
            self._layouts: dict[str, Layout] = dict(zip(present, layouts, strict=True))
        self._replaced = self._published_runs() if "runs" in present else []
        if not replace:
            self._refuse_other_jobs()

    def publish(self, rows_of: Callable[[str], DataFrame | None]) -> None:
        """Replace the runs' days in every table. `rows_of` gives a table's rows, or None if it has none.

        `runs` goes last, so a day is complete when the other tables have the `run_id` that it has.
        """
        if self._names is None:
            self._spark.sql(f"CREATE SCHEMA IF NOT EXISTS {quoted(self._schema)}")
        provider = None if len(self._layouts) == len(self._tables) else self._new_format()

        def write(name: str) -> None:
            table, rows, layout = self._tables[name], rows_of(name), self._layouts.get(name)
            if not layout and rows is None:
                table.create(provider)
                return
            keyed = None if rows is None else with_model_key(name, rows, self._runs)
            replaced = replaced_partitions(name, self._runs, self._replaced)
            table.replace(layout or table.create(provider), keyed, replaced)

        with ThreadPoolExecutor(_AT_ONCE) as pool:
            list(pool.map(write, [name for name in self._tables if name != "runs"]))
        write("runs")

    def _list_tables(self) -> set[str] | None:
        """The names of the schema's tables and views, or None if there is no such schema yet."""
        try:
            listed = self._spark.sql(f"SHOW TABLES IN {quoted(self._schema)} LIKE '{PREFIX}*'").collect()
        except Exception as error:
            said = str(error).strip().partition("\n")[0]
            is_absent = re.search("SCHEMA_NOT_FOUND|NoSuchNamespace|Namespace does not exist", str(error))
            if not is_absent and not isinstance(error, AnalysisException):
                raise
            first, *others = self._schema.split(".")
            if others and not _is_catalog(self._spark, first) and _catalog_of(self._spark, "") == _SESSION_CATALOG:
                raise InputError(
                    f"--out-table {self._schema!r} cannot be used: Spark has no catalog {first!r}."
                ) from None
            if is_absent:
                self._require_creatable()
                return None
            raise InputError(f"--out-table {self._schema!r} cannot be used: {said}") from None
        # Spark lists the session's temporary views in every schema.
        return {row["tableName"].lower() for row in listed if not row["isTemporary"]}

    def _require_creatable(self) -> None:
        """Refuse a new schema's name that only other catalogs than Spark's own would take."""
        is_plain = re.fullmatch(r"\w+", self._schema.rpartition(".")[2], re.ASCII)
        if not is_plain and _is_sparks_own(self._spark, self._schema):
            raise InputError(
                f"--out-table {self._schema!r} cannot be used: in Spark's own catalog, a schema's name has only "
                "ASCII letters, digits and _."
            )

    def _published_runs(self) -> list[Run]:
        """The catalog's rows of `runs` for the models and days that are to be published."""
        needed = ("date", "model", "spec", "has_labels", "fingerprint", "date_from", "rolled_up_days")
        found = self._spark.table(self._tables["runs"].name).where(is_in(own_partitions(self._runs)))
        return [row.asDict() for row in found.select(*needed).collect()]

    def _refuse_other_jobs(self) -> None:
        """Apply the store's rule for reruns, except to days that came from the same store, which has applied it."""
        stores = {Spec.from_json(text).out for text in {run["spec"] for run in self._runs}} - {None}
        others = [run for run in self._replaced if Spec.from_json(run["spec"]).out not in stores]
        refuse_losses(self._schema, "out_table", others, self._runs)

    def _new_format(self) -> str | None:
        """The format of the tables that are there, or else the catalog's own. None leaves it to the platform."""
        if self._layouts:
            return next(iter(self._layouts.values())).provider
        catalog = _catalog_of(self._spark, self._schema)
        plugin = (setting_of(self._spark, f"spark.sql.catalog.{catalog}") or "").lower()
        if "iceberg" in plugin:
            return "iceberg"
        if "delta" in plugin or "unitycatalog" in plugin:
            return "delta"
        if catalog != _SESSION_CATALOG:
            return None
        return (setting_of(self._spark, "spark.sql.sources.default") or "parquet").lower()


def is_temporary(spark: SparkSession, schema: str) -> bool:
    """Whether a schema is in the catalog that Spark keeps only in memory, and forgets when it stops."""
    is_in_memory = (setting_of(spark, "spark.sql.catalogImplementation") or "in-memory") == "in-memory"
    return is_in_memory and _is_sparks_own(spark, schema)


def _is_sparks_own(spark: SparkSession, schema: str) -> bool:
    """Whether a schema is in Spark's own catalog, and not in one that a plugin keeps."""
    plugin = setting_of(spark, f"spark.sql.catalog.{_SESSION_CATALOG}") or "builtin"
    # Delta's catalog keeps its list of tables in Spark's own.
    is_sparks_own = plugin == "builtin" or plugin.endswith(".DeltaCatalog")
    return is_sparks_own and _catalog_of(spark, schema) == _SESSION_CATALOG


def _catalog_of(spark: SparkSession, schema: str) -> str:
    first = schema.partition(".")[0]
    return first if first and _is_catalog(spark, first) else spark.catalog.currentCatalog()


def _is_catalog(spark: SparkSession, name: str) -> bool:
    """Spark lists only the catalogs that it has used so far, and a platform may hide the settings of all of them."""
    is_configured = setting_of(spark, f"spark.sql.catalog.{name}")
    return bool(is_configured) or name in {row[0] for row in spark.sql("SHOW CATALOGS").collect()}
