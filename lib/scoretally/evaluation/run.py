"""One evaluation, from a spec to its result."""

import logging
import uuid
from datetime import datetime, timezone

from pyspark.sql import DataFrame, SparkSession

from scoretally.evaluation.record import run_records
from scoretally.evaluation.refine import finer_splits
from scoretally.evaluation.reports import segment_reports
from scoretally.evaluation.result import Result
from scoretally.evaluation.scan import Scanner
from scoretally.evaluation.workspace import Workspace
from scoretally.rows.filters import filtered
from scoretally.rows.sources import explaining_bad_files, read
from scoretally.spec import Spec
from scoretally.store.layout import local_folder
from scoretally.tally.grid import Splits

log = logging.getLogger("scoretally")


def run(spark: SparkSession, spec: Spec, source: DataFrame | None = None) -> Result:
    """Evaluate `source`, or else the spec's own input, and store the result if the spec says where."""
    started = datetime.now(timezone.utc)
    run_id = f"{started:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}"
    if spec.out:
        local_folder(spec.out, "out")  # refuse a bad place before the scan
    master = spark.conf.get("spark.master", None) or ""
    workspace = Workspace(spec, run_id, on_cluster=not master.startswith("local"))

    with explaining_bad_files():
        source = read(spark, spec.input, spec.where) if source is None else filtered(source, spec.where)
        scanner = Scanner(source, spec, workspace)
        splits: Splits | None = Splits()
        rounds = 0
        while splits is not None:
            scan = scanner.scan(splits)
            log.info("Computing the metrics")
            reports = workspace.keep(
                segment_reports(scan.tally, scan.audit.cells, spec, scan.rows.models, split=not scan.splits.none)
            )
            rounds += 1
            splits = finer_splits(reports, scan.tally, scan.splits, rounds)

    result = Result(spec, reports, run_records(spec, scan, run_id, started, scanner.scans))
    if spec.out:
        result.write(spec.out)
    return result
