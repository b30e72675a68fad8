"""The long tables, made wide."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pandas as pd

from scoretally.errors import InputError, listing, suggestion

_SCORES = ["precision", "recall", "f1"]
_BAND_OR_NUMBER = re.compile(r"(< |>= |\[)?(-?\d+\.?\d*(?:e[+-]?\d+)?)(, \S+\))?", re.IGNORECASE)


def segment_order(keys: Mapping[str, str | None]) -> tuple[tuple[int, float, bool, str], ...]:
    """A sort key: numbers and bands in numeric order, then text, then null."""

    def place(value: str | None) -> tuple[int, float, bool, str]:
        if number := _BAND_OR_NUMBER.fullmatch(value or ""):
            return 0, float(number[2]), number[1] != "< ", number[0]
        return 1 + (value is None), 0.0, False, value or ""

    return tuple(map(place, keys.values()))


def choose(rows: pd.DataFrame, column: str, wanted: object) -> pd.DataFrame:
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


def at_one_threshold(metrics: pd.DataFrame) -> pd.DataFrame:
    """For each model and metric, the rows of its own predictions, or else of its threshold that is nearest to 0.5."""
    distance = ((metrics["threshold"] - 0.5).abs() + 1e-12 * (metrics["threshold"] > 0.5)).fillna(-1)
    return metrics[distance == distance.groupby([metrics["model"], metrics["metric"]]).transform("min")]


def summarise(metrics: pd.DataFrame) -> pd.DataFrame:
    """One row for each segment, model and threshold, led by the segment's own columns.

    A metric that needs no threshold is repeated on each of its segment's rows. Several days get a `date` column.
    """
    if metrics["date"].nunique() > 1:
        days = {day: summarise(rows) for day, rows in metrics.groupby("date")}
        return pd.concat(days, names=["date"]).reset_index(0, allow_duplicates=True).reset_index(drop=True)
    groups: dict[tuple[Any, ...], dict[float | None, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    columns = ("segment_keys", "model", "rows", "threshold", "metric", "value")
    for keys, model, rows, threshold, metric, value in zip(*(metrics[name] for name in columns), strict=True):
        groups[tuple(dict(keys).items()), model, rows][None if pd.isna(threshold) else threshold][metric] = value

    segments, records = [], []
    for (keys, model, rows), values in sorted(groups.items(), key=lambda group: segment_order(dict(group[0][0]))):
        shared = values.pop(None, {})
        predicts = not values or any(name in shared for at_threshold in values.values() for name in at_threshold)
        for threshold, at_threshold in [*([(None, {})] if predicts else []), *values.items()]:
            segments.append(dict(keys))
            records.append({"model": model, "threshold": threshold, "rows": rows, **shared, **at_threshold})
    numbers = pd.DataFrame(records, columns=["model", "threshold", "rows", *metrics["metric"].unique()])
    numbers = numbers.astype({name: float for name in numbers.columns if name not in ("model", "rows")})
    return pd.DataFrame(segments).join(numbers, lsuffix="_segment")


def classification_report(metrics: pd.DataFrame, class_metrics: pd.DataFrame, threshold: float | None) -> pd.DataFrame:
    """Precision, recall, F1 and support for each class and on average, from the rows of one segment and model."""

    def decided(table: pd.DataFrame) -> pd.DataFrame:
        return table[table["threshold"].isna() if pd.isna(threshold) else table["threshold"] == threshold]

    support = class_metrics[class_metrics["metric"] == "support"].set_index("class_label")["value"]
    by_class = decided(class_metrics).pivot(index="class_label", columns="metric", values="value")
    classes = by_class.reindex(index=support.index, columns=_SCORES).assign(support=support)

    overall = decided(metrics).set_index("metric")["value"]
    # With one class a row, each micro average is the accuracy.
    multilabel = "hamming_loss" in overall or "f1_samples" in overall
    averages = {} if multilabel else {"accuracy": {"f1": overall.get("accuracy")}}
    for average in ("micro", "macro", "weighted", "samples") if multilabel else ("macro", "weighted"):
        averages[f"{average} avg"] = {name: overall.get(f"{name}_{average}") for name in _SCORES}
    below = pd.DataFrame.from_dict(averages, orient="index", dtype=float).assign(support=support.sum())
    return pd.concat([classes.astype(float), below]).rename_axis(index=None, columns=None)
