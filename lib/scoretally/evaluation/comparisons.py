"""Testing each model against the champion, in a scan of its own."""

import logging
from collections.abc import Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from scoretally import tables
from scoretally.evaluation import udfs
from scoretally.evaluation.reports import schema_of
from scoretally.evaluation.scan import Scan
from scoretally.evaluation.workspace import Workspace
from scoretally.metrics.cells import Model
from scoretally.metrics.paired import Contrast
from scoretally.spec import Spec
from scoretally.tally.cells import segment_key
from scoretally.tally.pairs import differences, placements
from scoretally.tally.plan import tasks_for
from scoretally.tally.slices import by_slicing, unmerged

log = logging.getLogger("scoretally")

MOST_THRESHOLDS = 10
_MOST_BROADCAST_CELLS = 1_500_000


def contrasts_of(spec: Spec, models: Sequence[Model]) -> list[Contrast]:
    """What each model and the champion both have, and can be tested on."""
    champion, found = models[spec.champion_position], []
    for index, model in enumerate(models):
        if model is champion or not spec.compare or model.task == "multilabel":
            continue
        shared = set(model.metrics).intersection(champion.metrics)
        found += [Contrast(index, metric) for metric in ("roc_auc", "mae") if metric in shared]
        if "accuracy" in shared:
            thresholds = [each for each in model.usual_thresholds if each in champion.thresholds][:MOST_THRESHOLDS]
            found += [Contrast(index, "accuracy")] * (model.decides or champion.decides)
            found += [Contrast(index, "accuracy", threshold) for threshold in sorted(thresholds)]
    return found


def comparisons(
    scan: Scan, reports: DataFrame, spec: Spec, contrasts: list[Contrast], workspace: Workspace
) -> DataFrame:
    """The `comparisons` table by position."""
    log.info("Comparing the models")
    key, size = segment_key(reports), scan.audit.cells * len(spec.slicings)
    segments = reports.where(F.col("model") == 0).select(*key, F.col("metrics__rows")[0].alias("tallied"))
    # Dense numbers make the quickest join keys.
    numbered = F.row_number().over(Window.partitionBy("slicing").orderBy(*key)).cast("long") * len(spec.slicings)
    segments = workspace.keep(segments.withColumn("id", numbered + F.col("slicing")))
    placed = None
    if any(contrast.metric == "roc_auc" for contrast in contrasts):
        placed = workspace.keep(placements(by_slicing(scan.tally, spec, scan.plan, unmerged), segments, scan.rows))

    hint = F.broadcast if size <= _MOST_BROADCAST_CELLS else lambda frame: frame
    sums = differences(scan.rows, spec, scan.splits, contrasts, segments, placed, hint).join(hint(segments), "id")
    tested = sums.repartition(tasks_for(size // 100 + 1), "id").mapInPandas(
        partial(udfs.compare_pairs, key=key, contrasts=contrasts, champion=scan.rows.models[spec.champion_position]),
        schema_of(reports, key, [("model", pa.int32()), *tables.BY_SEGMENT["comparisons"]]),
    )
    return workspace.keep(tested)
