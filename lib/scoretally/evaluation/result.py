"""What an evaluation returns."""

from __future__ import annotations

import datetime
import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa

from scoretally import tables
from scoretally.engines.flow import Engine
from scoretally.errors import InputError, format_days, suggestion, with_python_argument_names
from scoretally.evaluation.record import naming_of
from scoretally.evaluation.result_source import ResultSource
from scoretally.evaluation.segment_tables import Results
from scoretally.evaluation.storing import store_runs
from scoretally.excerpt import Excerpt, History
from scoretally.integrations.mlflow_runs import Gates, Record, log_to_active_run, log_to_experiment
from scoretally.kernel.text import name_of
from scoretally.report.page import MOST_DAYS, MOST_LISTED, first_screen, page
from scoretally.report.plot import Plot, plot
from scoretally.report.summary import choose, classification_report, over_segments, summarise
from scoretally.report.terminal import MOST_SEGMENTS, as_text
from scoretally.spec import Spec
from scoretally.spec.options import commas
from scoretally.stages.naming import named_rows
from scoretally.store.folders import folder_at, write_file
from scoretally.store.places import store_location
from scoretally.store.reading import Store
from scoretally.store.source import recent_history
from scoretally.tables import Run

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

log = logging.getLogger("scoretally")

Date = str | datetime.date | None


