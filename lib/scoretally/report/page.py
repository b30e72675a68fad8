"""The report as one self-contained page, and its first screen for a notebook."""

import base64
import functools
import json
from collections.abc import Sequence
from typing import Any

import jinja2

from scoretally.errors import format_count, format_days
from scoretally.excerpt import Excerpt, History
from scoretally.report import caveats, detail, findings, gates, headlines, styles, text, timeline
from scoretally.report.bundle import start_bundling
from scoretally.report.charts import figures
from scoretally.report.charts.segments import segment_intervals
from scoretally.report.history import add_history
from scoretally.report.plot import Plot
from scoretally.report.slicings import MOST_LISTED, listed_slicings, table_for_script, ways_of_deciding, with_charts
from scoretally.report.vega import CONFIG, Figure
from scoretally.report.verdict import Verdict
from scoretally.report.views import Subject, View, views_of
from scoretally.tables import OVERALL

__all__ = ["MOST_DAYS", "MOST_LISTED", "first_screen", "page"]

MOST_DAYS = 90
#: The first screen names so many weak segments and so many failed gates, and each is a link to its segment.
_MOST_NAMED = 3
_ON_THE_PAGE = (
    *("roc", "pr", "calibration", "confusion", "threshold", "gains"),
    *("predicted_vs_actual", "error_quantiles", "distribution"),
)
_IN_A_NOTEBOOK = ("confusion", "roc", "pr", "predicted_vs_actual", "error_quantiles", "trend")
_ONLY_OVERALL = {OVERALL: [OVERALL]}


def page(excerpt: Excerpt, history: History) -> str:
    """Return the whole report. The excerpt should have up to `MOST_LISTED` segments of each slicing."""
    bundle, subject = start_bundling(), Subject.of(excerpt)
    overall, verdict = _overall(excerpt, history, subject)
    followed = subject.headlines(overall)
    metric = (excerpt.runs[0]["has_labels"] and subject.spec.weak_metric) or followed[0]
    named = [rows[0] for rows in findings.by_weak_segment(verdict.weak)[: 2 * _MOST_NAMED]]
    for checks in (verdict.gates.failed, verdict.earlier_failures, verdict.gates.warned):
        named += checks.rows[:_MOST_NAMED]

    slicings = listed_slicings(excerpt, subject, overall, metric, named)
    segments = {each.by: with_charts(excerpt, subject, each, metric, named) for each in slicings}
    views = views_of(excerpt, segments, _tables(excerpt)) if segments else []
    add_history(views, history, segments, followed)
    views = [overall, *views]
    drawn = [(figures(["trend"], subject, view), figures(_ON_THE_PAGE, subject, view)) for view in views]
    intervals = [segment_intervals(subject, overall, each.views, metric) for each in slicings]

    layouts: dict[str, int] = {}
    for_script = {
        "config": CONFIG | {"background": None},
        "views": [_for_script([*trends, *charts], layouts) for trends, charts in drawn],
        "addresses": [view.address for view in views],
        "slicings": [
            _for_script([figure], layouts) | table_for_script(subject, each, views)
            for each, figure in zip(slicings, intervals, strict=True)
        ],
    }
    return (
        _templates()
        .get_template("page.html")
        .render(
            _first_screen(excerpt, history, subject, verdict, views),
            timeline=timeline.Timeline.of(history),
            views=views,
            drawn=drawn,
            slicings=list(zip(slicings, intervals, strict=True)),
            ranked_by=metric,
            gaps=findings.clear_gaps(excerpt),
            for_script=for_script | {"layouts": list(map(json.loads, layouts))},
            bundle=bundle,
        )
    )


def first_screen(excerpt: Excerpt, history: History) -> str:
    """Return the verdict and the main charts, with no script, so that any notebook viewer shows them."""
    subject = Subject.of(excerpt)
    overall, verdict = _overall(excerpt, history, subject)
    kinds = _IN_A_NOTEBOOK if excerpt.runs[0]["has_labels"] else ("trend", "distribution")
    drawn = [figure for figure in figures(kinds, subject, overall) if figure.spec]
    return (
        _templates()
        .get_template("notebook.html")
        .render(
            _first_screen(excerpt, history, subject, verdict, []),
            pictures=[(figure.title, base64.b64encode(Plot([figure]).to_svg().encode()).decode()) for figure in drawn],
        )
    )


def _tables(excerpt: Excerpt) -> list[str]:
    """Return the tables that a segment's detail reads. On Spark each is a job, so those that are empty are left out."""
    run = excerpt.runs[0]
    tables = ["class_metrics", "curves", "confusion", "calibration"]
    tables = ["predicted_vs_actual", "error_quantiles"] if run["task"] == "regression" else tables
    tables += ["comparisons"] * excerpt.may_have_comparisons
    return tables + ["distribution"] * bool(run["reference_date"] or not run["has_labels"])


def _overall(excerpt: Excerpt, history: History, subject: Subject) -> tuple[View, Verdict]:
    (overall,) = views_of(excerpt, _ONLY_OVERALL, _tables(excerpt))
    add_history([overall], history, _ONLY_OVERALL, subject.headlines(overall))
    return overall, Verdict.of(excerpt, history, subject, overall)


def _first_screen(
    excerpt: Excerpt, history: History, subject: Subject, verdict: Verdict, views: Sequence[View]
) -> dict[str, Any]:
    return {
        "excerpt": excerpt,
        "subject": subject,
        "run": excerpt.runs[0],
        "verdict": verdict,
        "notices": history.notices,
        "most_named": _MOST_NAMED,
        "is_page": bool(views),
        "addresses": {(view.by, view.name): view.address for view in views[1:]},
    }


def _for_script(drawn: Sequence[Figure], layouts: dict[str, int]) -> dict[str, Any]:
    """Return some charts for the page's script. Most of a spec is the same in every segment, so that is kept once."""

    def split(spec: dict[str, Any]) -> dict[str, Any]:
        layout = json.dumps({key: part for key, part in spec.items() if key != "params"}, allow_nan=False)
        return {"layout": layouts.setdefault(layout, len(layouts)), "params": spec["params"]}

    return {
        "charts": [split(figure.spec) for figure in drawn if figure.spec],
        "datasets": {name: rows for figure in drawn for name, rows in figure.data.items()},
    }


@functools.cache
def _templates() -> jinja2.Environment:
    loader = jinja2.PackageLoader("scoretally.report")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    filters = (
        text.short,
        text.signed,
        text.amount,
        text.at,
        text.p_text,
        headlines.in_words,
        format_count,
        format_days,
    )
    templates.filters |= {function.__name__: function for function in filters}
    templates.tests["missing"] = text.is_missing
    modules = (caveats, detail, findings, gates, headlines, styles, text)
    templates.globals |= {module.__name__.rpartition(".")[2]: module for module in modules}
    templates.globals |= {"ways_of_deciding": ways_of_deciding, "labels_due": timeline.labels_due}
    return templates
