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
from scoretally.report.summary import classification_report, segment_order

MOST_SEGMENTS = 20
MOST_CLASSES = 30
MOST_CLASSES_IN_A_MATRIX = 10

_LOSSES = ("log_loss", "brier")
_HEADLINES = {
    "binary": ("roc_auc", "average_precision", "accuracy", "precision", "recall", "f1", "mcc", *_LOSSES),
    "multiclass": ("accuracy", "top_k_accuracy", "f1_macro", "mcc", "roc_auc_ovr", "roc_auc_ovo", *_LOSSES),
    "multilabel": ("accuracy", "hamming_loss", "f1_micro", "f1_macro", "roc_auc_macro", "average_precision_macro"),
    "regression": ("mae", "rmse", "r2", "bias"),
}
_BY_SEGMENT = {
    "binary": ("roc_auc", "precision", "recall", "f1", "prevalence"),
    "multiclass": ("accuracy", "f1_macro", "roc_auc_ovr", "log_loss"),
    "multilabel": ("accuracy", "f1_micro", "f1_macro", "roc_auc_macro"),
    "regression": _HEADLINES["regression"],
}
_VISIBLE_BOUND = 0.00005


@dataclass(frozen=True)
class Overview:
    """The part of a result that a summary shows.

    The first three tables are of the one segment in focus. `by_segment` has the metrics of each slicing's largest
    segments, and `segments` says how many it has in all. `asked` are the metrics named by `--metrics`.
    """

    runs: Sequence[Mapping[str, Any]]
    metrics: pd.DataFrame
    class_metrics: pd.DataFrame
    confusion: pd.DataFrame
    by_segment: pd.DataFrame
    segments: Mapping[str, int]
    asked: Sequence[str] = ()


def render(overview: Overview) -> RenderableType:
    """Rows used, confusion matrices, classification reports, headline metrics, and a table for each slicing."""
    models, task = [run["model"] for run in overview.runs], overview.runs[0]["task"]
    first = overview.metrics.iloc[0]
    focus = ", ".join(f"{name} = {value}" for name, value in dict(first["segment_keys"]).items())
    sections = [_about(overview.runs)]
    if focus:
        sections.append(plain(f"Segment {focus}: {count_of(first['rows'], 'row')}.", "bold"))
    for model in models:
        metrics, class_metrics, confusion = (
            table[table["model"] == model] for table in (overview.metrics, overview.class_metrics, overview.confusion)
        )
        sections += [*_confusion(confusion, model), *_reports(metrics, class_metrics, model)]
    sections.append(_headlines(overview.metrics, models, overview.asked or _HEADLINES[task], focus or "Overall"))
    for slicing, total in overview.segments.items():
        rows = overview.by_segment[overview.by_segment["segment_by"] == slicing]
        # Beside the models' names, only four metrics fit in 80 columns.
        names = (overview.asked or _BY_SEGMENT[task])[: 5 if len(models) == 1 else 4]
        sections.append(_segments(rows, models, names, slicing, total))
    return Group(*(part for section in sections for part in (section, "")))


def as_text(overview: Overview) -> str:
    """The summary without colour."""
    text = io.StringIO()
    Console(file=text, width=120, force_jupyter=False, color_system=None).print(render(overview))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines()).strip()


def plain(value: object, style: str = "") -> Text:
    """Users' text as text: no markup, and no control characters for the terminal to obey."""
    return Text("".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value)), style)


def new_table(labels: Sequence[str], numbers: Sequence[str]) -> Table:
    """A table whose first columns are text and whose others are numbers."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for name in labels:
        table.add_column(plain(name), overflow="fold")
    for name in numbers:
        table.add_column(plain(name), justify="right", overflow="fold")
    return table


def number(value: float | None, bound: float | None = None) -> str:
    """A metric's value, with its error bound where that shows in four decimals."""
    if value is None or pd.isna(value):
        return "n/a"
    text = f"{value:,.4f}" if value == 0 or 0.001 <= abs(value) < 1e9 else f"{value:.3e}"
    return text + (f" ±{bound:.4f}" if bound and bound >= _VISIBLE_BOUND else "")


def at(threshold: float | None) -> str:
    """How a heading names a threshold."""
    return "" if pd.isna(threshold) else f" at {threshold:.10g}"


def _weight(value: float) -> str:
    return f"{value:,.2f}".removesuffix(".00")


def _about(runs: Sequence[Mapping[str, Any]]) -> RenderableType:
    run, classes = runs[0], list(runs[0]["classes"])
    task = {"binary": f"binary. Positive class: {classes[-1:] and classes[-1]}", "regression": "regression"}.get(
        run["task"], f"{run['task']}, with {len(classes):,} classes"
    )
    lines = [
        plain(f"Used {run['rows_used']:,} of {count_of(run['rows_read'], 'row')}.", "bold") + plain(f" Task: {task}.")
    ]
    for part in run["left_out"]:
        text = f"  Left out {count_of(part['rows'], 'row')}: {part['column']!r} is {part['reason']}."
        lines.append(plain(text, "yellow"))
    for each in runs:
        columns = list(each["score_columns"])
        if len(columns) > 1 or (columns and columns[0].endswith("]")):
            pairs = [f"{column} → {name}" for column, name in zip(columns, classes[-len(columns) :], strict=True)]
            more = f" and {len(pairs) - MOST_CLASSES:,} more" if len(pairs) > MOST_CLASSES else ""
            lines.append(plain(f"Score → class for {each['model']}: {', '.join(pairs[:MOST_CLASSES])}{more}."))
    return Group(*lines)


