"""The pandas UDFs. They see only cells, many segments a call.

This module and `metrics` travel to the executors by value, so they import nothing that an executor might lack.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from scoretally.metrics.across import gaps, weak_segments
from scoretally.metrics.cells import Array, Cells, Kind, Model, sum_by, sum_by_class
from scoretally.metrics.ordering import Axis, rivals, settle, starts
from scoretally.metrics.paired import Contrast, Differences, paired_test
from scoretally.metrics.tabulate import Table, tabulate

INPUT_CHANGED = "The input changed between two scans of it. Run again once it is settled."
#: The small columns of a cell travel in these two: each plus 1, in so many bits, from the lowest up. Null is -1.
WORDS = {
    "whose": {"day": 10, "slicing": 12, "grain": 12, "model": 6, "bin": 22},
    "what": {"kind": 3, "clipped": 2, "scored": 14, "actual": 14, "predicted": 14, "range": 16},
}


def report_segments(
    batches: Iterable[pd.DataFrame], key: list[str], models: Sequence[Model], layout: Mapping[str, Sequence[str]]
) -> Iterator[pd.DataFrame]:
    """Give one row for each segment and model, with a list named `table__column` for each column in `layout`."""
    for frame in map(_unpacked, _gathered(batches)):
        for index, model in enumerate(models):
            own = frame[frame["model"] == index] if len(models) > 1 else frame
            if model.has_reference:  # a segment that only the reference day has gets no report
                own = own[own.groupby(key, dropna=False)["kind"].transform("min") != Kind.REFERENCE]
            if own.empty:
                continue
            segment = _numbered(own, key)
            _, first = np.unique(segment, return_index=True)
            tables = tabulate(Cells.of(own, segment), model, len(first))
            report: dict[str, Any] = {name: own[name].to_numpy()[first] for name in [*key, "model"]}
            for table, columns in layout.items():
                lists = _by_segment(tables.get(table, {"segment": first[:0]}), columns, len(first))
                report |= {f"{table}__{column}": values for column, values in lists.items()}
            yield pd.DataFrame(report)


def settle_ranges(
    batches: Iterable[pd.DataFrame],
    key: list[str],
    slices: Sequence[tuple[int, Sequence[str]]],
    sums: list[str],
    pieces: int,
    short: int,
) -> Iterator[pd.DataFrame]:
    """Settle the cells of `tally.ranges.by_range` for each slicing, which is a grain less some columns.

    The cells are sliced here, and not by Spark, since sending them costs more than settling them.
    """
    for frame in map(_unpacked, _gathered(batches)):
        texts = {name: frame[name].astype("category") for name in key if name not in WORDS["whose"]}
        frame = frame.assign(**texts, alike=_numbered(frame, ["bin", "actual", "predicted", "clipped"]))
        for slicing, (grain, dropped) in enumerate(slices):
            own = frame[(frame["grain"] == grain) | (frame["slicing"] == slicing)]
            if len(own):
                kept = [name for name in key if name not in ("slicing", *dropped)]
                merged = _settled(own, _numbered(own, [*kept, "model", "scored", "range"]), sums, pieces, short)
                merged = merged.astype(dict.fromkeys(texts, object)).drop(columns=["grain", "range", "alike"])
                yield merged.assign(slicing=slicing, **dict.fromkeys(dropped))


def _settled(frame: pd.DataFrame, curve: Array, sums: list[str], pieces: int, short: int) -> pd.DataFrame:
    """Find each cell's `credit` and `slack`, then merge neighbours into `pieces`, unless the curve is `short`."""
    extra = frame["grain"].to_numpy() < 0
    whole = np.zeros((3, curve.max() + 1))
    whole[:, curve[extra]] = frame.loc[extra, ["high", "low", "rows"]].to_numpy(float).T
    positives_above, negatives_above, length = whole[:, curve[~extra]]
    frame, curve = frame[~extra], curve[~extra]

    cells = Cells.of(frame, curve)
    axis = Axis(curve, np.nan_to_num(cells.low), np.nan_to_num(cells.high))  # any place does for a weightless cell
    positives, negatives = rivals(cells, axis)
    credit, slack = settle(cells, axis, positives + positives_above, negatives + negatives_above)

    first_tick = np.flatnonzero(starts(axis.curve))
    ticks = np.diff(first_tick, append=len(axis.curve))
    stretch = curve * pieces + (axis.at_low - first_tick[curve]) * pieces // ticks[curve]
    piece = np.where(length <= short, -1 - axis.at_low, stretch)
    alike = frame["alike"].to_numpy()
    group, names = pd.factorize(piece * (alike.max() + 1) + alike)
    one = np.empty(len(names), dtype=np.int64)
    one[group] = np.arange(len(group))
    values = {**vars(cells), "credit": credit, "slack": slack}
    totals = {name: sum_by(group, values[name], len(names)).astype(values[name].dtype) for name in sums}
    low, high = (frame[name].groupby(group).agg(how).to_numpy() for name, how in (("low", "min"), ("high", "max")))
    return frame.iloc[one].assign(**totals, low=low, high=high)


