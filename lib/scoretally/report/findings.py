"""What stands out in a day's results: challengers, weak segments, gaps and thresholds. Page and terminal share it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from scoretally.excerpt import MOST_IN_GAPS, Excerpt
from scoretally.metrics.catalog import GAPS, depends_on_decision
from scoretally.metrics.plan import threshold_preference
from scoretally.metrics.without_labels import ESTIMATED
from scoretally.report.summary import records
from scoretally.report.text import Row, at, is_missing
from scoretally.report.thresholds import at_leading_threshold
from scoretally.report.views import Subject

_SEARCHED = re.compile(
    r"best_\w+(?<!_threshold)|min_cost|recall_at_(precision|fpr)_[\d.]+|(precision|recall|lift)_at_top_.*"
)
#: A table of metrics: for each line's heading, each model's row of `metrics`.
Lines = dict[str, dict[str, Row]]


def verdict(row: Row, subject: Subject) -> str:
    """Say what a row of `comparisons` means for the challenger."""
    spec = subject.specs[row["model"]]
    if is_missing(row["p_value"]):
        return "not testable"
    if row["p_value"] >= 1 - spec.confidence:
        return "no clear difference"
    return "better" if row["difference"] * spec.sign_of(row["metric"]) > 0 else "worse"


def by_verdict(comparisons: Iterable[Row], subject: Subject) -> dict[str, dict[str, list[Row]]]:
    """Group one segment's rows of `comparisons` by challenger, and then by verdict."""
    groups: dict[str, dict[str, list[Row]]] = {}
    for row in comparisons:
        groups.setdefault(row["model"], {}).setdefault(verdict(row, subject), []).append(row)
    return groups


def compared_at(row: Row, subject: Subject) -> str:
    """Say at which threshold a row of `comparisons` was measured.

    Its own is null where one model decides by its predictions, and the other by its leading threshold.
    """
    spec = subject.specs[row["model"]]
    scorers = [model for model in (row["champion"], row["model"]) if model not in spec.prediction]
    if at(row["threshold"]) or len(scorers) != 1 or subject.task != "binary":
        return at(row["threshold"])
    if not depends_on_decision(row["metric"], spec.definitions):
        return ""
    return f" with {scorers[0]}{at(min(spec.thresholds_of(scorers[0]), key=threshold_preference, default=None))}"


def has_segments_to_test(excerpt: Excerpt) -> bool:
    """Whether a run can have weak segments. If it cannot, to say that it has none would be false comfort."""
    return bool(excerpt.spec.discover) or any(size > 1 for size in excerpt.sizes.values())


def in_order_of_models(rows: Iterable[Row], models: Sequence[str], first_by: str = "segment") -> list[Row]:
    """Sort rows by a column and then by model, since a store and a result give the models in different orders."""
    places = {model: place for place, model in enumerate(models)}
    return sorted(rows, key=lambda row: (row[first_by], places.get(row["model"], len(places))))


def by_weak_segment(rows: Iterable[Row]) -> list[list[Row]]:
    """Group ranked rows of `weak_segments` by segment, so that one that fails in several ways is named once."""
    groups = defaultdict(list)
    for row in rows:
        groups[row["segment_by"], row["segment"]].append(row)
    return list(groups.values())


def kinds_of_failure(rows: Iterable[Row]) -> list[str]:
    """Return the kinds of failure in some rows of `weak_segments`. Format 1 has none, so its metric stands in."""
    return list(dict.fromkeys(row["kind"] or row["metric"] for row in rows))


def operating_points(metrics: Sequence[Row]) -> list[tuple[Row, Row | None]]:
    """Pair each of a segment's metrics that was found by trying thresholds with the row that has its threshold."""
    by_name = {(row["model"], row["metric"]): row for row in metrics}

    def threshold_of(name: str) -> str:
        return re.sub(r"^\w+?(?=_at_top_)", "threshold", name) if "_at_top_" in name else f"{name}_threshold"

    searched = sorted((row for row in metrics if _SEARCHED.fullmatch(row["metric"])), key=lambda row: row["metric"])
    return [(row, by_name.get((row["model"], threshold_of(row["metric"])))) for row in searched]


def notes_on(lines: Lines, *, with_undefined: bool = False) -> dict[str, list[str]]:
    """Return each note on a table's values, with the lines that it is about. That an estimate is one is said apart."""
    notes: dict[str, dict[str, None]] = {}
    for heading, rows in lines.items():
        is_same_for_all = len({row["note"] for row in rows.values()}) == 1
        for model, row in rows.items():
            if row["note"] not in (None, ESTIMATED) and (with_undefined or not is_missing(row["value"])):
                notes.setdefault(row["note"], {})[heading if is_same_for_all else f"{heading} of {model}"] = None
    return {note: list(names) for note, names in notes.items()}


@dataclass(frozen=True)
class Gap:
    """Two segments' rows of `metrics` for one model and rate."""

    high: Row
    low: Row

    @property
    def size(self) -> float:
        """How far apart the two rates are."""
        return float(self.high["value"] - self.low["value"])


def clear_gaps(excerpt: Excerpt) -> list[Gap]:
    """Return the largest gap that chance does not explain, for each slicing, model and rate that has one."""
    if excerpt.runs[0]["task"] != "binary" or not excerpt.sizes:
        return []
    segments = {by: names[:MOST_IN_GAPS] for by, names in excerpt.largest.items()}
    rates = at_leading_threshold(excerpt.source.of_segments("metrics", segments, GAPS)).dropna(subset="ci_low")
    groups = defaultdict(list)
    for row in records(rates):
        groups[row["segment_by"], row["model"], row["metric"]].append(row)
    return [gap for rows in groups.values() if (gap := _clear_gap(rows, excerpt.spec.confidence))]


def _clear_gap(rows: Sequence[Row], confidence: float) -> Gap | None:
    """Two segments clearly differ if their intervals do not meet, once those are widened to hold all at once."""
    value, low, high = (np.array([row[name] for row in rows]) for name in ("value", "ci_low", "ci_high"))
    widening = NormalDist().inv_cdf((1 - confidence) / 2 / len(rows)) / NormalDist().inv_cdf((1 - confidence) / 2)
    low, high = value - widening * (value - low), value + widening * (high - value)
    gaps = np.where(low[:, None] > high, value[:, None] - value, 0.0)
    upper, lower = divmod(int(gaps.argmax()), len(rows))
    return Gap(rows[upper], rows[lower]) if gaps.any() else None
