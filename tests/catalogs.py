"""What must hold of publishing in any kind of catalog."""

import datetime
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pandas as pd
from pyspark.sql import functions as F

import scoretally
from nightly import JOB, day
from samples import predictions
from scoretally import tables

#: A model's name that would break out of a string in SQL, or be replaced by Spark's parser.
HOSTILE = "x' OR '1'='1' -- \\ `${env:HOME}` 模型"
ROWS = predictions(300)


def evaluated(model, number, rows=ROWS, **options):
    return scoretally.evaluate(rows, **JOB | {"score": {model: "p"}}, date=day(number), engine="local", **options)


def settling_night(home):
    """A night's result with no labels, which has settled the day of three days before."""
    first, last = datetime.date(2025, 1, 1), datetime.date(2025, 1, 4)
    rows = ROWS.assign(id=range(len(ROWS)))
    pd.concat(rows[["id", "p"]].assign(day=each) for each in (first, last)).to_parquet(home / "scores.parquet")
    events = rows[rows.y == 1][["id"]].assign(at=pd.Timestamp("2025-01-02"))
    events = pd.concat([events, pd.DataFrame({"id": [-1], "at": [pd.Timestamp("2025-01-04 12:00")]})])
    job = {
        "score": "p",
        "labels": events.assign(bought=1),
        "key": "id",
        "label_time": "at",
        "horizon": "2d",
        "date_column": "day",
    }
    job |= {"label": "bought", "missing_label": 0, "settle": True, "out": home / "store", "engine": "local"}
    nights = [scoretally.evaluate(home / "scores.parquet", **job, date=each, as_of=each) for each in (first, last)]
    assert nights[-1].settled[0].dates == [first]
    return nights[-1]


def published(spark, schema, names=None):
    """How many rows each run has in each table."""
    names = names or tables.FOR_USERS
    frames = [
        spark.table(f"{schema}.scoretally_{name}").select(F.lit(name), "date", "model", "run_id") for name in names
    ]
    for frame in frames[1:]:
        frames[0] = frames[0].union(frame)
    return {tuple(row[:4]): row[4] for row in frames[0].groupBy(frames[0].columns).count().collect()}


def expected(*results, names=None):
    """The same, from some results or loaded stores."""
    names = names or tables.FOR_USERS
    found = (
        (name, each[name] if isinstance(each, Mapping) else each.to_pandas(name)) for each in results for name in names
    )
    return {(name, *run): len(own) for name, rows in found for run, own in rows.groupby(["date", "model", "run_id"])}


def assert_two_models_at_once_and_a_rerun(spark, schema):
    """Two writers race to create the tables. Then one reruns its day without gates, so that table loses its rows."""
    first, other = evaluated(HOSTILE, 1, require="roc_auc>0.5"), evaluated("b", 1, require="roc_auc>0.5")
    rerun = evaluated(HOSTILE, 1)
    # Three tables have every type of column between them, and take a quarter of the time of all.
    with patch.object(tables, "FOR_USERS", ("metrics", "gates", "runs")), ThreadPoolExecutor() as pool:
        list(pool.map(lambda result: result.publish(schema), (first, other)))
        assert published(spark, schema, ["gates"]) == expected(first, other, names=["gates"])
        rerun.publish(schema)
        assert published(spark, schema) == expected(rerun, other)
    return rerun


def assert_verdicts_lapse_with_their_champion(spark, schema, store, *, from_the_store=False):
    """The champion is rerun alone. Its challengers keep their own gates, and the catalog has what `load` gives."""

    def night(models, **options):
        job = JOB | {"score": dict.fromkeys(models, "p"), "date": day(2), "out": store, "engine": "local"}
        result = scoretally.evaluate(ROWS, **job, **options)
        scoretally.publish(store, out_table=schema) if from_the_store else result.publish(schema)
        return {key: rows for key, rows in published(spark, schema).items() if key[1] == day(2)}

    with patch.object(tables, "FOR_USERS", ("comparisons", "gates", "runs")):
        before = night([HOSTILE, "b", "c"], require=["not_worse(roc_auc)", {"gate": "roc_auc>0.5", "model": "b"}])
        after = night([HOSTILE])
        assert after == expected(scoretally.load(store))
    assert {(table, model) for table, _, model, _ in before.keys() - after.keys() if model != HOSTILE} == {
        *(("comparisons", model) for model in "bc"),
        ("gates", "c"),
    }
    assert [rows for (table, *_), rows in after.items() if table == "gates"] == [1]
