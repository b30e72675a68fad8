"""The metrics of a range of days, from their stored tallies."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from scoretally.errors import InputError, format_count, listing
from scoretally.evaluation.destinations import check_destinations, deliver
from scoretally.evaluation.measuring import Measured
from scoretally.evaluation.models import models_of, tally_of
from scoretally.evaluation.record import Start, naming_of
from scoretally.evaluation.result import Result
from scoretally.evaluation.run import conclude
from scoretally.evaluation.segment_tables import CELLS_PER_GROUP, PartialTallies, coarsened, segment_results
from scoretally.evaluation.starting import engine_for
from scoretally.evaluation.stored_scan import scan_stored
from scoretally.kernel.listed import LISTED, MAX_SMALL_SEGMENT_ROWS
from scoretally.kernel.plan import Mode
from scoretally.kernel.rows import DATELESS
from scoretally.kernel.text import identity
from scoretally.metrics.catalog import needs_reference
from scoretally.metrics.plan import MetricPlan
from scoretally.sources.classes import Classes, sorted_classes
from scoretally.spec import Spec, flag
from scoretally.spec.identity import OPTIONAL_STATISTICS
from scoretally.spec.stored import RollupSpec
from scoretally.stages.partitioning import Partitioning, total_sizes
from scoretally.stages.stored_rows import StoredRows, read_tallies
from scoretally.store.folders import folder_at
from scoretally.store.guard import check_replaceable
from scoretally.store.mergeable import mergeable_runs
from scoretally.store.reading import Store
from scoretally.tables import Run
from scoretally.tasks import TASKS

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

log = logging.getLogger("scoretally")


def roll_up(spark: "SparkSession | None", options: RollupSpec) -> Result:
    """Merge the stored days of a range. The result's `date` is the last day, and its `date_from` the first."""
    start, store = Start.now(), Store(folder_at(options.store))
    found = mergeable_runs(store, options)
    by_model, notices = found.by_model, found.notices
    runs = [run for own in by_model.values() for run in own]
    spec, classes = _spec_of(by_model, found.slicings, options, notices), _classes_of(runs)
    by_model = {model: by_model[model] for model in spec.models}
    whole = {
        "date": options.to,
        "date_from": options.from_,
        "classes": list(classes.names),
        "scans": 0,
        "snapshots": {},
        "engine": "spark" if spark else "local",
        "fingerprint": None,
        "reference_date": None,
        "settled_on": None,
        "independent_days": options.independent_days,
    }
    records = [own[-1] | whole | _totals(own) for own in by_model.values()]
    if spec.out:
        check_replaceable(folder_at(spec.out), spec, records)
    check_destinations(spark, spec, records)
    metrics = models_of(spec, runs[0]["task"], classes.names)
    _require_tallied(metrics, runs)
    if not (options.independent_days or spec.unit):
        metrics = tuple(replace(model, repeats=len(by_model[model.name])) for model in metrics)
    engine = engine_for(spark, spec, start.run_id)

    log.info("Merging the tallies")
    flow = scan_stored(engine, store, "tallies", runs, partial(read_tallies, _reading(spec, runs, classes, options)))
    models = tuple(tally_of(model, model.thresholds) for model in metrics)
    tallied = PartialTallies(flow, metrics, models, Mode.BINNED, (0,), total_sizes(flow.notes))
    if tallied.sizes[LISTED] > CELLS_PER_GROUP:
        flow = coarsened(tallied, Partitioning(1, (), (0,)), MAX_SMALL_SEGMENT_ROWS).materialise()
        tallied = replace(tallied, flow=flow, sizes=total_sizes(flow.notes))
    results = segment_results(spec, tallied, engine.cores)

    if loose := sum(note.get("over_tolerance", 0) for note in results.notes):
        notices.append(
            f"The error bound is above the tolerance in {format_count(loose, 'segment')}, as `note` says. "
            "A rollup cannot refine: evaluate those days' predictions in one run for that."
        )
    shared = start.until_now(engine, spec)
    records = [record | shared for record in records]
    measured = conclude(engine, spec, Measured(results, records, notices))
    return deliver(Result(engine, spec, measured.results, records, notices))


def _spec_of(
    by_model: Mapping[str, Sequence[Run]], slicings: Sequence[tuple[str, ...]], options: RollupSpec, notices: list[str]
) -> Spec:
    """Return the rollup's spec: that of the stored days, without the options that only apply to a single day."""
    specs = {model: Spec.from_json(runs[-1]["spec"]) for model, runs in by_model.items()}
    first = next(iter(specs.values()))
    spec = first.but(
        **dict.fromkeys(
            (
                "table",
                "input_format",
                "columns",
                "labels",
                "key",
                "from_",
                "to",
                "date_column",
                "where",
                "reference_date",
            )
        ),
        **{
            name: getattr(options, name)
            for name in ("require", "out", "out_table", "mlflow", "replace", "scratch", "engine")
        },
        **dict.fromkeys(("label_time", "horizon", "as_of", "settle")),
        input=options.store,
        label=first.label if next(iter(by_model.values()))[-1]["has_labels"] else None,
        by=slicings,
        bucket={name: edges for name, edges in first.bucket.items() if any(name in names for names in slicings)},
        **_shared_statistics(
            [Spec.from_json(run["spec"]) for runs in by_model.values() for run in runs], first, notices
        ),
        discover=None,
        champion=None,
        compare=False,
        min_rows=max(Spec.from_json(run["spec"]).min_rows for runs in by_model.values() for run in runs),
        date=options.to,
        score={model: own.score[model] for model, own in specs.items() if model in own.score},
        prediction={model: own.prediction[model] for model, own in specs.items() if model in own.prediction},
        threshold=next((own.threshold for model, own in specs.items() if model in own.score), None),
        tolerance=first.tolerance if options.tolerance is None else options.tolerance,
    )
    if any(spec.thresholds_of(model) != own.thresholds_of(model) for model, own in specs.items()):
        raise InputError("The models have different thresholds. Choose with --model.")
    return spec


