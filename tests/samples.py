"""Made-up predictions, and short ways to evaluate a few rows."""

import numpy as np
import pandas as pd

import scoretally

Y6 = [0, 0, 1, 0, 1, 1]

SHAPES = {
    "ordinary": lambda z: 1 / (1 + np.exp(1 - 1.5 * z)),
    "saturated": lambda z: 1 / (1 + np.exp(-25 * z)),
    "tiny": lambda z: np.exp(3 * z - 60),
    "narrow": lambda z: 0.5 + 0.002 * z,
    "tied": lambda z: np.round(1 / (1 + np.exp(-z)), 1),
    "narrow with an outlier": lambda z: np.where(z > 3, 0.503, 0.501 + 1e-11 * z),
}


def predictions(rows, seed=0, shape="ordinary"):
    random = np.random.default_rng(seed)
    z = random.normal(size=rows)
    return pd.DataFrame(
        {
            "y": (z + random.logistic(size=rows) > 0.8).astype(int),
            "p": SHAPES[shape](z),
            "w": random.choice([0, 0.25, 1, 7.5], rows, p=[0.05, 0.3, 0.5, 0.15]),
            "region": random.choice(np.array(["EU", "US", "overall", None]), rows, p=[0.5, 0.3, 0.1, 0.1]),
            "plan": random.integers(0, 2, rows),
        }
    )


def evaluate_columns(spark, y, p=None, /, schema=None, **options):
    """Evaluate labels `y` and scores `p`. An option that is a list ending in `_` is a further column."""
    columns = {"y": y} | ({} if p is None else {"p": p})
    columns |= {name[:-1]: options.pop(name) for name in list(options) if name.endswith("_")}
    frame = spark.createDataFrame(list(zip(*columns.values(), strict=True)), schema or list(columns))
    return scoretally.evaluate(frame, **{"label": "y", "score": None if p is None else "p", **options})


def row_of(result, metric, segment=None):
    rows = [row for row in result.metrics.collect() if row.metric == metric]
    (row,) = [row for row in rows if (row.segment == segment if segment else not row.segment_keys)]
    return row


def values_of(result):
    return {row.metric: row.value for row in result.metrics.collect() if not row.segment_keys}


def confusion_of(result, segment="overall"):
    """The counts in the table's own order: TN, FP, FN, TP for a binary task."""
    return [row.rows for row in result.confusion.collect() if row.segment == segment]


def section(result, title):
    """The lines of one part of the summary."""
    return next(part for part in repr(result).split("\n\n") if part.startswith(title)).splitlines()
