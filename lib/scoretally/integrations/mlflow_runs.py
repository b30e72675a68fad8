"""Logging an evaluation's overall metrics, options, gates and report to MLflow."""

from __future__ import annotations

import datetime
import hashlib
import json
import math
import re
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoretally import tables
from scoretally.errors import InputError
from scoretally.integrations.mlflow_client import tracking_client
from scoretally.spec import Spec
from scoretally.spec.identity import across_days
from scoretally.store.layout import stem_of
from scoretally.tables import Run

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import RunData

_EPOCH = datetime.date(1970, 1, 1)
#: The tag by which a model's run is found again on the next day.
_JOB_TAG = "scoretally.job"
#: Older servers take no longer value for a parameter. `options.json` has it whole.
_LONGEST_PARAMETER = 500
_MOST_GATES = 1_000
_DAY = "day"
_STATUSES = (tables.FAILED, tables.WARNED, tables.SKIPPED, tables.PASSED)


@dataclass(frozen=True)
class Gates:
    """The `gates` table in brief, since a gate by a slicing has a row for every segment."""

    #: The number of rows for each day, model and status.
    counts: Counter[tuple[datetime.date | None, str, str]]
    #: A limited number of each model's rows, the failures first and then the newest days.
    rows: pa.Table

    @classmethod
    def of(cls, parts: Iterable[pa.Table]) -> Gates:
        """Sum up the table, some rows at a time."""
        counts: Counter[tuple[datetime.date | None, str, str]] = Counter()
        kept = tables.schema("gates").empty_table()
        for part in parts:
            for row in part.group_by(["date", "model", "status"]).aggregate([([], "count_all")]).to_pylist():
                counts[row["date"], row["model"], row["status"]] += row["count_all"]
            rows = pa.concat_tables([kept, part])
            ranks = pa.table({"status": pc.index_in(rows["status"], pa.array(_STATUSES)), "date": rows["date"]})
            rows = rows.take(pc.sort_indices(ranks, [("status", "ascending"), ("date", "descending")]))
            kept = rows.filter(rows.select(["model"]).to_pandas().groupby("model").cumcount().to_numpy() < _MOST_GATES)
        return cls(counts, kept)

    def as_json(self, models: Sequence[str]) -> str:
        """Some models' rows."""
        own = self.rows.filter(pc.is_in(self.rows["model"], pa.array(models)))
        return json.dumps(own.drop_columns("segment_keys").to_pylist(), indent=2, default=str)


@dataclass(frozen=True)
class Record:
    """What is logged of one evaluation."""

    spec: Spec
    runs: Sequence[Run]
    #: The rows of `metrics` for the overall segment.
    metrics: pd.DataFrame
    gates: Gates
    report: str


def log_to_experiment(experiment: str, record: Record) -> None:
    """Add the days to each model's own run in an experiment. Both are created if they are absent."""
    with tracking_client() as client:
        experiment_id = _experiment_id(client, experiment)
        for model in record.spec.models:
            run_id = _run_of(client, experiment_id, record, model)
            earlier = client.get_run(run_id).data
            _log_model(client, run_id, earlier, record, model, "")
            _log_files(client, run_id, earlier, record, [model], "")
            client.set_terminated(run_id)


def log_to_active_run(record: Record, prefix: str) -> None:
    """Add every model to the run that is active, each under its own name."""
    if prefix and not _is_plain(prefix):
        raise InputError(f"The prefix {prefix!r} cannot be used: give only letters, digits, spaces, _, - and dots.")
    with tracking_client() as client:
        import mlflow

        if not (active := mlflow.active_run()):
            raise InputError(
                "No MLflow run is active. Call this inside `with mlflow.start_run():`, or name an experiment."
            )
        run_id, top = active.info.run_id, f"{prefix}/" if prefix else ""
        earlier = client.get_run(run_id).data
        prefixes = {model: f"{top}{model if _is_plain(model) else stem_of(model)}/" for model in record.spec.models}
        for model, own in prefixes.items():
            _refuse_other_options(earlier, record, model, own)
        for model, own in prefixes.items():
            _log_model(client, run_id, earlier, record, model, own)
        _log_files(client, run_id, earlier, record, record.spec.models, f"scoretally/{top}")


def _refuse_other_options(earlier: RunData, record: Record, model: str, prefix: str) -> None:
    """Raise `InputError` if a parameter has another value in the run already, since MLflow cannot change one."""
    for name, text in _parameters(record, model).items():
        if earlier.params.get(prefix + name) not in (None, text[:_LONGEST_PARAMETER]):
            raise InputError(
                f"The active MLflow run already has results for {model!r} with another `{name}`. "
                "Keep the two apart with a prefix, as in log_mlflow(prefix='test')."
            )


def _is_plain(name: str) -> bool:
    """Whether MLflow takes a name as one part of a key."""
    return bool(re.fullmatch(r"\w[\w. -]{0,99}", name))