def _shared_statistics(days: Sequence[Spec], newest: Spec, notices: list[str]) -> dict[str, Any]:
    """Return the changes to the newest day's options that keep only the statistics that every day tallied."""
    differing = [name for name in OPTIONAL_STATISTICS if len({getattr(day, name) for day in days}) > 1]
    if newest.group and "group" not in differing and len({day.top_k for day in days}) > 1:
        differing.append("group")
    notices += [f"The days were not all evaluated with the same {flag(name)}, so it is left out." for name in differing]
    changes: dict[str, Any] = dict.fromkeys(differing) | ({"top_k": None} if "group" in differing else {})
    without = newest.model_copy(update=changes)

    def is_kept(metric: str) -> bool:
        return not needs_reference(metric) and without.meaning_of(metric) == newest.meaning_of(metric)

    define = {each.name: each.expression for each in newest.definitions if all(map(is_kept, each.reads))}
    lost = [name for each in newest.define.keys() - define.keys() for name in (each, f"best_{each}")]
    is_weak_kept = is_kept(newest.weak_metric or "") and newest.weak_metric not in lost and "unit" not in differing
    return changes | {
        "define": define,
        "minimise": [name for name in newest.minimise if name in define],
        "metrics": [name for name in newest.metrics if is_kept(name) and name not in lost],
        "weak_metric": newest.weak_metric if is_weak_kept else None,
    }


def _require_tallied(models: Sequence[MetricPlan], runs: Sequence[Run]) -> None:
    """Raise if some day was evaluated for fewer metrics, so that its tally lacks what these need."""
    wanted, task, classes = {model.name: model for model in models}, models[0].task_name, models[0].classes
    for run in {(run["run_id"], run["model"]): run for run in runs if run["has_labels"] and classes}.values():
        (then,) = (
            model for model in models_of(Spec.from_json(run["spec"]), task, classes) if model.name == run["model"]
        )
        now = wanted[then.name]
        if (now.reads - then.reads) & {"Ranking", "Losses", "Calibration"} or now.compares_pairs != then.compares_pairs:
            names = listing(set(now.metrics).symmetric_difference(then.metrics))
            raise InputError(f"The tallies of {run['date']} are for other metrics: {names}. Rerun that day with them.")


def _classes_of(runs: Sequence[Run]) -> Classes:
    """Return the classes of all the days. A day lists only those it saw, unless scores or `--classes` fix them."""
    lists = Counter(tuple(run["classes"]) for run in runs)
    if len(lists) == 1 or runs[0]["task"] == "binary":
        # A day with only positives made up a name for the other class, so prefer a real name.
        return Classes(
            max(lists, key=lambda names: (not "".join(names[:1]).startswith("not "), lists[names])),
            binary=runs[0]["task"] == "binary",
        )
    classes = sorted_classes({identity(name): name for names in lists for name in names})
    if any(run["score_columns"] for run in runs):
        raise InputError("The models have different classes. Choose with --model.")
    return classes


def _reading(spec: Spec, runs: Sequence[Run], classes: Classes, options: RollupSpec) -> StoredRows:
    """Return the plan for reading the stored tallies, which maps each day's classes to the combined order."""
    reading = StoredRows(replace(naming_of(spec), first_day=options.from_), frozenset(run["run_id"] for run in runs))
    if classes.binary or all(tuple(run["classes"]) == classes.names for run in runs):
        return reading
    position = {identity(name): index for index, name in enumerate(classes.names)}
    codes = {
        (spec.models.index(run["model"]), (run["date"] - options.from_).days): tuple(
            position[identity(name)] for name in run["classes"]
        )
        for run in runs
    }
    has_sets = TASKS[runs[0]["task"]].outcome == "set"
    return replace(reading, classes=codes, class_codes=("scored",) if has_sets else ("actual", "predicted"))


def _totals(runs: Sequence[Run]) -> Run:
    """Sum the days' row counts. A row with no date was counted on every day of its input, but counts once here."""
    left_out: Counter[tuple[str, ...]] = Counter()
    dateless: Counter[tuple[object, ...]] = Counter()
    for run in runs:
        for part in run["left_out"]:
            key, rows = (part["reason"], part["column"], part["model"]), part["rows"]
            if part["reason"] == DATELESS:
                spec = Spec.from_json(run["spec"])
                rows = max(rows - dateless[spec.input, spec.table], 0)
                dateless[spec.input, spec.table] += rows
            left_out[key] += rows
    repeats = sum(part["rows"] for run in runs for part in run["left_out"]) - left_out.total()
    return {
        **{name: sum(run[name] for run in runs) for name in ("rows_used", "rows_unlabelled")},
        **{name: sum(run[name] for run in runs) - repeats for name in ("rows_read", "rows_invalid")},
        "left_out": [
            dict(zip(("reason", "column", "model", "rows"), (*key, rows), strict=True))
            for key, rows in left_out.items()
        ],
        "rolled_up_days": [run["date"] for run in runs],
    }
