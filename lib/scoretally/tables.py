"""The schemas of the result tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import pyarrow as pa

FORMAT_VERSION = 2
OVERALL = "overall"
NULL_SEGMENT = "(null)"
#: The statuses of a gate.
PASSED, FAILED, WARNED, SKIPPED = "passed", "failed", "warned", "skipped"
#: In `score_columns`, the separator between two columns whose difference is the score.
SCORE_DIFFERENCE_SIGN = " \N{MINUS SIGN} "

_TEXT, _REAL, _COUNT = pa.string(), pa.float64(), pa.int64()

DATE = pa.field("date", pa.date32())
RUN = [("model", _TEXT), ("run_id", _TEXT)]
SEGMENT = [("segment_by", _TEXT), ("segment", _TEXT), ("segment_keys", pa.map_(_TEXT, _TEXT))]

#: The weighted sums that a tally's cell may hold. `tasks.cells` describes them.
SUMS = (
    *("loss", "error", "error_sq", "offset", "offset_sq", "loss_sq", "error_4", "worth", "worth_size"),
    *("label_size", "relative_error", "nonzero", "total"),
)
#: The column of the `tallies` table that stores each list column of `kernel.listed`.
STORED_LISTS = {
    "score": "scores",
    "rows": "score_rows",
    "weight": "score_weights",
    "weight_sq": "score_weights_sq",
    "worth": "score_worths",
    "worth_size": "score_worth_sizes",
}

_METRIC = [
    ("metric", _TEXT),
    *((name, _REAL) for name in ("threshold", "value", "error_bound", "ci_low", "ci_high")),
    ("rows", _COUNT),
    ("note", _TEXT),
]

#: The tables that describe segments, with the columns that follow `RUN` and `SEGMENT`.
BY_SEGMENT = {
    "metrics": _METRIC,
    "class_metrics": [("class_label", _TEXT), *_METRIC],
    "confusion": [("threshold", _REAL), ("actual", _TEXT), ("predicted", _TEXT), ("rows", _COUNT), ("weight", _REAL)],
    "curves": [
        ("class_label", _TEXT),
        *((name, _REAL) for name in ("threshold", "tp", "fp", "fn", "tn", "tpr", "fpr", "precision")),
    ],
    "gains": [
        ("decile", pa.int32()),
        *((name, _REAL) for name in ("threshold", "share", "tp", "fp", "precision", "recall", "lift")),
    ],
    "calibration": [
        *((name, _REAL) for name in ("score_low", "score_high")),
        ("rows", _COUNT),
        *((name, _REAL) for name in ("weight", "mean_score", "observed_rate", "ci_low", "ci_high")),
    ],
    "comparisons": [
        *((name, _TEXT) for name in ("champion", "metric")),
        *((name, _REAL) for name in ("threshold", "difference", "ci_low", "ci_high", "p_value")),
        ("rows", _COUNT),
        ("note", _TEXT),
    ],
    "weak_segments": [
        ("rank", pa.int32()),
        ("metric", _TEXT),
        *((name, _REAL) for name in ("threshold", "value", "rest", "difference", "p_value", "q_value")),
        ("rows", _COUNT),
        ("kind", _TEXT),
    ],
    "gates": [
        *[("gate", _TEXT), ("threshold", _REAL), ("value", _REAL), ("passed", pa.bool_()), ("note", _TEXT)],
        *[("status", _TEXT), ("level", _REAL), ("since", pa.date32())],
    ],
    "distribution": [
        ("class_label", _TEXT),
        *((name, _REAL) for name in ("score_low", "score_high", "share", "reference_share")),
    ],
    "predicted_vs_actual": [
        *((name, _REAL) for name in ("predicted_low", "predicted_high")),
        ("rows", _COUNT),
        *((name, _REAL) for name in ("weight", "mean_predicted", "mean_actual")),
    ],
    "error_quantiles": [(name, _REAL) for name in ("quantile", "error", "error_bound")],
    # `tasks.cells` describes these. A row with `scores` stands for a cell for each: see `kernel.listed`.
    "tallies": [
        *((name, pa.int32()) for name in ("kind", "scored", "actual", "predicted", "clipped", "bin")),
        *((name, _REAL) for name in ("step", "part", "low", "high")),
        ("rows", _COUNT),
        *((name, _REAL) for name in ("weight", "weight_sq", *SUMS)),
        *((name, pa.list_(_COUNT if name == "score_rows" else _REAL)) for name in STORED_LISTS.values()),
        ("units", pa.int32()),
    ],
}
#: All the tables, in the order they are written. A day is complete if its first and last tables come from the same run.
ALL = (*BY_SEGMENT, "runs")
FOR_USERS = tuple(name for name in ALL if name != "tallies")
#: The tables with rows that set a challenger against its champion, and that lapse when the champion's day is replaced.
WITH_VERDICTS = ("comparisons", "gates")

#: A row of `runs`, with its `date`.
Run = dict[str, Any]

_LEFT_OUT = pa.struct([("reason", _TEXT), ("column", _TEXT), ("model", _TEXT), ("rows", _COUNT)])
_RUNS = [
    ("format_version", pa.int32()),
    ("spec", _TEXT),
    ("versions", pa.map_(_TEXT, _TEXT)),
    ("snapshots", pa.map_(_TEXT, _TEXT)),
    ("task", _TEXT),
    ("classes", pa.list_(_TEXT)),
    ("score_columns", pa.list_(_TEXT)),
    ("date_from", pa.date32()),
    ("rolled_up_days", pa.list_(pa.date32())),
    ("started_at", pa.timestamp("us", tz="UTC")),
    ("finished_at", pa.timestamp("us", tz="UTC")),
    *((name, _COUNT) for name in ("scans", "rows_read", "rows_used", "rows_unlabelled", "rows_invalid")),
    ("left_out", pa.list_(_LEFT_OUT)),
    *((name, _TEXT) for name in ("engine", "fingerprint")),
    ("has_labels", pa.bool_()),
    *((name, pa.date32()) for name in ("reference_date", "settled_on")),
    ("independent_days", pa.bool_()),
]


def is_stored_for(table: str, run: Run) -> bool:
    """Return whether the run's storage format version includes this table."""
    return table not in ("distribution", "predicted_vs_actual", "error_quantiles") or run["format_version"] > 1


def file_schema(table: str) -> pa.Schema:
    """Return the schema of a stored file. It has no `date` column, because the date is in the folder's name."""
    return pa.schema(RUN + (_RUNS if table == "runs" else SEGMENT + BY_SEGMENT[table]))


def schema(table: str) -> pa.Schema:
    """Return the schema of a table as users see it, with `date`."""
    return file_schema(table).insert(0, DATE)


def band_names(edges: Sequence[float]) -> list[str]:
    """Return the names of the bands that these edges cut a numeric segment column into, from the lowest up."""
    texts = [repr(edge).removesuffix(".0") for edge in edges]
    return [f"< {texts[0]}", *(f"[{low}, {high})" for low, high in pairwise(texts)), f">= {texts[-1]}"]


def segment_text(keys: Iterable[tuple[str, object]]) -> str:
    """Name a segment for a sentence, given its columns and their values, as in `region = EU, plan = pro`."""
    return ", ".join(f"{name} = {NULL_SEGMENT if value is None else value}" for name, value in keys)