def _confusion(confusion: pd.DataFrame, model: str) -> Iterator[RenderableType]:
    weighted = bool((confusion["rows"] != confusion["weight"]).any())
    for _, matrix in confusion.groupby("threshold", dropna=False, sort=False):
        table = new_table(["actual \\ predicted"], list(matrix["predicted"].unique()))
        for actual, row in matrix.groupby("actual", sort=False):
            table.add_row(plain(actual), *map(_weight, row["weight"]))
        title = f"Confusion of {model}{at(matrix['threshold'].iloc[0])}{', in weight' if weighted else ''}"
        yield Group(plain(title, "bold"), table)


def _reports(metrics: pd.DataFrame, class_metrics: pd.DataFrame, model: str) -> Iterator[RenderableType]:
    classes = class_metrics["class_label"].nunique()
    for threshold in class_metrics.loc[class_metrics["metric"] == "f1", "threshold"].unique():
        report = classification_report(metrics, class_metrics, threshold)
        title = f"Classification report of {model}{at(threshold)}"
        if classes > MOST_CLASSES:
            report = pd.concat([report[:classes].nlargest(MOST_CLASSES, "support"), report[classes:]])
            title += f": the largest {MOST_CLASSES} of {classes:,} classes"
        table = new_table(["class"], list(report.columns))
        for place, (name, *scores, support) in enumerate(report.itertuples(), start=1):
            is_class = place <= min(classes, MOST_CLASSES)
            cells = (number(score) if is_class or pd.notna(score) else "" for score in scores)
            table.add_row(plain(name), *cells, _weight(support), end_section=place == min(classes, MOST_CLASSES))
        yield Group(plain(title, "bold"), table)


def _headlines(metrics: pd.DataFrame, models: list[str], names: Sequence[str], title: str) -> RenderableType:
    baseline = metrics.loc[metrics["metric"] == "baseline_accuracy", "value"]
    has_baseline = len(baseline) > 0 and (metrics["metric"] == "accuracy").any()
    table, notes = new_table(["metric"], [*models, *["majority baseline"] * int(has_baseline)]), []
    for name in names:
        for _, rows in metrics[metrics["metric"] == name].groupby("threshold", dropna=False):
            heading = name + at(rows["threshold"].iloc[0])
            cells = dict(zip(rows["model"], map(number, rows["value"], rows["error_bound"]), strict=True))
            beside = [number(baseline.iloc[0])] if has_baseline and name == "accuracy" else []
            table.add_row(heading, *(cells.get(model, "") for model in models), *beside)
            notes += [f"{heading}: {note}" for note in rows["note"].dropna().unique()]
    if (metrics["error_bound"] >= _VISIBLE_BOUND).any():
        notes.append("± is the most that binning can have moved a value. --tolerance 0 is exact.")
    return Group(plain(title, "bold"), table, *(plain(note, "dim") for note in notes))


def _segments(
    metrics: pd.DataFrame, models: list[str], names: Sequence[str], slicing: str, total: int
) -> RenderableType:
    # One threshold keeps the table narrow: a model's own predictions, or else its threshold nearest to 0.5.
    metrics = metrics[metrics["metric"].isin([*names, "coverage"])].astype({"threshold": float})
    distance = (metrics["threshold"] - 0.5).abs().fillna(-1)
    metrics = metrics.loc[distance.sort_values(kind="stable").index]
    metrics = metrics.assign(order=metrics["segment_keys"].map(dict).map(segment_order))
    metrics = metrics.drop_duplicates(["order", "model", "metric"])

    names = [name for name in names if (metrics["metric"] == name).any()]
    table = new_table([slicing, *["model"] * (len(models) > 1)], ["rows", *names])
    numeric = all(order[0][0] != 1 for order in metrics["order"])
    groups = [rows for _, rows in metrics.groupby(["order", "model"], sort=False)]

    def place(rows: pd.DataFrame) -> tuple[Any, ...]:
        first = rows.iloc[0]
        return 0 if numeric else -first["rows"], first["order"], models.index(first["model"])

    for rows in sorted(groups, key=place):
        first, values = rows.iloc[0], dict(zip(rows["metric"], rows["value"], strict=True))
        labels = [plain(first["segment"]), *[plain(first["model"])] * (len(models) > 1)]
        table.add_row(
            *labels, f"{first['rows']:,}", *(number(values[name]) if name in values else "" for name in names)
        )

    thresholds = metrics["threshold"].dropna()
    title = f"By {slicing}" + (f", deciding{at(thresholds.iloc[0])}" if len(thresholds) else "")
    if total > MOST_SEGMENTS:
        title += f": the largest {MOST_SEGMENTS} of {total:,} segments"
    return Group(plain(title, "bold"), table)
