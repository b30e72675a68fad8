"""What people use today, each with its best ordinary settings. Every one starts from the Parquet files."""

import pandas as pd
import polars as pl
import polars_ds as pds
from pyspark.ml.evaluation import BinaryClassificationEvaluator, MulticlassClassificationEvaluator, RegressionEvaluator
from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def scan(spark: SparkSession, path: str) -> None:
    """The floor: Spark only sums the three columns."""
    spark.read.parquet(path).agg(F.sum("label"), F.sum("score"), F.sum(F.octet_length("region"))).collect()


def polars_ds(path: str, engine: str) -> dict[str, float]:
    """The exact AUC of each region."""
    by_region = pl.scan_parquet(f"{path}/*.parquet").group_by("region").agg(pds.query_roc_auc("label", "score"))
    return dict(by_region.collect(engine=engine).iter_rows())


def apply_in_pandas(spark: SparkSession, path: str) -> dict[str, float]:
    """scikit-learn's AUC of each region, with a shuffle wide enough to keep the cores busy."""

    def auc(rows: pd.DataFrame) -> pd.DataFrame:
        from sklearn.metrics import roc_auc_score

        return pd.DataFrame({"region": rows["region"][:1], "auc": roc_auc_score(rows["label"], rows["score"])})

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
