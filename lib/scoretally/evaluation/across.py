"""Setting each day's segments side by side, for the gaps and the weak ones."""

from dataclasses import replace
from functools import partial

import pyarrow as pa
from pyspark.sql import functions as F

from scoretally import tables
from scoretally.evaluation import udfs
from scoretally.evaluation.outputs import Outputs
from scoretally.evaluation.reports import schema_of
from scoretally.metrics.catalog import GAPS
from scoretally.spec import Spec
from scoretally.tally.cells import segment_key

_WEAK_BY_DEFAULT = ("roc_auc", "accuracy", "mae")


def with_findings(outputs: Outputs, spec: Spec) -> Outputs:
    """Add `weak_segments`, and the gaps to `metrics`."""
    models = outputs.models
    choices = [spec.weak_metric] if spec.weak_metric else _WEAK_BY_DEFAULT
    weak = [next((name for name in choices if name in model.metrics), None) for model in models]
    read = {*filter(None, weak), *(name for model in models for name in GAPS if name in model.metrics)}
    if len(spec.slicings) == 1 or not read:
        return outputs

    metrics = outputs.rows("metrics").where((F.col("slicing") > 0) & F.col("metric").isin(list(read)))
    key = [*segment_key(metrics), "model"]
    schema = schema_of(metrics, key, [*tables.BY_SEGMENT["weak_segments"], ("note", pa.string())])
    together = metrics.repartition("day", "model") if len(spec.days) > 1 else metrics.coalesce(1)
    udf = partial(udfs.set_side_by_side, weak_metrics=weak, confidence=spec.confidence, columns=schema.names)
    found, is_gap = outputs.workspace.keep(together.mapInPandas(udf, schema)), F.col("rank").isNull()
    exact = F.when(F.col("value").isNotNull(), 0.0).alias("error_bound")
    gaps = found.where(is_gap).select(*key, "metric", "threshold", "value", exact, "rows", "note")
    return replace(outputs, others={**outputs.others, "metrics": gaps, "weak_segments": found.where(~is_gap)})
