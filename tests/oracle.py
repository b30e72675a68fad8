"""What scikit-learn says, with the departures that docs/metrics.md lists. None is undefined."""

import warnings

import numpy as np
import pytest
from sklearn import metrics as sk


def _defined(value):
    return None if np.isnan(value) else float(value)


def decisions(y, predicted, w):
    """The metrics that binary and multiclass predictions share."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        expected = {
            "accuracy": sk.accuracy_score(y, predicted, sample_weight=w),
            "balanced_accuracy": sk.balanced_accuracy_score(y, predicted, sample_weight=w),
            "mcc": sk.matthews_corrcoef(y, predicted, sample_weight=w),
            "cohen_kappa": sk.cohen_kappa_score(y, predicted, sample_weight=w),
        }
        for average in ("macro", "weighted", "micro"):
            values = sk.precision_recall_fscore_support(y, predicted, average=average, sample_weight=w, zero_division=0)
            expected |= {f"{name}_{average}": value for name, value in zip(PRF, values[:3], strict=True)}
    if min(len(set(y)), len(set(predicted))) < 2:
        expected["mcc"] = None
    if len({*y, *predicted}) < 2:
        expected["cohen_kappa"] = None
    return expected


PRF = ("precision", "recall", "f1")


def binary(y, score, w=None, threshold=0.5, probability=True):
    y, score = np.asarray(y), np.asarray(score)
    w = np.ones(len(y)) if w is None else np.asarray(w, dtype=float)
    expected = {"coverage": 1.0, "positive_rows": y.sum()}
    y, score, w = y[w > 0], score[w > 0], w[w > 0]
    predicted = (score >= threshold).astype(int)
    precision, recall, f1, _ = sk.precision_recall_fscore_support(
        y, predicted, labels=[0, 1], sample_weight=w, zero_division=np.nan
    )
    prevalence = np.average(y, weights=w)
    expected |= decisions(y, predicted, w) | {
        "prevalence": prevalence,
        "baseline_accuracy": max(prevalence, 1 - prevalence),
        "precision": _defined(precision[1]),
        "recall": _defined(recall[1]),
        "f1": _defined(f1[1]),
        "specificity": _defined(recall[0]),
        "fpr": _defined(1 - recall[0]),
        "npv": _defined(precision[0]),
        "roc_auc": sk.roc_auc_score(y, score, sample_weight=w) if len(set(y)) == 2 else None,
        "average_precision": sk.average_precision_score(y, score, sample_weight=w) if y.any() else None,
    }
    if probability:
        expected["log_loss"] = sk.log_loss(y, score, sample_weight=w, labels=[0, 1])
        expected["brier"] = sk.brier_score_loss(y, score, sample_weight=w, pos_label=1)
    return expected


def assert_agrees(rows, expected):
    """The rows of one segment and model hold just the expected metrics, each within its own error bound."""
    assert sorted(row["metric"] for row in rows) == sorted(expected)
    for row in rows:
        truth = expected[row["metric"]]
        if truth is None:
            assert (row["metric"], row["value"]) == (row["metric"], None)
            assert row["note"]
        else:
            within = row["error_bound"] + 1e-9 * max(1, abs(truth))
            assert (row["metric"], row["value"]) == (row["metric"], pytest.approx(truth, abs=within))


def assert_segments_agree(result, frame, expected_of, model=None):
    """Every segment of every slicing agrees with `expected_of(its rows)`."""
    rows = [row for row in result.metrics.collect() if model in (None, row.model)]
    checked = 0
    for names in result.spec.slicings:
        for values, part in frame.groupby(list(names), dropna=False) if names else [((), frame)]:
            keys = {name: None if value != value else str(value) for name, value in zip(names, values, strict=True)}
            own = [row for row in rows if row.segment_keys == keys and row.segment_by == (",".join(names) or "overall")]
            assert {row.rows for row in own} == {len(part)}
            assert_agrees(own, expected_of(part))
            checked += len(own)
    assert checked == len(rows)
