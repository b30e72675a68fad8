"""One metric for the segments of a slicing, with their intervals."""

import math
from collections.abc import Sequence

import numpy as np

from scoretally.metrics.catalog import distance, needs_labels
from scoretally.report.charts.marks import SEPARATE_LEGENDS, colours, keys, points
from scoretally.report.headlines import in_words, is_estimate
from scoretally.report.text import is_missing, measured_at
from scoretally.report.vega import (
    LINE_HEIGHT,
    VALUE,
    Figure,
    Json,
    brief,
    calculated,
    chart,
    hover,
    named_axis,
    quantity,
    table,
    tips,
    wrapped,
)
from scoretally.report.views import Subject, View

_WORST, _BEST = 17, 8
MOST_INTERVALS = _WORST + _BEST


def worst_first(subject: Subject, views: Sequence[View], metric: str, model: str) -> list[tuple[float, int]]:
    """Rank the segments in which a model's metric is defined. Return each one's merit, and its position in `views`."""
    rows = {place: row for place, view in enumerate(views) if (row := view.find(metric, model))}
    places = [place for place, row in rows.items() if not is_missing(row["value"])]
    merits = subject.spec.sign_of(metric) * distance(metric, np.array([rows[place]["value"] for place in places]))
    return sorted(zip(merits.tolist(), places, strict=True))


def segment_intervals(subject: Subject, overall: View, views: Sequence[View], metric: str) -> Figure:
    """Draw one slicing's segments around each model's overall value."""
    models, (shown, choice) = subject.models, _chosen(subject, views, metric)
    shared, own = measured_at(views[0].across(metric, models))
    title = f"{in_words(metric)}{shared} by {views[0].by}"
    rows = [
        (
            line,
            len(models) + place,
            *(brief(row[name]) for name in ("value", "ci_low", "ci_high")),
            row["rows"],
            brief(whole["value"]) if (whole := overall.find(metric, model)) else None,
        )
        for place, view in enumerate(shown)
        for line, model in enumerate(models)
        if (row := view.find(metric, model))
    ]
    if all(is_missing(row[2]) for row in rows):
        return Figure(title, "It is undefined in every segment.")
    data = {"segments": table("line,segment,value,low,high,rows,overall", rows)}
    lanes = named_axis(len(shown), grid=len(models) > 1, tickBand="extent")
    place = {
        "y": {"field": "segment", "type": "ordinal", "title": None, "axis": lanes},
        "yOffset": {"field": "line", "scale": {"paddingOuter": 0.7}},
    }
    tooltip = tips(
        called=("Segment", ""),
        name=("Model", ""),
        value=("Value", VALUE),
        low=("Interval from", VALUE),
        high=("Interval to", VALUE),
        rows=("Rows", ","),
    )

    def x(name: str) -> Json:
        return {"x": quantity(name, in_words(metric), zero=False)}

    has_intervals = any(not is_missing(row[3]) for row in rows)
    reach = place | colours(subject) | x("low") | {"x2": {"field": "high"}}
    layers: list[Json] = [
        {
            "transform": [{"aggregate": [], "groupby": ["line", "overall"]}],
            "mark": {"type": "rule", "strokeDash": [4, 4]},
            "encoding": x("overall") | colours(subject),
        },
        *[{"mark": {"type": "rule", "strokeWidth": 2}, "encoding": reach}] * has_intervals,
        points(subject, place | x("value"), 55),
        hover(place | x("value"), tooltip),
    ]
    labels = [wrapped(view.name, 18) for view in shown]
    names = [*(model + own.get(model, "") for model in models), *(view.name for view in shown), *labels]
    step = max(12 + 8 * len(models), 6 + LINE_HEIGHT * max(label.count("\n") + 1 for label in labels))
    steps = calculated(name="names[datum.line]", called="names[datum.segment]")
    spec = chart(data, names, layers, steps, height=max(60, len(shown) * step)) | SEPARATE_LEGENDS
    levels = dict.fromkeys(f"{100 * spec.confidence:g}%" for spec in subject.specs.values())
    caption = f"With {' and '.join(levels)} intervals. " * has_intervals
    if has_intervals and any(is_missing(row[3]) and not is_missing(row[2]) for row in rows):
        caption += "A point with no line has too few rows for one. "
    caption += "A dashed line is the overall value. " * any(not is_missing(row[-1]) for row in rows)
    return Figure(title, (caption + choice).strip(), spec, data, keys(subject, views[0].across(metric, models), own))


def _chosen(subject: Subject, views: Sequence[View], metric: str) -> tuple[list[View], str]:
    """Return the segments to draw, and if those are not all, a sentence that says which they are.

    Bands stay in their order. Other segments go by the worst value that any model has in them.
    """
    rankings = list(filter(None, (worst_first(subject, views, metric, model) for model in subject.models)))
    places, choice = list(range(len(views))), ""
    if len(views) > MOST_INTERVALS:
        worst, best = (max(count // max(len(rankings), 1), 1) for count in (_WORST, _BEST))
        places = list({place: None for ranking in rankings for _, place in (*ranking[:worst], *ranking[-best:])})
        low, high = ("worst", "best") if needs_labels(metric) or is_estimate(metric) else _ends(subject, metric)
        whose = "Each model's" if rankings[1:] else "The"
        choice = f"{whose} {low} {worst} and {high} {best}, of {len(views):,}."
    elif next(iter(views[0].keys)) in subject.spec.bucket:
        return list(views), ""
    merit = {place: each for each, place in sorted((pair for own in rankings for pair in own), reverse=True)}
    return [views[place] for place in sorted(places, key=lambda place: merit.get(place, math.inf))], choice


def _ends(subject: Subject, metric: str) -> tuple[str, str]:
    """Name the two ends of a ranking by a metric that is no measure of quality, such as the mean score."""
    return ("lowest", "highest") if subject.spec.sign_of(metric) > 0 else ("highest", "lowest")
