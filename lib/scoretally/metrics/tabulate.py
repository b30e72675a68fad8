"""One model's cells to the rows of every table."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from scoretally.metrics import confusion, regression, tolerance
from scoretally.metrics.catalog import CLASS_METRICS, METRICS
from scoretally.metrics.cells import POSITIVE, Array, Cells, Kind, Model
from scoretally.metrics.counts import Counts
from scoretally.metrics.curves import curve_points
from scoretally.metrics.drift import Drift
from scoretally.metrics.estimate import Estimate
from scoretally.metrics.losses import Losses
from scoretally.metrics.population import Population
from scoretally.metrics.ranking import Ranking
from scoretally.metrics.regression import Moments
from scoretally.metrics.sets import Sets

#: A table's columns, with `segment` to say whose each row is. NaN and None are both null.
Table = dict[str, Array]


def tabulate(cells: Cells, model: Model, segments: int) -> dict[str, Table]:
    """The tables that have rows for this model, and `blame`: the bins that the next scan should split."""
    population = Population(cells, model, segments)
    names = np.array(model.classes, dtype=object)
    segment, rows = np.arange(segments), population.rows.astype(np.int64)
    metrics = [metric for metric in METRICS if metric.name in model.metrics and model.task in metric.tasks]
    class_metrics = [metric for metric in CLASS_METRICS if metric.name in model.class_metrics]
    parts: dict[str, list[Table]] = defaultdict(list)

    for threshold, state in _states(cells, model, population):
        for metric in (metric for metric in metrics if isinstance(state, metric.reads)):
            parts["metrics"].append(_rows(metric.compute(state), metric.name, threshold, segment=segment, rows=rows))
        for metric in (metric for metric in class_metrics if isinstance(state, metric.reads)):
            labels = [POSITIVE] if isinstance(state, Ranking) and model.task == "binary" else slice(None)
            about = {"segment": segment[:, None], "rows": rows[:, None], "class_label": names[labels]}
            parts["class_metrics"].append(
                _rows(metric.compute(state).of_class(labels), metric.name, threshold, **about)
            )

        if isinstance(state, Counts):
            if model.task == "multilabel":
                table = confusion.matrix_by_class(state.cells, population, names)
            else:
                table = confusion.matrix(state.cells, segments, names)
            parts["confusion"].append({**table, "threshold": np.full(len(table["rows"]), threshold)})
        elif isinstance(state, Ranking):
            parts["curves"] += curve_points(state)
            parts["blame"].append(tolerance.blame(state))
        elif isinstance(state, Moments) and "r2" in model.metrics:
            parts["blame"].append(regression.blame(state))

    tables = {
        table: {column: np.concatenate([piece[column] for piece in pieces]) for column in pieces[0]}
        for table, pieces in parts.items()
    }
    if "blame" in tables:
        for name in tables.keys() & {"metrics", "class_metrics"}:
            tolerance.note_excess(tables[name], tables["blame"]["segment"], model)
    return tables


def _states(cells: Cells, model: Model, population: Population) -> Iterator[tuple[float, object]]:
    """The states that the model's metrics read, each with its threshold, or NaN where it has none."""
    shape = population.shape
    yield np.nan, population
    if model.task == "regression":
        yield np.nan, Moments(cells, shape[0])
        return

    decisions, scores = (cells.where(cells.kind == kind) for kind in (Kind.DECISION, Kind.SCORE))
    for index, threshold in enumerate([np.nan] * model.decides + list(model.thresholds)):
        if model.task == "multilabel":
            yield threshold, Sets(cells.where((cells.kind == Kind.SET) & (cells.scored == index)), shape)
            yield threshold, Counts.of_memberships(decisions.where(decisions.bin == index), shape)
        elif np.isnan(threshold):
            yield threshold, Counts.of_decisions(decisions, shape)
        else:
            called = (scores.predicted > index - model.decides).astype(np.int64)
            yield threshold, Counts.of_decisions(replace(scores, predicted=called), shape)
    if "Ranking" in model.reads:
        yield np.nan, Ranking(scores, model, shape[0])
    if "Drift" in model.reads:
        yield np.nan, Drift(cells, model, shape[0])
    if "Losses" in model.reads:
        yield np.nan, Losses(scores if model.task == "binary" else decisions, model, population.weight)


def _rows(estimate: Estimate, metric: str, threshold: float, **about: Array) -> Table:
    columns: dict[str, Any] = {
        **about,
        "metric": np.array(metric, dtype=object),
        "threshold": threshold,
        "value": estimate.value,
        "error_bound": estimate.bound,
        "note": estimate.note,
    }
    return {name: np.broadcast_to(values, estimate.value.shape).ravel() for name, values in columns.items()}
