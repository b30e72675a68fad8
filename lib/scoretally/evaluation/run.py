"""One evaluation, from a spec to its result."""

import logging
from dataclasses import replace

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from scoretally.errors import InputError, days_text
from scoretally.evaluation.across import with_findings
from scoretally.evaluation.comparisons import comparisons, contrasts_of
from scoretally.evaluation.gates import gate_rows
from scoretally.evaluation.outputs import Outputs
from scoretally.evaluation.record import Start, run_records
from scoretally.evaluation.reference import reference_cells, with_reference
from scoretally.evaluation.refine import finer_splits
from scoretally.evaluation.reports import narrow_rows, segment_reports
from scoretally.evaluation.result import Result
from scoretally.evaluation.scan import Scan, Scanner
from scoretally.evaluation.slicing import sliced
from scoretally.evaluation.workspace import Workspace
from scoretally.rows.days import of_days
from scoretally.rows.filters import filtered
from scoretally.rows.labels import with_labels
from scoretally.rows.sources import read, read_input, reading
from scoretally.spec import Spec
from scoretally.store.folders import folder_at
from scoretally.store.guard import check_replaceable
from scoretally.store.reading import Store
from scoretally.tables import Run
from scoretally.tally.grid import Splits
from scoretally.tally.plan import tasks_for

log = logging.getLogger("scoretally")


def run(spark: SparkSession, spec: Spec, source: DataFrame | None = None, labels: DataFrame | None = None) -> Result:
    """Evaluate `source`, or else the spec's own input, and store the result if the spec says where."""
    start, reference = Start.now(), None
    if spec.out:
        check_replaceable(folder_at(spec.out), spec)
        if spec.reference_date:
            reference = reference_cells(spark, Store(folder_at(spec.out)), spec)
    workspace = Workspace(spark, spec, start.run_id)

    with reading(spark, spec):
        source, snapshots = _rows(spark, spec, source, labels, workspace)
        scanner = Scanner(source, spec, workspace)
        scan, outputs = _refined(scanner, reference)
        if contrasts := contrasts_of(spec, scan.rows.models):
            compared = comparisons(scan, outputs.reports, spec, contrasts, workspace)
            outputs = replace(outputs, others={"comparisons": compared})

    runs = run_records(spec, scan, start, scanner.scans + bool(contrasts), snapshots)
    empty = set(spec.days).difference(run["date"] for run in runs)
    notices = [f"No usable rows on {days_text(empty)}, so nothing is stored or replaced there."] if empty else []
    return conclude(spec, outputs, runs, notices)


def conclude(spec: Spec, outputs: Outputs, runs: list[Run], notices: list[str]) -> Result:
    """Set the segments side by side, try the gates, and store the result if the spec says where."""
    outputs = with_findings(outputs, spec)
    if spec.require:
        log.info("Trying the gates")
        gates = gate_rows(outputs, spec, runs, Store(folder_at(spec.out)) if spec.out else None)
        outputs = replace(outputs, others={**outputs.others, "gates": outputs.workspace.keep(gates)})
    result = Result(spec, outputs, runs, notices)
    if spec.out:
        result.write(spec.out, replace=spec.replace)
    return result


def _rows(
    spark: SparkSession, spec: Spec, source: DataFrame | None, labels: DataFrame | None, workspace: Workspace
) -> tuple[DataFrame, dict[str, str]]:
    """The rows to evaluate, and the snapshots of the tables that they are from."""
    snapshots: dict[str, str | None] = {}
    if source is None:
        source, snapshots["input"] = read_input(spark, spec)
    else:
        source = filtered(source, spec.where)
    source = of_days(source, spec)
    if spec.labels:
        labels, snapshots["labels"] = read(spark, spec.labels, spec)
    if labels is not None:
        log.info("Joining the labels")
        source = with_labels(source, labels, spec, workspace.keep)
    elif spec.key:
        raise InputError("--key needs --labels to join.")
    return source, {name: snapshot for name, snapshot in snapshots.items() if snapshot}


def _refined(scanner: Scanner, reference: DataFrame | None) -> tuple[Scan, Outputs]:
    """Scan until every bound is within its tolerance. Returns the last scan, and what it gives."""
    splits: Splits | None = Splits()
    rounds = 0
    while splits is not None:
        scan = scanner.scan(splits)
        log.info("Computing the metrics")
        with narrow_rows(scan.tally.sparkSession):
            outputs = _outputs(scan, scanner.spec, scanner.workspace, reference)
        rounds += 1
        splits = finer_splits(outputs.reports, scan.tally, scan.splits, rounds)
    return scan, outputs


def _outputs(scan: Scan, spec: Spec, workspace: Workspace, reference: DataFrame | None) -> Outputs:
    """From the first way of slicing the tally that leaves no bin to blame, or else from the last."""
    models = [replace(model, among_many=scan.plan.sparse) for model in scan.rows.models]
    for way in sliced(scan, spec, workspace):
        cells = with_reference(way.cells, reference)
        reports = workspace.keep(segment_reports(cells, models, tasks_for(way.count), spec.min_rows))
        if scan.plan.sparse and reports.where(F.size("blame__bin") > 0).isEmpty():
            break
    return Outputs(reports, models, way.stored, workspace)
