"""What people use today, each with its best ordinary settings. Every one starts from the Parquet files."""

from collections.abc import Sequence

import pandas as pd
import polars as pl
import polars_ds as pds
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator, RegressionEvaluator
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F


def scan(spark: SparkSession, path: str) -> None:
    """The floor: Spark only sums the three columns."""
    _sum(spark.read.parquet(path))


def _sum(rows: DataFrame) -> None:
    rows.agg(F.sum("label"), F.sum("score"), F.sum(F.octet_length("region"))).collect()


def polars_ds(path: str, engine: str, slicings: Sequence[Sequence[str]] = (("region",),)) -> dict[str, float]:
    """The exact AUC of each segment."""
    rows = pl.scan_parquet(f"{path}/*.parquet")
    found = (rows.group_by(by).agg(pds.query_roc_auc("label", "score")).collect(engine=engine) for by in slicings)
    return {",".join(map(str, values)): auc for table in found for *values, auc in table.iter_rows()}


def scan_csv(spark: SparkSession, path: str) -> None:
    """The floor for a CSV file whose schema is known."""
    _sum(spark.read.csv(path, "region string, plan string, label int, score double", header=True))


def apply_in_pandas(spark: SparkSession, path: str) -> dict[str, float]:
    """scikit-learn's AUC of each region, with a shuffle wide enough to keep the cores busy."""

    def auc(rows: pd.DataFrame) -> pd.DataFrame:
        from sklearn.metrics import roc_auc_score

        return pd.DataFrame(
            {"region": rows["region"][:1].astype(str), "auc": roc_auc_score(rows["label"], rows["score"])}
        )

    rows = spark.read.parquet(path).select("region", "label", "score")
    tasks = 8 * spark.sparkContext.defaultParallelism
    return dict(
        rows.repartition(tasks, "region").groupBy("region").applyInPandas(auc, "region string, auc double").collect()
    )


def mllib_auc(spark: SparkSession, path: str) -> dict[str, float]:
    """One overall AUC, with the default 1,000 bins."""
    return {"overall": BinaryClassificationEvaluator(rawPredictionCol="score").evaluate(spark.read.parquet(path))}


def mllib_multiclass(spark: SparkSession, path: str) -> dict[str, float]:
    """Overall accuracy, and weighted precision, recall and F1. The last is returned."""
    rows, names = spark.read.parquet(path), ("accuracy", "weightedPrecision", "weightedRecall", "f1")
    return {"overall": [MulticlassClassificationEvaluator(metricName=name).evaluate(rows) for name in names][-1]}


def mllib_regression(spark: SparkSession, path: str) -> dict[str, float]:
    """Overall MAE, RMSE and R2. The last is returned."""
    rows = spark.read.parquet(path)
    return {"overall": [RegressionEvaluator(metricName=name).evaluate(rows) for name in ("mae", "rmse", "r2")][-1]}


#: The least that any job with a pandas UDF does, as a program of its own.
BARE_START = """
import sys
from scoretally.session import start
rows = start({}).read.parquet(sys.argv[1]).select("region", "score")
rows.groupBy("region").applyInPandas(lambda part: part[:1], rows.schema).collect()
"""
