"""Programs that need a Spark with jars or a connection of its own. Each is run in a new process, by its name."""

import os
import signal
import sys
from pathlib import Path

import pytest
from pyspark.sql import SparkSession

import oracle
import scoretally
from catalogs import (
    assert_two_models_at_once_and_a_rerun,
    assert_verdicts_lapse_with_their_champion,
    expected,
    published,
)
from nightly import JOB, day, over_days
from processes import wait_for
from samples import predictions
from scoretally import InputError
from scoretally.cli import main
from scoretally.evaluation.scanning import Scanner
from scoretally.integrations.catalog_table import CatalogTable
from scoretally.session import start


def truth(part):
    return oracle.binary(part.y, part.p)


def lakes(home, lake):
    """A table with deleted rows, one that is appended to between two scans, and the published tables."""
    if lake == "delta":
        settings = {"spark.sql.warehouse.dir": f"{home}/delta", "spark.databricks.delta.snapshotPartitions": "1"}
        prefix, folder, schema, marking = "", "delta", "quality", "'delta.enableDeletionVectors' = 'true'"
    else:
        catalog = {"": "org.apache.iceberg.spark.SparkCatalog", ".type": "hadoop", ".warehouse": f"{home}/ice"}
        settings = {f"spark.sql.catalog.ice{key}": value for key, value in catalog.items()}
        prefix, folder, schema = "ice.db.", "ice/db", "ice.quality"
        marking = "'format-version' = '2', 'write.delete.mode' = 'merge-on-read'"
    spark = start(settings, input_format=lake)
    rows, scan, name = predictions(400).fillna({"region": "none"}), Scanner.first_scan, f"{prefix}scores"
    frame = spark.createDataFrame(rows)
    frame.write.format(lake).saveAsTable(name)
    spark.sql(f"DELETE FROM {name} WHERE plan = 1")

    def append_then_scan(*arguments):
        frame.limit(7).write.format(lake).mode("append").saveAsTable(name)
        return scan(*arguments)

    Scanner.first_scan = append_then_scan
    for source, feed in (({"input": Path(home, folder, "scores")}, "direct"), ({"table": name}, "sql")):
        current = spark.table(name).toPandas()
        newest = f"DESCRIBE HISTORY {name}" if lake == "delta" else f"SELECT snapshot_id FROM {name}.refs"
        version = max(row[0] for row in spark.sql(newest).collect())
        result = scoretally.evaluate(**source, **JOB)
        oracle.assert_segments_agree(result, current, truth)
        run = result.runs.first()
        assert (run.snapshots, run.engine) == ({"input": str(version)}, f"spark/{feed}")

    # This table's files still hold the deleted rows.
    Scanner.first_scan, name = scan, f"{prefix}marked"
    frame.write.format(lake).saveAsTable(name)
    spark.sql(f"ALTER TABLE {name} SET TBLPROPERTIES ({marking})")
    spark.sql(f"DELETE FROM {name} WHERE plan = 1")
    result = scoretally.evaluate(Path(home, folder, "marked"), **JOB)
    oracle.assert_segments_agree(result, rows[rows.plan == 0], truth)
    assert result.runs.first().engine == "spark/sql"

    assert_two_models_at_once_and_a_rerun(spark, schema)
    # A reader of any version finds each model's day once, and after the first two writes it finds both.
    name = f"{schema}.scoretally_metrics"
    commits = (
        f"DESCRIBE HISTORY {name}" if lake == "delta" else f"SELECT snapshot_id, committed_at FROM {name}.snapshots"
    )
    versions = [row[0] for row in sorted(spark.sql(commits).collect(), key=lambda row: row[1])]
    overall = "WHERE metric = 'roc_auc' AND segment_by = 'overall'"
    assert len(versions) == 3 + (lake == "delta")  # Delta's first version is the empty table
    assert [spark.sql(f"SELECT * FROM {name} VERSION AS OF {each} {overall}").count() for each in versions[-2:]] == [
        2,
        2,
    ]
    assert_verdicts_lapse_with_their_champion(spark, schema, f"{home}/store")


def remote_store(out, *pairs):
    """Read from a remote file system, publish to it twice, be stopped while publishing, and roll up."""
    spark = start(dict(pair.split("=", 1) for pair in pairs), [out])
    rows = over_days(600, [1, 2]).fillna({"region": "none"})
    spark.createDataFrame(rows).write.partitionBy("day").parquet(f"{out}/in")
    job = JOB | {"date_column": "day", "out": f"{out}/store"}
    backfill = scoretally.evaluate(f"{out}/in", **job, from_=day(1), to=day(2))
    assert backfill.runs.first().engine == ("spark/direct" if out.startswith("s3a") else "spark/sql")
    with pytest.raises(InputError, match="replace=True"):
        scoretally.evaluate(f"{out}/in", **job, date=day(2), threshold=0.3)

    from scoretally.store import commit

    replace = commit._replace

    def fail_at_curves(folder, source, table, run):
        if table == "curves":
            raise OSError("stopped")
        replace(folder, source, table, run)

    commit._replace = fail_at_curves
    with pytest.raises(OSError, match="stopped"):
        scoretally.evaluate(f"{out}/in", **job, date=day(2))
    with pytest.raises(InputError, match="Incomplete: 'p' on 2027-01-02"):
        scoretally.load(f"{out}/store")
    commit._replace = replace
    scoretally.evaluate(f"{out}/in", **job, date=day(2), scratch=f"{out}/store")  # as a cluster keeps its work

    metrics = spark.read.parquet(f"{out}/store/metrics")
    assert (len(metrics.inputFiles()), metrics.count()) == (2, len(scoretally.load(f"{out}/store").metrics))
    oracle.assert_segments_agree(scoretally.rollup(f"{out}/store", from_=day(1), to=day(2)), rows, truth)


