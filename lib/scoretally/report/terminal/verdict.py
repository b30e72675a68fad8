"""The first lines of the summary: the gates, the challengers, the weak segments, and which rows were used."""

from collections.abc import Iterator

from rich.console import RenderableType

from scoretally.errors import format_count, format_days
from scoretally.excerpt import Excerpt
from scoretally.report.caveats import about_rows, why_not_compared
from scoretally.report.console import plain
from scoretally.report.findings import (
    by_verdict,
    by_weak_segment,
    compared_at,
    has_segments_to_test,
    in_order_of_models,
    kinds_of_failure,
)
from scoretally.report.gates import Gates, listed_gates
from scoretally.report.summary import records
from scoretally.report.text import at, interval, number, p_text
from scoretally.report.timeline import labels_due
from scoretally.report.views import Subject, View
from scoretally.tables import segment_text

_MOST_GATES, _MOST_WEAK_SEGMENTS, _MOST_WEAK_ROWS = 8, 5, 500
_STYLES = {"better": "green", "worse": "red"}


def verdict(excerpt: Excerpt, subject: Subject, view: View) -> Iterator[RenderableType]:
    """Yield a few lines for each of the gates, the challengers and the weak segments, as far as the run has them."""
    yield from _gates(Gates.of(excerpt))
    for model, verdicts in by_verdict(view.tables["comparisons"], subject).items():
        for judged, (first, *others) in verdicts.items():
            numbers = [
                "+" * (first["difference"] > 0) + number(first["difference"]),
                interval(first, in_full=True),
                p_text(first["p_value"]),
            ]
            evidence = first["note"] if judged == "not testable" else ", ".join(filter(None, numbers))
            names = [f"{first['metric']}{compared_at(first, subject)} ({evidence})"]
            names += [row["metric"] + compared_at(row, subject) for row in others]
            opening = plain(f"Against {first['champion']}, {model}: ", "bold")
            yield opening + plain(judged, _STYLES.get(judged, "")) + plain(f" in {', '.join(names)}.")
    if not (view.keys or view.tables["comparisons"]) and (reason := why_not_compared(excerpt)):
        yield plain(reason)
    if excerpt.runs[0]["has_labels"] and has_segments_to_test(excerpt):
        yield from _weak_segments(excerpt)


def _gates(gates: Gates) -> Iterator[RenderableType]:
    for title, checks in (("Failed", gates.failed), ("Warned", gates.warned)):
        if checks.total:
            yield listed_gates(title, checks.rows, checks.total, _MOST_GATES)
    if gates.passed:
        yield plain(f"{gates.heading_of_passed}: {', '.join(gates.passed)}", "" if gates.failed.total else "green")
    for reason, names in list(gates.why_skipped.items())[:_MOST_GATES]:
        yield plain(f"Skipped on this day ({reason}): {', '.join(names)}", "dim")


def _weak_segments(excerpt: Excerpt) -> Iterator[RenderableType]:
    rows, total = excerpt.source.top("weak_segments", {}, "rank", _MOST_WEAK_ROWS)
    if not total:
        searched = f" {format_count(len(excerpt.spec.discover), 'column')} were searched." * bool(excerpt.spec.discover)
        yield plain(f"No weak segment was found.{searched}")
        return
    groups = by_weak_segment(in_order_of_models(records(rows), excerpt.models, "rank"))
    some = f", the first {_MOST_WEAK_SEGMENTS} of {format_count(total, 'finding')}" * (
        len(groups) > _MOST_WEAK_SEGMENTS
    )
    yield plain(f"Significantly weak segments{some}", "bold")
    for own in groups[:_MOST_WEAK_SEGMENTS]:
        first, kinds = own[0], ", ".join(kinds_of_failure(own))
        whose = f" of {first['model']}" * (len(excerpt.models) > 1)
        where = f"{segment_text(first['segment_keys'])} ({format_count(first['rows'], 'row')})"
        yield plain(
            f"  {where} fails in {kinds}: {first['metric']}"
            f"{at(first['threshold'])}{whose} is {number(first['value'])}, against {number(first['rest'])}"
        )


def about_the_run(excerpt: Excerpt, view: View) -> Iterator[RenderableType]:
    """Yield the rows that were used and left out, the task, and what the day lacks."""
    run, classes = excerpt.runs[0], list(excerpt.runs[0]["classes"])
    tasks = {"binary": f"binary. Positive class: {classes[-1:] and classes[-1]}", "regression": "regression"}
    task = tasks.get(run["task"], f"{run['task']}, with {len(classes):,} classes")
    when = f" for {format_days(run['rolled_up_days'] or [run['date']])}" if run["date"] else ""
    reference = f" The reference day is {run['reference_date']}." if run["reference_date"] else ""
    used = f"Used {run['rows_used']:,} of {format_count(run['rows_read'], 'row')}{when}."
    yield plain(used, "bold") + plain(f" Task: {task}.{reference}")
    if rows := about_rows(excerpt):
        yield plain(f"  {rows}")
    for part in run["left_out"]:
        yield plain(
            f"  Left out {format_count(part['rows'], 'row')}: {part['column']!r} is {part['reason']}.", "yellow"
        )
    if not run["has_labels"]:
        due = f" They are due on {day}." if (day := labels_due(run, excerpt.spec)) else ""
        yield plain(f"There are no labels yet, so nothing here measures how often the model is right.{due}", "yellow")
    if view.keys:
        yield plain(f"Segment {segment_text(view.keys.items())}: {format_count(view.rows, 'row')}.", "bold")