class Result:
    """The tables of one evaluation. They are already computed: reading them never scans the input again.

    Each table is a Spark DataFrame, for which a local result starts Spark. `to_pandas` and `to_arrow` need none.
    """

    def __init__(
        self, engine: Engine, spec: Spec, results: Results, runs: list[Run], notices: Sequence[str] = ()
    ) -> None:
        self.spec = spec
        #: What the run's owner should know, such as days that had no rows.
        self.notices = notices
        #: With `settle`, the results of the earlier days whose labels had matured.
        self.settled: Sequence[Result] = ()
        self._engine, self._results, self._runs = engine, results, runs
        self._naming = naming_of(spec, runs[0]["run_id"])
        self._frames: dict[str, DataFrame] = {}

    @property
    def metrics(self) -> DataFrame:
        """One row for each segment, metric and threshold."""
        return self._table("metrics")

    @property
    def class_metrics(self) -> DataFrame:
        """One row for each segment, class, metric and threshold."""
        return self._table("class_metrics")

    @property
    def confusion(self) -> DataFrame:
        """One row for each segment, threshold, actual class and predicted class."""
        return self._table("confusion")

    @property
    def curves(self) -> DataFrame:
        """The points of each segment's ROC and precision-recall curves."""
        return self._table("curves")

    @property
    def gains(self) -> DataFrame:
        """What each segment's top 10%, 20% and so on of the scores take."""
        return self._table("gains")

    @property
    def calibration(self) -> DataFrame:
        """Each segment's mean score and observed rate, in ten bands of probability."""
        return self._table("calibration")

    @property
    def comparisons(self) -> DataFrame:
        """Each model less the champion, with the paired interval and p-value."""
        return self._table("comparisons")

    @property
    def weak_segments(self) -> DataFrame:
        """The segments that are significantly worse than the others, ranked."""
        return self._table("weak_segments")

    @property
    def gates(self) -> DataFrame:
        """One row for each gate and segment that it was tried on."""
        return self._table("gates")

    @property
    def distribution(self) -> DataFrame:
        """The shares of each segment's outputs in some bands, on the day and on its reference day."""
        return self._table("distribution")

    @property
    def predicted_vs_actual(self) -> DataFrame:
        """A regression's mean prediction and mean label, in ten bands of each segment's predictions."""
        return self._table("predicted_vs_actual")

    @property
    def error_quantiles(self) -> DataFrame:
        """The spread of a regression's errors in each segment."""
        return self._table("error_quantiles")

    @property
    def runs(self) -> DataFrame:
        """One row for each model and day: the spec, the versions, and the rows used and left out."""
        from scoretally.evaluation.on_spark import runs_frame

        return runs_frame(self._engine, self._runs)

    def to_arrow(self, table: str = "metrics") -> pa.Table:
        """One of the tables, whole, in this process's memory."""
        return pa.concat_tables([tables.schema(_known(table)).empty_table(), *self.parts_of(table)])

    def to_pandas(self, table: str = "metrics") -> pd.DataFrame:
        """One of the tables, whole, in pandas. A map, such as `segment_keys`, is a dict.

        Example::

            result.to_pandas("metrics").query("metric == 'roc_auc'")
        """
        frame: pd.DataFrame = self.to_arrow(table).to_pandas(maps_as_pydicts="strict")
        return frame

    def parts_of(self, table: str) -> Iterator[pa.Table]:
        """One of the tables, some rows at a time."""
        if _known(table) == "runs":
            return iter([pa.Table.from_pylist(self._runs, tables.schema(table))])
        return named_rows(self._naming, table, self._results.tables.on(table).parcels())

    @property
    def passed(self) -> bool:
        """Whether no gate failed, on these days or on those that were settled."""
        own = all(note.get("passed", True) for note in self._results.notes)
        return own and all(each.passed for each in self.settled)

    @property
    def dates(self) -> list[datetime.date]:
        """The days that have results."""
        return sorted({run["date"] for run in self._runs if run["date"]})

    def value(
        self,
        metric: str,
        *,
        segment: Mapping[str, Any] | None = None,
        model: str | None = None,
        threshold: float | None = None,
        date: Date = None,
    ) -> float | None:
        """One metric's value, or None where it is undefined. `segment` is such as `{"region": "EU"}`."""
        rows = choose(choose(self._of_segment("metrics", segment, date), "model", model), "metric", metric)
        value = choose(rows, "threshold", threshold)["value"].iloc[0]
        return None if pd.isna(value) else float(value)

    def classification_report(
        self,
        *,
        segment: Mapping[str, Any] | None = None,
        model: str | None = None,
        threshold: float | None = None,
        date: Date = None,
    ) -> pd.DataFrame:
        """Precision, recall, F1 and support for each class, then the accuracy and the averages."""
        metrics = choose(self._of_segment("metrics", segment, date), "model", model)
        by_class = self._of_segment("class_metrics", segment, date)
        by_class = by_class[by_class["model"] == metrics["model"].iloc[0]]
        decided = by_class[by_class["metric"].isin(["precision", "recall", "f1"])]
        if decided.empty:
            raise InputError("A classification report needs predicted classes or a threshold, and their F1 metrics.")
        return classification_report(metrics, by_class, choose(decided, "threshold", threshold)["threshold"].iloc[0])

    @with_python_argument_names
    def summary(self, by: str | Sequence[str] = (), *, over: str | Sequence[str] = ()) -> pd.DataFrame:
        """One row for each segment of a slicing, model and threshold, and one column for each metric.

        With `over`, one row for each model, metric and threshold instead, with its `mean` and `std` over that slicing's
        segments; and with `by` too, that for each value of those further columns.

        Example::

            result.summary(over="fold").query("metric == 'roc_auc'")
        """
        by, over = (list(commas(names)) for names in (by, over))
        metrics = self.every_day.chosen("metrics", {"slicing": [self.spec.slicing_of([*by, *over])]})
        return over_segments(metrics, by) if over else summarise(metrics)

    @with_python_argument_names
    def write(self, out: str | os.PathLike[str], *, date: Date = None, replace: bool = False) -> None:
        """Store the tables under `out`. They replace each model's day, if that is of the same job."""
        self.write_as(self._recorded_spec(date, out=store_location(os.fspath(out)), replace=replace))

    @with_python_argument_names
    def publish(self, out_table: str, *, date: Date = None, replace: bool = False) -> None:
        """Publish the tables to a schema of Spark's catalog, as `scoretally_metrics` and so on.

        They replace each model's day there, if that is of the same job. The days that were settled go too.

        Example::

            result.publish("lake.model_quality", date="2027-01-01")
        """
        self.send_to_catalog(out_table, date, replace=replace)

    @with_python_argument_names
    def log_mlflow(self, experiment: str | None = None, *, prefix: str = "") -> None:
        """Log the overall metrics, the options, the gates and the report to MLflow.

        They go to the active run, under names such as `MODEL/roc_auc`. A `prefix` goes before those names, to keep two
        evaluations in one run apart. Given an `experiment`, they go to each model's own run there instead, with
        the days that were settled.

        Example::

            with mlflow.start_run():
                result.log_mlflow(prefix="test")
        """
        if experiment is not None and not experiment.strip():
            raise InputError("The experiment's name is empty. Give one, or leave it out to log to the active run.")
        if experiment and prefix:
            raise InputError("Give an experiment's name, or a prefix for the active run, but not both.")
        log.info("Logging to MLflow")
        for each in (*self.settled, self) if experiment else (self,):
            overall = each.every_day.chosen("metrics", {"slicing": [0]})
            record = Record(each.spec, each._runs, overall, Gates.of(each.parts_of("gates")), each._page())
            if experiment:
                log_to_experiment(experiment, record)
            else:
                log_to_active_run(record, prefix)

    def write_as(self, spec: Spec) -> None:
        """Store the tables in a spec's `out`. It may differ from the run's own only in its date and destinations."""
        runs = self._runs_as(spec)
        log.info("Writing the tables")
        spec = spec.with_shortlist(self.spec.shortlist)
        store_runs(self._engine, spec, self._results.tables, self._results.tallies, runs)

    def send_to_catalog(self, out_table: str, date: Date = None, *, replace: bool) -> None:
        """Do what `publish` does, with errors that name the command's flags."""
        from scoretally.evaluation.on_spark import publish_by_spark

        for each in self.settled:
            each.send_to_catalog(out_table, replace=replace)
        spec = self._recorded_spec(date, out_table=out_table, replace=replace)
        runs = self._runs_as(spec)
        log.info("Publishing the tables")
        publish_by_spark(self._engine, self._results.tables, spec.with_shortlist(self.spec.shortlist), runs)

    def _recorded_spec(self, date: Date, **changes: Any) -> Spec:
        """The spec in `runs`, which has the input's paths as they were, whatever the working folder is now."""
        return Spec.from_json(self._runs[0]["spec"]).but(date=date or self.spec.date, **changes)

    def _runs_as(self, spec: Spec) -> list[Run]:
        """The rows of `runs`, with another spec and its date."""
        text = spec.to_json()
        runs = [run | {"spec": text} for run in self._runs]
        if spec.days == self.spec.days:
            return runs
        if self.spec.date_column or runs[0]["rolled_up_days"]:
            raise InputError(f"These are the results of {self.spec.date}, so they cannot be stored for {spec.date}.")
        return [run | {"date": spec.date, "date_from": spec.date} for run in runs]

    @with_python_argument_names
    def plot(
        self,
        kind: str,
        *,
        segment: Mapping[str, Any] | None = None,
        model: str | Sequence[str] | None = None,
        metric: str | None = None,
        by: str | Sequence[str] | None = None,
        threshold: float | None = None,
    ) -> Plot:
        """A chart with the models overlaid, which shows itself in a notebook and has `save("roc.png")`.

        The kinds are roc, pr, confusion, threshold, calibration, gains, lift, distribution, predicted_vs_actual,
        error_quantiles, segments and trend. `model` is one name
        or several. `segment` draws one segment, and `by` a line or a heatmap for each of a slicing's ten largest.
        `metric` is for segments, trend and threshold. `threshold` is one that was evaluated, for confusion, segments
        and trend.

        Example::

            result.plot("roc", model="forest", by="fold").save("folds.png")
            result.plot("segments", metric="recall", threshold=0.3)
        """
        days = self._days()
        return plot(kind, self.excerpt, days, segment=segment, model=model, metric=metric, by=by, threshold=threshold)

    @with_python_argument_names
    def to_html(self, path: str | os.PathLike[str] | None = None) -> str | None:
        """Write the report as one self-contained page, or with no path, return it."""
        if path is None:
            return self._page()
        write_file(os.fspath(path), self._page().encode())
        return None

    def _page(self) -> str:
        return page(self.excerpt(MOST_LISTED), self._days())

    def _repr_html_(self) -> str:
        return first_screen(self.excerpt(0), self._days())

    def _days(self) -> History:
        """The days up to the last: those of the store that the run wrote to, or else its own."""
        if not self.spec.out:
            return History(self.every_day, self._runs, self.notices)
        days, notices = recent_history(Store(folder_at(self.spec.out)), self.spec.models, self.dates[-1], MOST_DAYS)
        return History(days, days.runs, [*self.notices, *notices])

    def excerpt(self, most: int, segment: Mapping[str, Any] | None = None) -> Excerpt:
        """The last day's results, for the overall segment, one more, and the largest of each slicing."""
        last = self._runs[-1]["date"]
        gated = [each.every_day for each in (self, *self.settled)]
        return Excerpt.of(self._on(last), [run for run in self._runs if run["date"] == last], most, segment, gated)

    @property
    def every_day(self) -> ResultSource:
        """The tables of all the days, for a history."""
        return ResultSource(self._results.tables, self._naming)

    def __repr__(self) -> str:
        return as_text(self.excerpt(MOST_SEGMENTS))

    def __getstate__(self) -> dict[str, Any]:
        if self._engine.name != "local":
            raise TypeError("A result that Spark holds cannot be pickled. Use its write or to_pandas.")
        return vars(self) | {"_frames": {}, "_results": self._results.on_its_own()}

    def _table(self, name: str) -> DataFrame:
        if name not in self._frames:
            from scoretally.evaluation.on_spark import table_frame

            self._frames[name] = table_frame(self._engine, self._results.tables, self._naming, name)
        return self._frames[name]

    def _on(self, date: Date) -> ResultSource:
        if date is None and len(self.dates) < 2:
            return self.every_day
        if str(date) not in map(str, self.dates):
            problem = "More than one row matches." if date is None else f"This result has no date {date}."
            raise InputError(f"{problem} Choose with date=, from {format_days(self.dates) or 'none'}.")
        day = list(map(str, self.spec.days)).index(str(date))
        return ResultSource(self._results.tables, self._naming, {"day": [day]})

    def _of_segment(self, table: str, segment: Mapping[str, Any] | None, date: Date) -> pd.DataFrame:
        if not isinstance(segment, Mapping | None):
            raise InputError(f"Give a segment by its columns, such as segment={{'region': {segment!r}}}.")
        choice: dict[str, list[Any]] = {"slicing": [self.spec.slicing_of(segment or {})]}
        for name, value in (segment or {}).items():
            choice[f"s{self.spec.segment_columns.index(name)}"] = [None if value is None else name_of(value)]
        rows = self._on(date).chosen(table, choice)
        if rows.empty and table == "metrics":
            raise InputError(f"There is no segment {segment}.")
        return rows


def _known(table: str) -> str:
    if table not in tables.FOR_USERS:
        raise InputError(f"There is no table {table!r}. {suggestion(table, tables.FOR_USERS)}")
    return table