def hdfs(url):
    """HDFS as the default file system, as it is on YARN."""
    settings = {"spark.hadoop.fs.defaultFS": url, "spark.hadoop.dfs.replication": "1"}
    remote_store(f"{url}/lake", *(f"{key}={value}" for key, value in settings.items()))
    spark, job = SparkSession.active(), JOB | {"date_column": "day", "date": day(1), "scratch": "work"}

    # Paths with no scheme are on HDFS, and a second result's work in progress leaves the first one's alone.
    first = scoretally.evaluate("/lake/in", **job)
    # Some file systems have no binding to Hadoop's newer interface, which renames over a file.
    spark.sparkContext._jsc.hadoopConfiguration().unset("fs.AbstractFileSystem.hdfs.impl")
    second = scoretally.evaluate("/lake/in", **job, out="/lake/store")
    assert first.value("roc_auc") == second.value("roc_auc")
    assert (Path("/lake").exists(), Path("work").exists()) == (False, False)
    stored = scoretally.load("/lake/store", date=day(1))
    assert stored.runs.run_id.tolist() == second.to_pandas("runs").run_id.tolist()

    first.to_html(f"{url}/lake/page.html")
    main(["report", "/lake/store", "--html", f"{url}/lake/page.html"])
    assert spark.read.text("/lake/page.html").where(f"value LIKE '%<title>%{day(2)}%'").count() == 1
    with pytest.raises(InputError, match="is a folder"):
        first.to_html(f"{url}/lake/in")

    # A store that is on this machine already is not abandoned for a new one on HDFS.
    scoretally.evaluate(predictions(100), **JOB, date=day(1), out="mounted", engine="local")
    assert len(scoretally.load("mounted").runs) == 1


def connect(url, home):
    spark = SparkSession.builder.remote(url).getOrCreate()
    rows = predictions(120_000).assign(q=lambda rows: rows.p**2).fillna({"region": "none"})
    rows.to_parquet(f"{home}/rows.parquet")
    options = JOB | {"score": {"p": "p", "q": "q"}, "require": "roc_auc>0.5", "out": f"{home}/out", "date": day(1)}
    result = scoretally.evaluate(spark.read.parquet(f"{home}/rows.parquet"), **options)
    oracle.assert_segments_agree(result, rows, truth, model="p")
    assert result.passed
    assert "Against p" in repr(result)
    assert scoretally.load(f"{home}/out").runs.rows_used.tolist() == [len(rows)] * 2

    rows[:300].to_csv(f"{home}/rows.csv")
    for source in (rows[:300], f"{home}/rows.csv"):
        oracle.assert_segments_agree(scoretally.evaluate(source, **JOB, engine="spark"), rows[:300], truth)
    with pytest.raises(InputError, match=r"such as '2.0'"):
        scoretally.evaluate(rows[:9].assign(p=2.0), **JOB, engine="spark")
    with pytest.raises(InputError, match=r"Under Spark Connect.*spark-submit"):
        result.write("hdfs://127.0.0.1:1/out")
    # This path is each process's own working folder, so the server's workers do not see what the client writes there.
    os.chdir(Path(home, "out"))
    with pytest.raises(InputError, match="'/proc/self/cwd/work' is not shared"):
        scoretally.evaluate(rows[:300], **JOB, engine="spark", scratch="/proc/self/cwd/work")


def nightly(home, fate):
    """The command on the Spark that `SPARK_REMOTE` names, killed between two of the catalog's tables or left to end."""
    replace, written = CatalogTable.replace, set()

    def die_at_gates(table, *arguments):
        if table.table == "gates":
            wait_for(lambda: "metrics" in written)
            os.kill(os.getpid(), signal.SIGKILL)
        replace(table, *arguments)
        written.add(table.table)

    if fate == "killed":
        CatalogTable.replace = die_at_gates
    else:
        spark = SparkSession.builder.getOrCreate()
        assert [len(published(spark, "quality", [name])) for name in ("metrics", "gates")] == [1, 0]
    flags = ["--label", "y", "--score", "p", "--by", "store", "--require", "roc_auc>0.5", "--date", str(day(1))]
    main(["evaluate", f"{home}/stores", *flags, "--out", f"{home}/nightly", "--out-table", "quality"])

    spark, stored = SparkSession.active(), scoretally.load(f"{home}/nightly")
    assert set(stored.metrics.segment) == {"overall", "007", "07", "7"}
    assert published(spark, "quality") == expected(stored)
    result = scoretally.evaluate(spark.read.parquet(f"{home}/stores"), **JOB, scratch=f"{home}/work")
    assert result.metrics.where("metric = 'rows' AND segment_by = 'overall'").first().value == 300


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
