"""Publishing to Spark's own catalog of Parquet tables. `systems` has Delta, Iceberg and Spark Connect."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pandas as pd
import pytest

import scoretally
from catalogs import (
    ROWS,
    assert_two_models_at_once_and_a_rerun,
    assert_verdicts_lapse_with_their_champion,
    evaluated,
    expected,
    published,
    settling_night,
)
from nightly import JOB, contents, day
from processes import ROOT
from scoretally import InputError, PublishingError, tables
from scoretally.cli import main
from scoretally.integrations.catalog_table import CatalogTable
from scoretally.store.layout import stem_of


@pytest.fixture
def schema(spark, tmp_path):
    spark.sql(f"CREATE SCHEMA quality LOCATION '{tmp_path}/catalog'")
    yield "quality"
    spark.sql("DROP SCHEMA quality CASCADE")


@pytest.mark.parametrize("name", ["a; DROP TABLE b", "a`.`b", "`a``b`", "`${env:HOME}`", "a.b --", "a..b", "a\n", ""])
def test_a_schema_that_could_be_sql_is_refused(name):
    with pytest.raises(InputError, match="`out_table` cannot be"):
        scoretally.evaluate(ROWS, **JOB, date=day(1), out_table=name)


def test_publishing_needs_a_day_and_spark():
    with pytest.raises(InputError, match="`out_table` needs `date`"):
        scoretally.evaluate(ROWS, **JOB, out_table="quality")
    with pytest.raises(InputError, match="`out_table`, which needs Spark"):
        evaluated("a", 1, out_table="quality")


@pytest.mark.slow
def test_a_day_is_replaced_only_by_its_own_job(spark, schema, tmp_path):
    rerun = assert_two_models_at_once_and_a_rerun(spark, schema)
    found = spark.table("quality.scoretally_metrics").where("model != 'b'").drop("model_key").toPandas()
    key, ours = ["segment_by", "segment", "metric"], rerun.to_pandas()
    pd.testing.assert_frame_equal(*(rows[ours.columns].sort_values(key, ignore_index=True) for rows in (found, ours)))

    before = contents(tmp_path / "catalog")
    with pytest.raises(InputError, match=r"(?s)'quality' holds other results for 'b'.*threshold.*`out_table`"):
        scoretally.evaluate(ROWS.assign(p=2.0), **JOB | {"score": "b=p"}, threshold=0.3, date=day(1), out_table=schema)
    evaluated("b", 1, out=tmp_path / "store")
    with pytest.raises(InputError, match="holds daily results"):
        scoretally.rollup(tmp_path / "store", from_=day(1), to=day(1), out_table=schema)
    assert contents(tmp_path / "catalog") == before


@pytest.mark.slow
@pytest.mark.parametrize("from_the_store", [False, True])
def test_a_comparison_leaves_the_catalog_when_its_champion_is_replaced(spark, schema, tmp_path, from_the_store):
    assert_verdicts_lapse_with_their_champion(spark, schema, tmp_path / "store", from_the_store=from_the_store)


@pytest.mark.slow
def test_a_champion_and_its_challenger_are_rerun_at_once_and_neither_writes_the_others_rows(spark, schema, tmp_path):
    gates = ["roc_auc>0.5", "not_worse(roc_auc)"]
    both = scoretally.evaluate(
        ROWS, **JOB | {"score": {"a": "p", "b": "p"}}, date=day(1), engine="local", require=gates
    )
    a, b = (evaluated(model, 1, require=gates[0]) for model in "ab")
    with patch.object(tables, "FOR_USERS", ("comparisons", "gates", "runs")), ThreadPoolExecutor() as pool:
        both.publish(schema)
        (own,) = (tmp_path / "catalog").glob(f"scoretally_gates/*/model_key={stem_of('b')}")
        before = contents(own)
        a.publish(schema)
        assert contents(own) == before
        both.publish(schema)
        list(pool.map(lambda result: result.publish(schema), (a, b)))
        assert published(spark, schema) == expected(a, b)


@pytest.mark.slow
def test_a_result_publishes_the_days_that_it_settled(spark, schema, tmp_path):
    result = settling_night(tmp_path)
    with patch.object(tables, "FOR_USERS", ("metrics", "runs")):
        result.publish(schema)
        assert published(spark, schema) == expected(scoretally.load(tmp_path / "store"))


@pytest.mark.slow
def test_a_table_that_is_not_ours_stops_the_run_before_anything_is_written(spark, schema, tmp_path, capsys):
    evaluated("a", 1).gains.write.saveAsTable("quality.scoretally_gains")
    before = contents(tmp_path)
    job = JOB | {"date": day(1), "out": tmp_path / "store", "replace": True}
    with pytest.raises(InputError, match=r"quality\.scoretally_gains is not a table that scoretally made"):
        scoretally.evaluate(ROWS, **job, out_table=schema)
    with pytest.raises(InputError, match="Spark has no catalog 'lake'"):
        scoretally.evaluate(ROWS, **job, out_table="lake.quality")
    with pytest.raises(InputError, match="only ASCII letters, digits and _"):
        scoretally.evaluate(ROWS, **job, out_table="model-quality")
    with pytest.raises(SystemExit, match="2"):
        main(["publish", str(ROOT / "tests/store/format_1/store"), "--out-table", schema])
    assert "a catalog that Spark forgets when this command ends" in capsys.readouterr().err
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_a_temporary_view_is_not_taken_for_a_table_of_the_schema(spark, schema):
    spark.range(1).createTempView("scoretally_runs")
    try:
        with patch.object(tables, "FOR_USERS", ("runs",)):
            evaluated("a", 1).publish(schema)
    finally:
        spark.catalog.dropTempView("scoretally_runs")
    assert spark.table("quality.scoretally_runs").count() == 1


@pytest.mark.slow
def test_a_stores_history_is_published_to_tables_of_an_earlier_and_a_later_release(
    spark, schema, tmp_path, monkeypatch
):
    store = tmp_path / "store"
    for version in (1, 2):
        shutil.copytree(ROOT / f"tests/store/format_{version}/store", store, dirs_exist_ok=True)
    with monkeypatch.context() as earlier:
        earlier.setitem(tables.BY_SEGMENT, "gates", tables.BY_SEGMENT["gates"][:-3])
        CatalogTable(spark, schema, "gates", are_rollups=False).create("parquet")
    CatalogTable(spark, schema, "metrics", are_rollups=False).create("parquet")
    spark.sql("ALTER TABLE quality.scoretally_metrics ADD COLUMNS (later array<int>)")

    assert scoretally.publish(store, out_table=schema) == [day(number) for number in (1, 2, 3, 4)]
    stored = scoretally.load(store)
    assert published(spark, schema) == expected(stored)
    statuses = spark.table("quality.scoretally_gates").toPandas().status
    assert sorted(statuses) == sorted(stored.gates.status)
    with pytest.raises(InputError, match="Nothing is stored for 'c'"):
        scoretally.publish(store, out_table=schema, model="c")

    # A new day whose publishing fails is in the store, from where it can be published alone.
    with monkeypatch.context() as down:
        down.setattr(CatalogTable, "replace", lambda *_: 1 / 0)
        with pytest.raises(
            PublishingError, match=r"not published to quality. division by zero\nThey are stored"
        ) as stop:
            scoretally.evaluate(ROWS, **JOB | {"score": "a=p"}, date=day(5), out=store, out_table=schema)
    scoretally.publish(store, out_table=schema, date=day(5))
    assert published(spark, schema) == expected(stored, stop.value.result)
