"""What shows only when segments are set side by side: the weak ones, and the gaps. The rows are of one model's day."""

import numpy as np
import pandas as pd

from scoretally.metrics.catalog import GAPS, larger_is_better
from scoretally.metrics.significance import q_values, upper_tail


def gaps(metrics: pd.DataFrame) -> pd.DataFrame:
    """How far each segment's rates are above the lowest in its slicing."""
    rates = metrics[metrics["metric"].isin(GAPS)]
    lowest = rates.groupby(["slicing", "metric", "threshold"], dropna=False)["value"].transform("min")
    undefined = rates["value"].isna()
    return rates.assign(
        metric=rates["metric"] + "_gap", value=rates["value"] - lowest, note=rates["note"].where(undefined)
    )


def weak_segments(metrics: pd.DataFrame, metric: str, confidence: float) -> pd.DataFrame:
    """The segments that are significantly worse than the mean of the others in their slicing, the weakest first.

    The others' pooled AUC would not do: it also ranks one segment's rows against another's, and so is often higher
    than that of every single segment.
    """
    tested = metrics[(metrics["metric"] == metric) & metrics["se"].notna()]
    rows, value, variance = tested["rows"].astype(float), tested["value"], tested["se"] ** 2

    def of_others(values: "pd.Series[float]") -> "pd.Series[float]":
        return values.groupby([tested["slicing"], tested["threshold"]], dropna=False).transform("sum") - values

    others = of_others(rows).where(lambda count: count > 0)
    rest, rest_variance = of_others(rows * value) / others, of_others(rows**2 * variance).clip(lower=0) / others**2
    # A small segment's own error is unsteady, and can be 0. It is never taken as less than the others' at its size.
    se = np.sqrt(np.maximum(variance, rest_variance * others / rows) + rest_variance)
    shortfall = (rest - value) * (1 if larger_is_better(metric) else -1)
    z = (shortfall - tested["error_bound"]) / se.clip(lower=1e-12)

    tested = tested.assign(rest=rest, difference=value - rest, shortfall=shortfall, p_value=upper_tail(z.to_numpy()))
    tested = tested[others.notna()]
    tested = tested.assign(q_value=q_values(tested["p_value"].to_numpy()))
    weak = tested[(tested["q_value"] <= 1 - confidence) & (tested["shortfall"] > 0)].sort_values(
        "shortfall", ascending=False
    )
    return weak.assign(rank=np.arange(1, len(weak) + 1))
