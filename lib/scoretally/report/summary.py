"""The long `metrics` table, made wide."""

from collections import defaultdict
from typing import Any

import pandas as pd


def summarise(metrics: pd.DataFrame) -> pd.DataFrame:
    """One row for each segment, model and threshold, led by the segment's own columns.

    A metric that needs no threshold is repeated on each of its segment's rows.
    """
    groups: dict[tuple[Any, ...], dict[float | None, dict[str, Any]]] = defaultdict(lambda: defaultdict(dict))
    columns = ("segment_keys", "model", "rows", "threshold", "metric", "value")
    for keys, model, rows, threshold, metric, value in zip(*(metrics[name] for name in columns), strict=True):
        groups[tuple(dict(keys).items()), model, rows][None if pd.isna(threshold) else threshold][metric] = value

    segments, records = [], []
    for (keys, model, rows), values in sorted(groups.items(), key=lambda group: _order(group[0][0])):
        shared = values.pop(None, {})
        own_predictions: dict[float | None, dict[str, Any]] = {None: {}} if "accuracy" in shared or not values else {}
        for threshold, at_threshold in (own_predictions | values).items():
            segments.append(dict(keys))
            records.append({"model": model, "threshold": threshold, "rows": rows, **shared, **at_threshold})
    numbers = pd.DataFrame(records, columns=["model", "threshold", "rows", *metrics["metric"].unique()])
    numbers = numbers.astype({name: float for name in numbers.columns if name not in ("model", "rows")})
    return pd.concat([pd.DataFrame(segments), numbers], axis=1)


def _order(keys: tuple[tuple[str, str | None], ...]) -> list[tuple[bool, str]]:
    return [(value is None, value or "") for _, value in keys]
