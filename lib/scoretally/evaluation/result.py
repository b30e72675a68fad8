"""What an evaluation returns."""

import datetime
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from scoretally import tables
from scoretally.errors import InputError, listing, suggestion
from scoretally.evaluation.reports import rows_of, segment_columns
from scoretally.report.summary import classification_report, summarise
from scoretally.report.terminal import MOST_CLASSES_IN_A_MATRIX, MOST_SEGMENTS, Overview, as_text
from scoretally.spec import Spec
from scoretally.store.publish import publish
from scoretally.tally.cells import segment_key

log = logging.getLogger("scoretally")


class Result:
    """The tables of one evaluation. They are already computed: reading them never scans the input again."""

    def __init__(self, spec: Spec, reports: DataFrame, records: list[dict[str, Any]]) -> None:
        self.spec = spec
        self._reports = reports
        self._records = records

    @property
    def metrics(self) -> DataFrame:
        """One row for each segment, metric and threshold."""
        return self._table("metrics", self._reports)

    @property
    def class_metrics(self) -> DataFrame:
        """One row for each segment, class, metric and threshold."""
        return self._table("class_metrics", self._reports)

    @property
    def confusion(self) -> DataFrame:
        """One row for each segment, threshold, actual class and predicted class."""
        return self._table("confusion", self._reports)

    @property
    def curves(self) -> DataFrame:
        """The points of each segment's ROC and precision-recall curves."""
        return self._table("curves", self._reports)

    @property
    def runs(self) -> DataFrame:
        """One row for each model: the spec, the versions, and the rows used and left out."""
        schema = from_arrow_schema(pa.schema([tables.DATE, *tables.file_schema("runs")]))
        records = [{"date": self.spec.date, **record} for record in self._records]
        return self._reports.sparkSession.createDataFrame(records, schema)

    def value(
        self,
        metric: str,
        *,
        segment: Mapping[str, Any] | None = None,
        model: str | None = None,
        threshold: float | None = None,
    ) -> float | None:
        """One metric's value, or None where it is undefined. `segment` is such as `{"region": "EU"}`."""
        rows = _choose(_choose(self._of_segment("metrics", segment), "model", model), "metric", metric)
        value = _choose(rows, "threshold", threshold)["value"].iloc[0]
        return None if pd.isna(value) else float(value)

    def classification_report(
        self, *, segment: Mapping[str, Any] | None = None, model: str | None = None, threshold: float | None = None
    ) -> pd.DataFrame:
        """Precision, recall, F1 and support for each class, then the accuracy and the averages."""
        metrics = _choose(self._of_segment("metrics", segment), "model", model)
        by_class = self._of_segment("class_metrics", segment)
        by_class = by_class[by_class["model"] == metrics["model"].iloc[0]]
        decided = by_class[by_class["metric"].isin(["precision", "recall", "f1"])]
        if decided.empty:
            raise InputError("A classification report needs predicted classes or a threshold, and their F1 metrics.")
        return classification_report(metrics, by_class, _choose(decided, "threshold", threshold)["threshold"].iloc[0])

    def summary(self, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """One row for each segment of a slicing, model and threshold, and one column for each metric."""
        slicing = self.spec.slicing_of(by.split(",") if isinstance(by, str) else by)
        metrics = self._table("metrics", self._reports.where(F.col("slicing") == slicing))
        return summarise(_collected(metrics))

    def write(self, out: str | os.PathLike[str], *, date: str | datetime.date | None = None) -> None:
        """Store the tables under `out`, as the results of one day. Each model's earlier files for it are replaced."""
        spec = Spec.parse({**dict(self.spec), "out": out, "date": date or self.spec.date})
        log.info("Writing the tables")
        records = [{**record, "spec": spec.to_json(), "date_from": spec.date} for record in self._records]
        publish(spec, {name: self._table(name, self._reports) for name in tables.BY_SEGMENT}, records)

    def overview(self, segment: Mapping[str, Any] | None = None) -> Overview:
        """One segment's results, the overall ones by default, and those of each slicing's largest segments."""
        sliced = self._reports.where(F.col("slicing") > 0)
        by_size = Window.partitionBy("slicing", "model").orderBy(F.col("metrics__rows")[0].desc(), *segment_key(sliced))
        largest = sliced.withColumn("place", F.row_number().over(by_size)).where(F.col("place") <= MOST_SEGMENTS)
        counts = sliced.where(F.col("model") == 0).groupBy("slicing").count().collect()
        first = self._records[0]
        has_matrix = first["task"] != "multilabel" and len(first["classes"]) <= MOST_CLASSES_IN_A_MATRIX
        return Overview(
            runs=self._records,
            metrics=self._of_segment("metrics", segment),
            class_metrics=self._of_segment("class_metrics", segment),
            confusion=self._of_segment("confusion", segment) if has_matrix else _collected(self.confusion.limit(0)),
            by_segment=_collected(self._table("metrics", largest)),
            segments={",".join(self.spec.slicings[index]): count for index, count in sorted(counts)},
            asked=self.spec.metrics,
        )

    def __repr__(self) -> str:
        return as_text(self.overview())

    def _table(self, name: str, reports: DataFrame) -> DataFrame:
        return reports.select(
            F.lit(self.spec.date).cast("date").alias("date"),
            F.lit(list(self.spec.models))[F.col("model")].alias("model"),
            F.lit(self._records[0]["run_id"]).alias("run_id"),
            *segment_columns(self.spec),
            *(column for column in reports.columns if column.startswith(f"{name}__")),
        ).select(tables.DATE.name, *(column for column, _ in tables.RUN + tables.SEGMENT), rows_of(name))

    def _of_segment(self, table: str, segment: Mapping[str, Any] | None) -> pd.DataFrame:
        if not isinstance(segment, Mapping | None):
            raise InputError(f"Give a segment by its columns, such as segment={{'region': {segment!r}}}.")
        chosen = F.col("slicing") == self.spec.slicing_of(segment or {})
        for name, value in (segment or {}).items():
            held = F.col(f"s{self.spec.segment_columns.index(name)}")
            # A whole number may have been held as a float.
            chosen &= held.eqNullSafe(F.lit(value).cast("string")) | (
                F.lit(type(value) is int) & (held == f"{value}.0")
            )
        rows = _collected(self._table(table, self._reports.where(chosen)))
        if rows.empty and table == "metrics":
            raise InputError(f"There is no segment {segment}.")
        return rows


def _choose(rows: pd.DataFrame, column: str, wanted: object) -> pd.DataFrame:
    """The rows with one value in a column. Unasked, that is its only value, or null: a model's own predictions."""
    choices = list(rows[column].dropna().unique())
    if wanted is None and rows[column].isna().any():
        return rows[rows[column].isna()]
    if wanted is None and len(choices) > 1:
        raise InputError(f"More than one row matches. Choose with {column}=, from {listing(choices)}.")
    if wanted is not None and wanted not in choices:
        instead = suggestion(str(wanted), map(str, choices)) if choices else f"Leave out {column}=."
        raise InputError(f"This result has no {column} {wanted!r}. {instead}")
    return rows if wanted is None else rows[rows[column] == wanted]


def _collected(table: DataFrame) -> pd.DataFrame:
    return pd.DataFrame(table.collect(), columns=table.columns)