def set_side_by_side(
    batches: Iterable[pd.DataFrame], weak_metrics: Sequence[str | None], confidence: float, columns: list[str]
) -> Iterator[pd.DataFrame]:
    """From the metrics of all of a day's segments, give their gaps, and with a `rank`, the weak ones."""
    for frame in _gathered(batches):
        for _, own in frame.groupby(["day", "model"]):
            metric = weak_metrics[own["model"].iloc[0]]
            for found in (gaps(own), *([weak_segments(own, metric, confidence)] if metric else [])):
                yield found.reindex(columns=columns)


def compare_pairs(
    batches: Iterable[pd.DataFrame], key: list[str], contrasts: Sequence[Contrast], champion: Model
) -> Iterator[pd.DataFrame]:
    """From the sums of `tally.pairs.differences`, give one row for each segment and contrast."""
    for frame in _gathered(batches):
        _, first, segment = np.unique(frame["id"], return_index=True, return_inverse=True)
        sums = {
            name: sum_by_class(segment, frame["side"].to_numpy(), frame[name].fillna(0).to_numpy(), (len(first), 2))
            for name in frame.columns.difference([*key, "id", "side"])
        }
        tallied = frame["tallied"].to_numpy()[first]
        if (sums["rows"].sum(axis=1) != tallied).any():
            raise RuntimeError(INPUT_CHANGED)
        for index, contrast in enumerate(contrasts):
            own = (sums[f"{name}_{index}"] for name in ("estimate", "linear", "square"))
            tested = paired_test(contrast.metric, Differences(sums["weight"], sums["weight_sq"], *own), champion)
            yield frame[key].iloc[first].assign(**vars(contrast), champion=champion.name, rows=tallied, **tested)


def _gathered(batches: Iterable[pd.DataFrame]) -> list[pd.DataFrame]:
    """A partition's batches as one frame, or none if it is empty."""
    frames = [batch for batch in batches if len(batch)]
    return [pd.concat(frames, ignore_index=True)] if frames else []


def _unpacked(cells: pd.DataFrame) -> pd.DataFrame:
    for word, widths in WORDS.items():
        bits = cells.pop(word).to_numpy()
        for name, width in widths.items():
            cells[name], bits = (bits & (2**width - 1)).astype(np.int32) - 1, bits >> width
    return cells


def _numbered(frame: pd.DataFrame, key: list[str]) -> Array:
    return frame.groupby(key, dropna=False, sort=False, observed=True).ngroup().to_numpy()


def _by_segment(table: Table, columns: Sequence[str], segments: int) -> dict[str, "pd.Series[Any]"]:
    order = np.argsort(table["segment"], kind="stable")
    spans = list(pairwise(np.searchsorted(table["segment"][order], np.arange(segments + 1)).tolist()))
    lists = {}
    for column in columns:
        values = table[column][order].tolist() if column in table else [None] * len(order)
        lists[column] = pd.Series([values[start:end] for start, end in spans], dtype=object)
    return lists
