"""Predictions over several days, and a store of them that tests share."""

import datetime

import numpy as np
import pandas as pd

from samples import predictions

JOB = {"label": "y", "score": "p", "by": "region"}


def day(number):
    return datetime.date(2027, 1, number)


def over_days(rows, days, seed=0):
    frame = predictions(rows, seed)
    return frame.assign(day=np.array([day(number) for number in days])[np.arange(rows) % len(days)])


def contents(out):
    return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}


def stored_value(out, metric, column="value"):
    """The overall values by day, read with pandas alone."""
    rows = pd.read_parquet(out / "metrics")
    rows = rows[(rows.metric == metric) & (rows.segment_by == "overall")]
    return dict(zip(rows.date.astype(str), rows[column], strict=True))
