"""What an evaluation returns."""

import datetime
import logging
import os
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from scoretally import tables
from scoretally.errors import InputError, listing, suggestion
from scoretally.evaluation.reports import rows_of, segment_columns
from scoretally.report.summary import summarise
from scoretally.report.terminal import MOST_SEGMENTS, Overview, as_text
from scoretally.spec import Spec
from scoretally.store.publish import publish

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
        rows = self._table("metrics", self._reports.where(self._is_segment(segment or {}))).collect()
        if not rows:
            raise InputError(f"There is no segment {dict(segment or {})}.")
        for argument, wanted in (("model", model), ("metric", metric), ("threshold", threshold)):
            choices = list(dict.fromkeys(row[argument] for row in rows))
            # Among several thresholds, None is itself a choice: the model's own predictions.
            if wanted is None and (len(choices) == 1 or None in choices):
                wanted = None if None in choices else choices[0]
            elif wanted is None:
                raise InputError(f"More than one row matches. Choose with {argument}=, from {listing(choices)}.")
            elif wanted not in choices:
                known = [str(choice) for choice in choices]
                raise InputError(f"This result has no {argument} {wanted!r}. {suggestion(str(wanted), known)}")
            rows = [row for row in rows if row[argument] == wanted]
        value: float | None = rows[0]["value"]
        return value

    def summary(self, by: str | Sequence[str] = ()) -> pd.DataFrame:
        """One row for each segment of a slicing, model and threshold, and one column for each metric."""
        slicing = self._slicing(by.split(",") if isinstance(by, str) else by)
        metrics = self._table("metrics", self._reports.where(F.col("slicing") == slicing))
        return summarise(_collected(metrics))

    def write(self, out: str | os.PathLike[str], *, date: str | datetime.date | None = None) -> None:
        """Store the tables under `out`, as the results of one day. Each model's earlier files for it are replaced."""
        spec = Spec.parse({**dict(self.spec), "out": out, "date": date or self.spec.date})
        log.info("Writing the tables")
        records = [{**record, "spec": spec.to_json(), "date_from": spec.date} for record in self._records]
        publish(spec, {name: self._table(name, self._reports) for name in tables.BY_SEGMENT}, records)

    def overview(self) -> Overview:
        """The overall results and each slicing's largest segments, on the driver."""
        peers = Window.partitionBy("slicing", "model")
        keys = [F.col(name) for name in self._reports.columns if name[0] == "s" and name[1:].isdecimal()]
        place = F.row_number().over(peers.orderBy(F.col("metrics__rows")[0].desc(), *keys))
        largest = self._reports.withColumn("place", place).where(F.col("place") <= MOST_SEGMENTS)
        counts = self._reports.where(F.col("model") == 0).groupBy("slicing").count().collect()
        return Overview(
            runs=self._records,
            metrics=_collected(self._table("metrics", largest)),
            confusion=_collected(self._table("confusion", self._reports.where(F.col("slicing") == 0))),
            segments={",".join(self.spec.slicings[index]): count for index, count in sorted(counts) if index},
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

    def _slicing(self, columns: Sequence[str]) -> int:
        for index, names in enumerate(self.spec.slicings):
            if set(names) == set(columns):
                return index
        slicings = listing(",".join(names) or tables.OVERALL for names in self.spec.slicings)
        raise InputError(f"This result is not sliced by {','.join(columns)!r}. It has {slicings}.")

    def _is_segment(self, segment: Mapping[str, Any]) -> Column:
        if not isinstance(segment, Mapping):
            raise InputError(f"Give a segment by its columns, such as segment={{'region': {segment!r}}}.")
        chosen = F.col("slicing") == self._slicing(list(segment))
        for name, value in segment.items():
            chosen &= F.col(f"s{self.spec.segment_columns.index(name)}").eqNullSafe(F.lit(value).cast("string"))
        return chosen


def _collected(table: DataFrame) -> pd.DataFrame:
    return pd.DataFrame(table.collect(), columns=table.columns)
