"""Publishing the days that a store already holds to a catalog."""

import datetime
import logging
from collections.abc import Sequence
from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from scoretally import tables
from scoretally.errors import InputError, format_days
from scoretally.integrations.catalog import Catalog
from scoretally.integrations.partitions import is_against_champion
from scoretally.spec.stored import PublishSpec
from scoretally.store.frames import stored_frame
from scoretally.store.reading import Store, describe
from scoretally.store.source import require_stored
from scoretally.tables import Run

log = logging.getLogger("scoretally")

_DAYS_PER_COMMIT = 100


def publish_history(spark: SparkSession, options: PublishSpec) -> list[datetime.date]:
    """Publish the chosen days and models of a store, and give the days. Nothing is published if one is incomplete."""
    store = Store.at(options.store)
    stored = store.stored_days()
    runs, unfinished = store.runs(chosen := options.among(stored), options.model)
    if unfinished:
        raise InputError(f"{describe(unfinished)} Until then, choose other days with --from and --to.")
    require_stored(runs, options.model, chosen, stored)
    days = sorted({run["date"] for run in runs})
    for first in range(0, len(days), _DAYS_PER_COMMIT):
        some = days[first : first + _DAYS_PER_COMMIT]
        log.info("Publishing %s", format_days(some))
        own = [run for run in runs if run["date"] in some]
        Catalog(spark, options.out_table, own, replace=options.replace).publish(partial(_rows, spark, store, own))
    return days


def _rows(spark: SparkSession, store: Store, runs: Sequence[Run], table: str) -> DataFrame | None:
    """One table's rows as `load` gives them: with format 1's gaps filled in, and no verdict that has lapsed."""
    if not (having := [run for run in runs if tables.is_stored_for(table, run)]):
        return None
    rows = stored_frame(spark, store, table, having)
    if table in tables.WITH_VERDICTS and (challengers := store.with_replaced_champion(runs)):
        has_lapsed = F.concat(F.col("date").cast("string"), "model").isin(
            [f"{run['date']}{run['model']}" for run in challengers]
        )
        rows = rows.where(~(has_lapsed & is_against_champion(table)))
    if table == "gates":
        status = F.when(F.col("passed"), tables.PASSED).otherwise(tables.FAILED)
        return rows.withColumn("status", F.coalesce("status", status))
    return rows.withColumn("has_labels", F.coalesce("has_labels", F.lit(True))) if table == "runs" else rows
