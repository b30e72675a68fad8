"""The part of one day's results that a person is shown. Its size does not grow with the number of segments."""

import datetime
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import pandas as pd
import pyarrow as pa

from scoretally.errors import InputError
from scoretally.kernel.text import name_of
from scoretally.metrics.catalog import at_k
from scoretally.metrics.counts import OUTCOMES
from scoretally.spec import Spec
from scoretally.tables import NULL_SEGMENT, OVERALL, Run
from scoretally.tasks import task_of
from scoretally.tasks.description import Task

#: A gap is looked for among so many of a slicing's largest segments.
MOST_IN_GAPS = 200

#: Some segments: for each `segment_by`, their `segment`.
Segments = Mapping[str, Collection[str]]


def as_pandas(rows: pa.Table) -> pd.DataFrame:
    """Convert a table for a `Source`, with None for missing text. pandas 3 would give NaN, which prints and is true."""
    texts = [field.name for field in rows.schema if pa.types.is_string(field.type)]
    frame: pd.DataFrame = rows.drop_columns(texts).to_pandas()
    for name in texts:
        frame.insert(rows.column_names.index(name), name, pd.Series(rows[name].to_numpy(), dtype=object))
    return frame


class Source(Protocol):
    """A way to read a few rows of some runs' tables, whether those are in a result or in a store."""

    def top(self, table: str, where: Mapping[str, Any], order: str, most: int) -> tuple[pd.DataFrame, int]:
        """The first rows with the given values, by a column (`-name` to descend), and how many there are in all."""

    def of_segments(self, table: str, segments: Segments, metrics: Sequence[str] = ()) -> pd.DataFrame:
        """Some segments' rows, of all metrics or of those named."""


@dataclass(frozen=True)
class History:
    """The days up to and including the one that is shown, for trends and for the timeline of gates."""

    source: Source
    runs: Sequence[Run]
    #: What the reader should know, such as that some day is incomplete.
    notices: Sequence[str] = ()

    @property
    def newest_labelled_day(self) -> datetime.date | None:
        """The last day that was evaluated with labels, if there is one."""
        return max((run["date"] for run in self.runs if run["has_labels"] and run["date"]), default=None)


@dataclass(frozen=True)
class Excerpt:
    """One day's tables, for the overall result, the segment in `focus`, and the largest segments of each slicing."""

    source: Source
    runs: Sequence[Run]
    spec: Spec
    focus: Segments
    #: Each slicing's largest segments, from the largest down, and how many of those are to be shown.
    largest: Mapping[str, Sequence[str]]
    most: int
    #: How many segments each slicing has in all.
    sizes: Mapping[str, int]
    #: The sources of all the gates that set the run's exit status: this day's, and those of the days that it settled.
    gated: Sequence[Source]

    @classmethod
    def of(
        cls,
        source: Source,
        runs: Sequence[Run],
        most: int,
        focus: Mapping[str, str] | None = None,
        gated: Sequence[Source] = (),
    ) -> "Excerpt":
        """Choose up to `most` segments of each slicing. The runs must be of one day, and have the same slicings."""
        spec, largest, sizes = Spec.from_json(runs[0]["spec"]), {}, {}
        for slicing in spec.slicing_names[1:]:
            where = {"segment_by": slicing, "metric": "coverage", "model": runs[0]["model"]}
            rows, sizes[slicing] = source.top("metrics", where, "-rows", max(most, MOST_IN_GAPS))
            largest[slicing] = list(rows["segment"])
        return cls(source, runs, spec, segment_named(spec, focus or {}), largest, most, sizes, gated or [source])

    @property
    def segments(self) -> dict[str, Sequence[str]]:
        """The overall segment, and those of each slicing that are to be shown."""
        return {OVERALL: [OVERALL]} | {slicing: names[: self.most] for slicing, names in self.largest.items()}

    @cached_property
    def task(self) -> Task:
        """The runs' task, with the headlines that suit the day. The user's own metrics and those of groups lead."""
        run, spec = self.runs[0], self.spec
        if not run["has_labels"]:
            return task_of(run)
        rates = self.source.of_segments("metrics", {OVERALL: [OVERALL]}, ["prevalence"])["value"]
        prevalence = rates.iloc[0] if len(rates) else None
        task = task_of(run, prevalence, has_own_decision=bool(spec.prediction or spec.threshold))
        of_groups = ["grouped_auc", *(each.name for each in (at_k(spec.top_k) if spec.top_k else ())), "mrr"]
        of_values = [f"value_{outcome}" for outcome in OUTCOMES] * bool(spec.value and not spec.define)
        own = (*spec.define, *of_groups * bool(spec.group))
        return replace(
            task,
            headlines=(*own, *task.headlines, *of_values),
            segment_headlines=(*own[:2], *task.segment_headlines),
            tiles=(*own[:2], *task.tiles),
        )

    @property
    def asked(self) -> tuple[str, ...]:
        """The metrics that were asked for, if the day can have them."""
        return self.spec.metrics if self.runs[0]["has_labels"] else ()

    @property
    def models(self) -> list[str]:
        """The models' names."""
        return [run["model"] for run in self.runs]

    @cached_property
    def specs(self) -> dict[str, Spec]:
        """Each model's own options. A stored day's models may be of several jobs, and `spec` is that of the first."""
        return {run["model"]: Spec.from_json(run["spec"]) for run in self.runs}

    @property
    def may_have_comparisons(self) -> bool:
        """Whether any of the models was evaluated together with another."""
        return any(spec.models[1:] for spec in self.specs.values())

    def in_focus(self, table: str) -> pd.DataFrame:
        """One table's rows of the segment in focus."""
        rows = self.source.of_segments(table, self.focus)
        if rows.empty and table == "metrics":
            ((slicing, (segment,)),) = self.focus.items()
            raise InputError(f"There is no segment {segment!r} by {slicing}.")
        return rows


def segment_named(spec: Spec, values: Mapping[str, Any]) -> Segments:
    """Return the slicing and the name of the one segment that has these values in its columns."""
    slicing = spec.slicing_of(values)
    texts = [NULL_SEGMENT if values[name] is None else name_of(values[name]) for name in spec.slicings[slicing]]
    return {spec.slicing_names[slicing]: [",".join(texts) if texts else OVERALL]}
