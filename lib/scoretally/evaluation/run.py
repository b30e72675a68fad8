"""Running one evaluation: splitting its days by whether they have labels, then measuring, gating and storing them."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import TYPE_CHECKING, Any

from scoretally.engines.flow import Engine
from scoretally.errors import InputError, NoRowsError, PublishingError, format_days
from scoretally.evaluation.destinations import check_destinations, deliver
from scoretally.evaluation.gates import with_gates
from scoretally.evaluation.maturity import labels_known_until, matured, settling_specs, waiting_days
from scoretally.evaluation.measuring import Measured, measure
from scoretally.evaluation.record import Start
from scoretally.evaluation.result import Result
from scoretally.evaluation.segment_tables import Results
from scoretally.evaluation.starting import engine_for
from scoretally.spec import Spec
from scoretally.store.folders import folder_at
from scoretally.store.guard import check_replaceable
from scoretally.store.reading import Store
from scoretally.tables import Run

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_USUAL_DELAY = datetime.timedelta(3)
#: A day is settled only if the input still has this share of the rows that were scored.
_SHARE_KEPT = 0.9


@dataclass(frozen=True)
class _Job:
    """What all the parts of a run share."""

    engine: Engine
    start: Start
    rows: Any
    labels: Any
    checks_order: bool


def run(
    spark: "SparkSession | None", spec: Spec, rows: Any = None, labels: Any = None, *, checks_order: bool = True
) -> Result:
    """Evaluate `rows`, or else the spec's input, on Spark if given or else locally. Store it if `out` is set."""
    start = Start.now()
    if not spec.horizon:
        _check(spec, has_labels=bool(spec.label))
    check_destinations(spark, spec, _planned(spec, has_labels=bool(spec.label)))
    job = _Job(engine_for(spark, spec, start.run_id), start, rows, labels, checks_order)
    if not spec.horizon:
        return deliver(_result(job, spec, [_evaluated(job, spec, has_labels=bool(spec.label))]))

    waiting = waiting_days(spec)
    reach = labels_known_until(job.engine, spec, labels, min([*waiting, *spec.days]))
    mature = matured(spec, spec.days, reach)
    immature = spec.days[len(mature) :]
    parts = [(spec.on(days), has_labels) for days, has_labels in ((mature, True), (immature, False)) if days]
    for part, has_labels in parts:
        _check(part, has_labels=has_labels)
    # Earlier days go first, so that later ones can use them as history and as a reference.
    settled, notices, errors = _settled(job, list(settling_specs(spec, waiting, reach)), spec.days[-1])
    found: list[Measured] = []
    for part, has_labels in parts:
        try:
            # The parts' tables are joined, so their keys must have the same columns.
            alike = part.with_shortlist(found[0].shortlist) if found else part
            found.append(_evaluated(job, alike, has_labels=has_labels))
        except NoRowsError:
            if not found and part is parts[-1][0]:
                raise
    if overdue := set(matured(spec, list(waiting), spec.days[-1] - _USUAL_DELAY)) - set(
        matured(spec, list(waiting), reach)
    ):
        notices.append(f"The labels of {format_days(overdue)} are overdue. Has their feed stalled?")
    if immature:
        due = immature[0] + datetime.timedelta(spec.horizon_days + 1)
        notices.append(
            f"No labels yet for {format_days(immature)}. The events are known up to {reach}, "
            f"and {immature[0]} needs them up to {due}."
        )
    result = _result(job, spec, found, notices)
    result.settled = settled
    if errors:
        try:
            deliver(result)
        except PublishingError as error:
            errors.append(str(error))
        raise InputError("\n".join([f"The tables for {format_days(spec.days)} are stored, but:", *errors]))
    return deliver(result)


def conclude(engine: Engine, spec: Spec, measured: Measured, *, were_scored: bool = False) -> Measured:
    """Check the gates, and store the result if the spec has `out`."""
    spec = spec.with_shortlist(measured.shortlist)
    if spec.require:
        results = with_gates(engine, spec, measured.results, measured.runs, were_scored=were_scored)
        measured = replace(measured, results=results)
    if spec.out:
        Result(engine, spec, measured.results, measured.runs).write_as(spec)
    return measured


def _check(spec: Spec, *, has_labels: bool) -> None:
    if spec.out:
        check_replaceable(folder_at(spec.out), spec, _planned(spec, has_labels=has_labels))


def _planned(spec: Spec, *, has_labels: bool) -> list[Run]:
    """As much of the rows of `runs` as is known before the scan."""
    return [
        {"model": model, "date": day, "has_labels": has_labels, "rolled_up_days": None, "fingerprint": None}
        for model in spec.models
        for day in spec.chosen_days
    ]


def _measured(job: _Job, spec: Spec, *, has_labels: bool) -> Measured:
    labels = job.labels if has_labels or not spec.horizon else None
    return measure(job.engine, spec, job.start, job.rows, labels, has_labels=has_labels, checks_order=job.checks_order)


def _evaluated(job: _Job, spec: Spec, *, has_labels: bool) -> Measured:
    return conclude(job.engine, spec, _measured(job, spec, has_labels=has_labels))


def _settled(job: _Job, specs: Sequence[Spec], tonight: datetime.date) -> tuple[list[Result], list[str], list[str]]:
    """Settle the matured days whose rows are still in the input, and return their results, notices and errors."""
    results, errors, lacking = [], [], set[datetime.date]()
    for spec in specs:
        try:
            result = _settle(job, spec, tonight)
        except InputError as error:
            errors.append(f"{format_days(spec.chosen_days)} could not be settled. {error}")
            continue
        results += [result] if result else []
        lacking |= set(spec.chosen_days).difference(result.dates if result else ())
    done = {day for result in results for day in result.dates}
    notices = [f"Settled {format_days(done)}, whose labels have matured."] * bool(done)
    notices += [
        f"Not settled: the input no longer has the rows of {format_days(lacking)}. Evaluate such a day with --date, "
        "from the input that has them."
    ] * bool(lacking)
    return results, notices, errors


def _settle(job: _Job, spec: Spec, tonight: datetime.date) -> Result | None:
    assert spec.out
    _check(spec, has_labels=True)
    try:
        measured = _measured(job, spec, has_labels=True)
    except NoRowsError:
        return None
    scored = {
        run["date"]: run["rows_read"] for run in Store(folder_at(spec.out)).records(spec.chosen_days, spec.models)
    }
    whole = {run["date"] for run in measured.runs if run["rows_read"] >= _SHARE_KEPT * scored.get(run["date"], 0)}
    if whole != {run["date"] for run in measured.runs}:
        return _settle(job, spec.on(sorted(whole)), tonight) if whole else None
    measured = replace(measured, runs=[run | {"settled_on": tonight} for run in measured.runs])
    return _result(job, spec, [conclude(job.engine, spec, measured, were_scored=True)])


def _result(job: _Job, spec: Spec, parts: Sequence[Measured], notices: Sequence[str] = ()) -> Result:
    runs = [run for part in parts for run in part.runs]
    empty = set(spec.chosen_days).difference(run["date"] for run in runs)
    said = [f"No usable rows on {format_days(empty)}, so nothing is stored or replaced there."] * bool(empty)
    said += dict.fromkeys(notice for part in parts for notice in part.notices)
    spec = spec.with_shortlist(parts[0].shortlist)
    return Result(job.engine, spec, reduce(Results.joined, (part.results for part in parts)), runs, [*said, *notices])
