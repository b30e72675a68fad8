"""The points of the ROC and precision-recall curves."""

import numpy as np

from scoretally.metrics.cells import Array
from scoretally.metrics.estimate import divide
from scoretally.metrics.ordering import starts
from scoretally.metrics.ranking import Ranking

MAX_POINTS = 201
MICRO, MACRO = "(micro)", "(macro)"


def curve_points(ranking: Ranking) -> list[dict[str, Array]]:
    """The curve of each scored class, and where there are several, their micro and macro averages."""
    points = _thinned(ranking)
    names = np.array([*ranking.model.classes, MICRO], dtype=object)
    named = {**points, "class_label": names[points["class_label"]]}
    return [named] if ranking.model.task == "binary" else [named, _macro(points, ranking.shape[1])]


def _macro(points: dict[str, Array], width: int) -> dict[str, Array]:
    """The mean TPR of the classes at evenly spaced FPRs. It has no thresholds, and so no counts."""
    usable = (points["class_label"] < width - 1) & ~np.isnan(points["tpr"] + points["fpr"])
    curves, position = np.unique((points["segment"] * width + points["class_label"])[usable], return_inverse=True)
    segments, owner, classes = np.unique(curves // width, return_inverse=True, return_counts=True)
    fpr = np.concatenate([[0.0], np.linspace(0, 1, MAX_POINTS - 1)])
    tpr = np.zeros((len(segments), MAX_POINTS))
    if len(curves):
        # Laid end to end, all the curves are read off in one call.
        wanted = 2 * np.arange(len(curves))[:, None] + fpr[1:]
        np.add.at(tpr[:, 1:], owner, np.interp(wanted, 2 * position + points["fpr"][usable], points["tpr"][usable]))
    return dict.fromkeys(points, np.full(tpr.size, np.nan)) | {
        "segment": np.repeat(segments, MAX_POINTS),
        "class_label": np.full(tpr.size, MACRO, dtype=object),
        "fpr": np.tile(fpr, len(segments)),
        "tpr": (tpr / classes[:, None]).ravel(),
    }


def _thinned(ranking: Ranking) -> dict[str, Array]:
    """Thinned curves. Each point's counts are exact for `score >= threshold`; the first has an infinite threshold."""
    axis, cells = ranking.axis, ranking.cells
    clean = axis.clean()
    curve, threshold = axis.curve[clean], axis.score[clean]
    tp, fp = (
        axis.running(axis.at_low, cells.weight * side)[1][clean] for side in (ranking.positive, ~ranking.positive)
    )

    first = np.flatnonzero(starts(curve))
    curve = np.insert(curve, first, curve[first])
    threshold, tp, fp = np.insert(threshold, first, np.inf), np.insert(tp, first, 0.0), np.insert(fp, first, 0.0)

    ends = np.flatnonzero(np.roll(starts(curve), -1))
    lengths = np.diff(ends, prepend=-1)
    positives, negatives, length = (np.repeat(values, lengths) for values in (tp[ends], fp[ends], lengths))
    points = {
        "segment": curve // ranking.shape[1],
        "class_label": curve % ranking.shape[1],
        "threshold": threshold,
        "tp": tp,
        "fp": fp,
        "fn": positives - tp,
        "tn": negatives - fp,
        "tpr": divide(tp, positives),
        "fpr": divide(fp, negatives),
        "precision": divide(tp, tp + fp),
    }
    kept = (length <= MAX_POINTS) | _landmarks(curve, points["tpr"], points["fpr"])
    return {name: values[kept] for name, values in points.items()}


def _landmarks(curve: Array, tpr: Array, fpr: Array) -> Array:
    """Choose points evenly along each curve. A third of the length goes to log FPR, for detail at the low end."""
    tpr, fpr = np.where(np.isnan(tpr), fpr, tpr), np.where(np.isnan(fpr), tpr, fpr)
    along = (tpr + fpr + np.log1p(fpr * 1e6) / np.log1p(1e6)) / 3
    stretch = np.minimum(np.floor(along * (MAX_POINTS - 1)), MAX_POINTS - 2)
    return np.asarray(starts(curve) | np.roll(starts(curve) | starts(stretch), -1))
