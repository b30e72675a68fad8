"""Stored runs as the source of an excerpt, and choosing those runs."""

import datetime
import operator
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import pandas as pd
import pyarrow.dataset as ds

from scoretally import tables
from scoretally.errors import InputError, format_days, listing
from scoretally.excerpt import Segments, as_pandas
from scoretally.kernel.text import name_of
from scoretally.spec import Spec
from scoretally.stages.selection import first_rows
from scoretally.store.reading import Store, describe
from scoretally.tables import Run


@dataclass(frozen=True)
class StoredSource:
    """See `excerpt.Source`. `keyed` is whether rows need their `segment_keys`, which are slow to read."""

    store: Store
    runs: Sequence[Run]
    keyed: bool = True

    def top(self, table: str, where: Mapping[str, Any], order: str, most: int) -> tuple[pd.DataFrame, int]:
        """The first rows with the given values, and how many there are in all."""
        rows = self._read(
            table, reduce(operator.and_, (ds.field(name) == value for name, value in where.items()), ds.scalar(True))
        )
        return as_pandas(first_rows(order, most, rows)), len(rows)

    def of_segments(self, table: str, segments: Segments, metrics: Sequence[str] = ()) -> pd.DataFrame:
        """Some segments' rows. A history also finds them under the spellings that days of format 1 kept."""
        spellings = {by: self._spellings(by, names) for by, names in segments.items() if names}
        each = ((ds.field("segment_by") == by) & ds.field("segment").isin(list(own)) for by, own in spellings.items())
        chosen = reduce(operator.or_, each, ds.scalar(False))
        rows = as_pandas(self._read(table, chosen & ds.field("metric").isin(metrics) if metrics else chosen))
        if all(stored == name for own in spellings.values() for stored, name in own.items()):
            return rows
        rows["segment"] = [spellings[by][name] for by, name in zip(rows["segment_by"], rows["segment"], strict=True)]
        # Where one day has several spellings, the largest stands for the segment.
        key = ["date", "model", "segment_by", "segment", "metric", "threshold"]
        return rows.sort_values("rows", kind="stable").drop_duplicates(key, keep="last").sort_index()

    def _spellings(self, slicing: str, names: Collection[str]) -> dict[str, str]:
        """Each stored name that is one of some segments' but for padding and the form of accents, and whose it is."""
        found = {name: name for name in names}
        if (
            self.keyed
            or slicing == tables.OVERALL
            or not (old := [run for run in self.runs if run["format_version"] == 1])
        ):
            return found
        chosen = (ds.field("segment_by") == slicing) & (ds.field("metric") == "coverage")
        stored = self.store.read("metrics", old, ["segment"], chosen)["segment"].unique().to_pylist()
        by_tidied = {_tidied(name, slicing): name for name in names}
        return {name: by_tidied[key] for name in stored if (key := _tidied(name, slicing)) in by_tidied} | found

    def _read(self, table: str, where: ds.Expression) -> Any:
        columns = [name for name in tables.file_schema(table).names if self.keyed or name != "segment_keys"]
        return self.store.read(table, self.runs, ["date", *columns], where)


def _tidied(segment: str, slicing: str) -> tuple[str, ...]:
    return tuple(map(name_of, segment.split(",") if "," in slicing else [segment]))


def runs_of_day(store: Store, days: Sequence[datetime.date], models: Sequence[str]) -> list[list[Run]]:
    """The runs of the newest of some days, in groups whose models can stand side by side."""
    stored = store.stored_days()
    runs: list[Run] = []
    for day in reversed(days):
        runs, unfinished = store.runs([day], models)
        if unfinished:
            raise InputError(f"{describe(unfinished)} Until then, choose another --date or --model.")
        if runs:
            break
    require_stored(runs, models, days, stored)
    groups = defaultdict(list)
    for run in sorted(
        runs, key=lambda run: (run["started_at"], Spec.from_json(run["spec"]).models.index(run["model"]))
    ):
        spec = Spec.from_json(run["spec"])
        groups[
            run["task"], tuple(run["classes"]), spec.label, spec.slicings, run["rows_used"], run["has_labels"]
        ].append(run)
    return list(groups.values())


def runs_of_days(store: Store, days: Sequence[datetime.date], models: Sequence[str]) -> tuple[list[Run], list[str]]:
    """The complete runs on some days, whichever of those each model has, and a notice of any that are not complete."""
    stored, (runs, unfinished) = store.stored_days(), store.runs(days, models, checking=["metrics"])
    if unfinished and (not runs or set(models).difference(run["model"] for run in runs)):
        raise InputError(describe(unfinished))
    require_stored(runs, models, days, stored)
    return runs, [describe(unfinished)] if unfinished else []


def require_stored(
    runs: Sequence[Run], models: Sequence[str], days: Sequence[datetime.date], stored: Sequence[datetime.date]
) -> None:
    """Raise `InputError` if no run was found on the chosen days, or none of one of the chosen models."""
    if (absent := set(models).difference(run["model"] for run in runs)) or not runs:
        what = f"{f' for {listing(absent)}' if absent else ''} on {format_days(days) or 'those days'}"
        raise InputError(f"Nothing is stored{what}. The store has {format_days(stored)}.")


def history_of(store: Store, models: Sequence[str], days: Sequence[datetime.date]) -> tuple[StoredSource, list[str]]:
    """The `metrics` of the complete days among some, and a notice of any that are not."""
    runs, unfinished = store.runs(days, models, checking=["metrics"])
    return StoredSource(store, runs, keyed=False), [describe(unfinished)] if unfinished else []


def recent_history(
    store: Store, models: Sequence[str], last: datetime.date, most: int
) -> tuple[StoredSource, list[str]]:
    """The history of the `most` newest stored days up to the `last`, and a notice of any that are not complete."""
    return history_of(store, models, [day for day in store.days() if day <= last][-most:])
