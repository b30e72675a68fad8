"""The summary for a terminal."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from scoretally.errors import count_of
from scoretally.tables import OVERALL

MOST_SEGMENTS = 20

_HEADLINES = ("roc_auc", "average_precision", "accuracy", "precision", "recall", "f1", "mcc", "log_loss", "brier")
_BY_SEGMENT = ("prevalence", "roc_auc", "precision", "recall", "f1")
_UNDEFINED = "n/a"


@dataclass(frozen=True)
class Overview:
    """The part of a result that a summary shows. `segments` says how many each slicing has in all."""

    runs: Sequence[Mapping[str, Any]]
    metrics: pd.DataFrame
    confusion: pd.DataFrame
    segments: Mapping[str, int]


def render(overview: Overview) -> RenderableType:
    """Rows used, confusion matrices, headline metrics, and a table for each slicing."""
    models = [run["model"] for run in overview.runs]
    metrics = overview.metrics.sort_values("model", key=lambda names: names.map(models.index), kind="stable")
    overall = metrics["segment_keys"].map(len) == 0
    sections = [
        _rows_used(overview.runs[0]),
        *_confusion(overview.confusion, models),
        _headlines(metrics[overall]),
        *(
            _segments(metrics[~overall & (metrics["segment_by"] == slicing)], slicing, total)
            for slicing, total in overview.segments.items()
        ),
    ]
    return Group(*(part for section in sections for part in (section, "")))


def as_text(overview: Overview) -> str:
    """The summary without colour."""
    text = io.StringIO()
    Console(file=text, width=120, force_jupyter=False, color_system=None).print(render(overview))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines()).strip()


def plain(value: object, style: str = "") -> Text:
    """Users' text as text: no markup, and no control characters for the terminal to obey."""
    return Text("".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(value)), style)


def _table(labels: Sequence[str], numbers: Sequence[str]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in labels:
        table.add_column(plain(name), overflow="fold")
    for name in numbers:
        table.add_column(plain(name), justify="right", overflow="fold")
    return table


def _rows_used(run: Mapping[str, Any]) -> RenderableType:
    lines = [
        plain(f"Used {run['rows_used']:,} of {count_of(run['rows_read'], 'row')}.", "bold")
        + plain(f" Task: {run['task']}. Positive class: {run['classes'][-1]}.")
    ]
    for part in run["left_out"]:
        lines.append(
            plain(f"  Left out {count_of(part['rows'], 'row')}: {part['column']!r} is {part['reason']}.", "yellow")
        )
    return Group(*lines)


def _at(threshold: float) -> str:
    return "" if pd.isna(threshold) else f" at {threshold:.10g}"


def _confusion(confusion: pd.DataFrame, models: list[str]) -> Iterator[RenderableType]:
    weighted = bool((confusion["rows"] != confusion["weight"]).any())
    for model in models:
        for _, matrix in confusion[confusion["model"] == model].groupby("threshold", dropna=False, sort=False):
            table = _table(["actual \\ predicted"], list(matrix["predicted"].unique()))
            for actual, row in matrix.groupby("actual", sort=False):
                cells = (f"{weight:,.2f}" if weighted else f"{weight:,.0f}" for weight in row["weight"])
                table.add_row(plain(actual), *cells)
            title = f"Confusion of {model}{_at(matrix['threshold'].iloc[0])}{', in weight' if weighted else ''}"
            yield Group(plain(title, "bold"), table)


def _number(value: float | None, bound: float | None = None) -> str:
    if pd.isna(value):
        return _UNDEFINED
    return f"{value:.4f}" + (f" ±{bound:.4f}" if bound and bound >= 0.00005 else "")


def _shown(metrics: pd.DataFrame, names: Sequence[str]) -> dict[str, pd.DataFrame]:
    """The rows of each named metric and threshold that there is, under a heading."""
    return {
        f"{name}{_at(rows['threshold'].iloc[0])}": rows
        for name in names
        for _, rows in metrics[metrics["metric"] == name].groupby("threshold", dropna=False)
    }


def _headlines(metrics: pd.DataFrame) -> RenderableType:
    models = list(metrics["model"].unique())
    table = _table(["metric"], [*models, "majority baseline"])
    baseline = metrics.loc[metrics["metric"] == "baseline_accuracy", "value"]
    notes = []
    for heading, rows in _shown(metrics, _HEADLINES).items():
        cells = dict(zip(rows["model"], map(_number, rows["value"], rows["error_bound"]), strict=True))
        beside = _number(baseline.iloc[0]) if heading.startswith("accuracy") and len(baseline) else ""
        table.add_row(heading, *(cells.get(model, "") for model in models), beside)
        notes += [f"{heading}: {note}" for note in rows["note"].dropna().unique()]
    if (metrics["error_bound"] >= 0.00005).any():
        notes.append("± is the most that binning can have moved a value. --tolerance 0 is exact.")
    return Group(plain(OVERALL.title(), "bold"), table, *(plain(note, "dim") for note in notes))


def _segments(metrics: pd.DataFrame, slicing: str, total: int) -> RenderableType:
    several = metrics["model"].nunique() > 1
    # One threshold keeps the table narrow: the given predictions, or else the threshold nearest to 0.5.
    decided = metrics[metrics["metric"] == "accuracy"].astype({"threshold": float})
    chosen = decided.loc[(decided["threshold"] - 0.5).abs().fillna(-1).groupby(decided["model"]).idxmin()]
    threshold_of = metrics["model"].map(dict(zip(chosen["model"], chosen["threshold"], strict=True)))
    metrics = metrics[metrics["threshold"].isna() | (metrics["threshold"] == threshold_of)]

    names = [name for name in _BY_SEGMENT[several:] if (metrics["metric"] == name).any()]  # to fit 80 columns
    table = _table([slicing, *(["model"] if several else [])], ["rows", *names])
    metrics = metrics.assign(keys=metrics["segment_keys"].map(str))
    metrics = metrics.sort_values(["rows", "keys"], ascending=[False, True], kind="stable")
    for _, rows in metrics.groupby(["keys", "model"], sort=False):
        first, values = rows.iloc[0], dict(zip(rows["metric"], rows["value"], strict=True))
        labels = [plain(first["segment"]), *([plain(first["model"])] if several else [])]
        table.add_row(
            *labels, f"{first['rows']:,}", *(_number(values[name]) if name in values else "" for name in names)
        )

    thresholds = chosen["threshold"].dropna()
    title = f"By {slicing}" + (f", deciding{_at(thresholds.iloc[0])}" if len(thresholds) else "")
    if total > MOST_SEGMENTS:
        title += f": the largest {MOST_SEGMENTS} of {total:,} segments"
    return Group(plain(title, "bold"), table)
