"""`scoretally.evaluate`."""

import os
from collections.abc import Sequence
from typing import Any

import pandas as pd
from pyspark.sql import DataFrame, SparkSession

from scoretally.errors import InputError
from scoretally.evaluation.result import Result
from scoretally.evaluation.run import run
from scoretally.rows.frames import from_pandas
from scoretally.session import start
from scoretally.spec import Spec


def evaluate(input: DataFrame | pd.DataFrame | str | os.PathLike[str] | Sequence[str], **options: Any) -> Result:
    """Evaluate one or more models' predictions, overall and by segment.

    `input` is a Spark DataFrame, which brings its own session, or else a pandas DataFrame or paths, for which the
    active session is used or a local one started. The options are the command's, with `_` for `-`; `docs/options.md`
    lists them. Bad options and bad rows raise `InputError` here, not later.

    Example::

        result = scoretally.evaluate(df, label="churned", score="p_churn", by=["region", ("region", "plan")])
        result.value("roc_auc", segment={"region": "EU"})
    """
    if isinstance(input, str | os.PathLike | Sequence):
        spec = Spec.parse({**options, "input": input})
        return run(_session(), spec)
    spec = Spec.parse(options)
    if isinstance(input, pd.DataFrame):
        spark = _session()
        return run(spark, spec, from_pandas(spark, input, spec))
    if not hasattr(input, "sparkSession"):
        raise InputError(f"The input must be a Spark or pandas DataFrame, or paths. It is a {type(input).__name__}.")
    return run(input.sparkSession, spec, input)


def _session() -> SparkSession:
    try:
        return SparkSession.active()
    except RuntimeError:
        return start({})
