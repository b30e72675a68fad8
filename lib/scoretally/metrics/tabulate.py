"""One model's cells to the rows of every table."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from scoretally.metrics.catalog import CLASS_METRICS, METRICS
from scoretally.metrics.cells import POSITIVE, Array, Cells, Kind, Model, sum_by
from scoretally.metrics.counts import Counts
from scoretally.metrics.curves import curve_points
from scoretally.metrics.estimate import Estimate
from scoretally.metrics.losses import Losses
from scoretally.metrics.population import Population
from scoretally.metrics.ranking import Ranking, blame

#: A table's columns, with `segment` to say whose each row is. NaN and None are both null.
Table = dict[str, Array]


def tabulate(cells: Cells, model: Model, segments: int) -> dict[str, Table]:
    """The tables that have rows for this model, and `blame`: the bins that keep a bound over its tolerance."""
    population = Population(cells, model, segments)
    names = np.array(model.classes, dtype=object)
    segment = np.arange(segments)
    rows = population.rows.astype(np.int64)
    parts: dict[str, list[Table]] = defaultdict(list)

    for threshold, state in _states(cells, model, population):
        for metric in METRICS:
            if isinstance(state, metric.reads):
                estimate = metric.compute(state)
                parts["metrics"].append(_rows(estimate, metric.name, threshold, segment=segment, rows=rows))
        for metric in CLASS_METRICS:
            if isinstance(state, metric.reads):
                labels = [POSITIVE] if isinstance(state, Ranking) else slice(None)
                estimate = metric.compute(state).of_class(labels)
                about = {"segment": segment[:, None], "rows": rows[:, None], "class_label": names[labels]}
                parts["class_metrics"].append(_rows(estimate, metric.name, threshold, **about))
        if isinstance(state, Counts):
            parts["confusion"].append(_confusion(state, threshold, names))
        if isinstance(state, Ranking):
            points = curve_points(state)
            parts["curves"].append({**points, "class_label": names[points["class_label"]]})
            parts["blame"].append(blame(state))

    return {
        table: {column: np.concatenate([piece[column] for piece in pieces]) for column in pieces[0]}
        for table, pieces in parts.items()
    }


def _states(cells: Cells, model: Model, population: Population) -> Iterator[tuple[float, object]]:
    """The states that the model's metrics read, each with its threshold, or NaN where it has none."""
    yield np.nan, population
    if model.decides:
        decisions = cells.where(cells.kind == Kind.DECISION)
        yield np.nan, Counts(decisions, decisions.predicted, population.shape)
    scores = cells.where(cells.kind == Kind.SCORE)
    for index, threshold in enumerate(model.thresholds):
        yield threshold, Counts(scores, (scores.predicted > index).astype(np.int64), population.shape)
    if model.score_type:
        yield np.nan, Ranking(scores, model, len(population.rows))
    if model.score_type == "probability":
        yield np.nan, Losses(scores, population.weight)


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


def _confusion(counts: Counts, threshold: float, names: Array) -> Table:
    shape = (len(counts.total), len(names), len(names))
    size = int(np.prod(shape))
    entry = np.ravel_multi_index((counts.cells.segment, counts.cells.actual, counts.decision), shape)
    segment, actual, predicted = np.unravel_index(np.arange(size), shape)
    return {
        "segment": segment,
        "threshold": np.full(size, threshold),
        "actual": names[actual],
        "predicted": names[predicted],
        "rows": sum_by(entry, counts.cells.rows, size).astype(np.int64),
        "weight": sum_by(entry, counts.cells.weight, size),
    }