def _experiment_id(client: MlflowClient, name: str) -> str:
    from mlflow.exceptions import MlflowException

    if found := client.get_experiment_by_name(name):
        if found.lifecycle_stage == "deleted":
            raise InputError(
                f"The MLflow experiment {name!r} was deleted, and MLflow keeps its name. Name another, or restore it "
                f"with MlflowClient().restore_experiment({found.experiment_id!r})."
            )
        return str(found.experiment_id)
    try:
        return client.create_experiment(name)
    except MlflowException:
        if found := client.get_experiment_by_name(name):  # another job has just created it
            return str(found.experiment_id)
        raise


def _run_of(client: MlflowClient, experiment_id: str, record: Record, model: str) -> str:
    """The run that has a model's other days. A run's parameters cannot change, so other ones begin a new run."""
    parameters = _parameters(record, model)
    job, period = (
        hashlib.sha256(json.dumps([model, parameters], sort_keys=True).encode()).hexdigest(),
        parameters["period"],
    )
    oldest_first = ["attributes.start_time ASC"]
    found = client.search_runs([experiment_id], f"tags.`{_JOB_TAG}` = '{job}'", max_results=1, order_by=oldest_first)
    tags, name = {_JOB_TAG: job, "scoretally.model": model}, model if period == _DAY else f"{model} ({period})"
    return str((found[0] if found else client.create_run(experiment_id, tags=tags, run_name=name[:250])).info.run_id)


def _period_of(run: Run) -> str:
    """What one point covers: a day, or such as `7-day rollup`, or for whole calendar months `3-month rollup`."""
    if not run["rolled_up_days"]:
        return _DAY
    first, end = run["date_from"], run["date"] + datetime.timedelta(days=1)
    if first.day == end.day == 1:
        return f"{12 * (end.year - first.year) + end.month - first.month}-month rollup"
    return f"{(end - first).days}-day rollup"


def _parameters(record: Record, model: str) -> dict[str, str]:
    """The options that give a model's metrics their meaning, and so stay the same from day to day."""
    options = across_days(record.spec, model, record.runs[-1]["date"] or _EPOCH) | {
        "period": _period_of(record.runs[-1])
    }
    return {name: _as_text(value) for name, value in options.items() if value not in (None, (), [], {})}


def _as_text(value: Any) -> str:
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _log_model(client: MlflowClient, run_id: str, earlier: RunData, record: Record, model: str, prefix: str) -> None:
    """Log one model's points and parameters.

    MLflow cannot delete a point. So where a rerun has no value and the day had one, the point is superseded: by NaN for
    a metric that is now undefined, and by 0 for a count of gates.
    """
    from mlflow.entities import Metric, Param

    @cache
    def logged_steps(key: str) -> set[int]:
        return {point.step for point in client.get_metric_history(run_id, key)} if key in earlier.metrics else set()

    rows = record.metrics[record.metrics["model"] == model]
    names = map(_metric_name, rows["metric"], rows["threshold"])
    points = [
        (name, float(value), day, not math.isnan(value))
        for name, value, day in zip(names, rows["value"], rows["date"], strict=True)
    ]
    points += [
        (f"gates/{status}", record.gates.counts[run["date"], model, status], run["date"], bool(record.spec.require))
        for run in record.runs
        if run["model"] == model
        for status in _STATUSES
    ]
    now = int(time.time() * 1000)
    metrics = [
        Metric(prefix + name, float(value), now, _step(day))
        for name, value, day, is_defined in points
        if is_defined or _step(day) in logged_steps(prefix + name)
    ]
    parameters = [Param(prefix + name, text[:_LONGEST_PARAMETER]) for name, text in _parameters(record, model).items()]
    client.log_batch(run_id, metrics, parameters, synchronous=True)


def _step(day: datetime.date | None) -> int:
    return ((day or _EPOCH) - _EPOCH).days


def _metric_name(metric: str, threshold: float) -> str:
    """Such as `roc_auc`, `f1_at_0.5` or `lift_at_top_1pct`. MLflow takes neither `%` nor `+` in a name."""
    name = metric if pd.isna(threshold) else f"{metric}_at_{float(threshold)!r}"
    return name.replace("%", "pct").replace("+", "")


def _log_files(
    client: MlflowClient, run_id: str, earlier: RunData, record: Record, models: Sequence[str], top: str
) -> None:
    last = record.runs[-1]
    folder = f"{top}{last['date']}/" if last["date"] else top
    client.log_dict(run_id, json.loads(last["spec"]), f"{folder}options.json")
    gates = f"{folder}gates.json"
    had_gates = any(key.endswith(f"gates/{tables.FAILED}") for key in earlier.metrics)
    # A rerun with no gates must not leave the verdicts of the run that it replaces.
    if record.spec.require or (
        had_gates and gates in {file.path for file in client.list_artifacts(run_id, folder.rstrip("/") or None)}
    ):
        client.log_text(run_id, record.gates.as_json(models), gates)
    client.log_text(run_id, record.report, f"{folder}report.html")
