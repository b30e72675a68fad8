"""`scoretally.evaluate`."""

import os
from collections.abc import Sequence
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from scoretally.errors import InputError
from scoretally.evaluation.result import Result
from scoretally.evaluation.run import run
from scoretally.spec import Spec


def evaluate(input: DataFrame | str | os.PathLike[str] | Sequence[str], **options: Any) -> Result:
    """Evaluate one or more models' predictions, overall and by segment.

    `input` is a Spark DataFrame, or paths for the active Spark session to read. The options are the command's, with
    `_` for `-`; `docs/options.md` lists them. Bad options and bad rows raise `InputError` here, not later.

    Example::

        result = scoretally.evaluate(df, label="churned", score="p_churn", by=["region", ("region", "plan")])
        result.value("roc_auc", segment={"region": "EU"})
    """
    if not isinstance(input, str | os.PathLike | Sequence):
        return run(input.sparkSession, Spec.parse(options), input)
    spec = Spec.parse({**options, "input": input})
    spark = SparkSession.getActiveSession()
    if spark is None:
        raise InputError("Reading a path needs an active Spark session. Start one, or pass a DataFrame.")
    return run(spark, spec)
