"""An excerpt's rows, sorted into one view for each segment."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from urllib.parse import quote

import pandas as pd

from scoretally.excerpt import Excerpt, Segments
from scoretally.report.styles import COLOURS
from scoretally.report.summary import records, segment_order
from scoretally.report.text import Row
from scoretally.report.thresholds import at_leading_threshold
from scoretally.spec import Spec

#: Takes a table's rows, and returns those to show.
RowFilter = Callable[[pd.DataFrame], pd.DataFrame]


@dataclass
class View:
    """One segment's rows of each table.

    Two entries of `tables` are not stored tables: `leading` has the metrics at their leading threshold, and `history`
    has a few of them on every day. `confusion` and `class_metrics` are only at the leading threshold.
    """

    by: str
    name: str
    #: The segment's value in each column of its slicing.
    keys: dict[str, str | None] = field(default_factory=dict)
    tables: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))

    @property
    def rows(self) -> int:
        """How many of the input's rows were used."""
        return int(self.tables["metrics"][0]["rows"])

    @cached_property
    def order(self) -> tuple[tuple[int, float, bool, str], ...]:
        """A sort key by the segment's values."""
        return segment_order(self.keys)

    @property
    def is_numeric(self) -> bool:
        """Whether the segment's first value is a number or a band."""
        return bool(self.order) and self.order[0][0] == 0

    @property
    def address(self) -> str:
        """The end of the page's address that leads to this segment. A column with no `=` after it is null."""
        pairs = ((name,) if value is None else (name, value) for name, value in self.keys.items())
        return "#segment/" + "&".join("=".join(quote(part, safe="") for part in pair) for pair in pairs)

    def of(self, table: str, model: str) -> list[Row]:
        """Return one model's rows of a table."""
        return [row for row in self.tables[table] if row["model"] == model]

    def find(self, metric: str, model: str) -> Row | None:
        """Return one metric's row at the model's leading threshold, if the model has that metric."""
        return self._leading.get((metric, model))

    def across(self, metric: str, models: Iterable[str]) -> list[Row]:
        """Return that row for each of some models that has the metric."""
        return [row for model in models if (row := self.find(metric, model))]

    @cached_property
    def _leading(self) -> dict[tuple[str, str], Row]:
        return {(row["metric"], row["model"]): row for row in self.tables["leading"]}


@dataclass(frozen=True)
class Subject:
    """What all of a report's charts share: the task, and each model's colour."""

    spec: Spec
    task: str
    classes: Sequence[str]
    colours: dict[str, str]
    #: What a line stands for. Where it is a segment, the keys of `colours` are the segments' names.
    line_is: str = "Model"
    #: Whether a chart with a single line still has a legend.
    always_names_lines: bool = False
    #: The metrics that may sum up the run, in order of preference.
    tiles: Sequence[str] = ()
    #: The day that drift and estimates are against, as text.
    reference_day: str = ""
    #: The options of each model, since a stored day's may be of several jobs.
    specs: Mapping[str, Spec] = field(default_factory=dict)

    @classmethod
    def of(cls, excerpt: Excerpt) -> "Subject":
        """Describe an excerpt. A model's colour goes by its place in its own job, so it keeps it from day to day."""
        run = excerpt.runs[0]
        places = [spec.models.index(model) for model, spec in excerpt.specs.items()]
        places = places if len(set(places)) == len(places) else list(range(len(places)))
        colours = {model: COLOURS[place % len(COLOURS)] for model, place in zip(excerpt.models, places, strict=True)}
        tiles, reference = [*excerpt.task.tiles, *excerpt.asked], str(run["reference_date"] or "")
        return cls(
            excerpt.spec,
            run["task"],
            list(run["classes"]),
            colours,
            tiles=tiles,
            reference_day=reference,
            specs=excerpt.specs,
        )

    @property
    def models(self) -> list[str]:
        """The models' names."""
        return list(self.colours)

    def only(self, models: Iterable[str]) -> "Subject":
        """Return the same with some of the models, which keep their colours."""
        return replace(self, colours={model: self.colours[model] for model in models})

    def headlines(self, view: View) -> list[str]:
        """Return up to four metrics that sum up the run."""
        return [name for name in dict.fromkeys(self.tiles) if view.across(name, self.models)][:4] or ["coverage"]


def views_of(
    excerpt: Excerpt,
    segments: Segments,
    tables: Iterable[str],
    kept: RowFilter = lambda rows: rows,
    metrics: Sequence[str] = (),
) -> list[View]:
    """Read some segments' rows of `metrics`, all or those named, and of some further tables.

    The views are in the order of the slicings. Within one, numbers and bands come in their order, and then text from
    the largest segment down.
    """
    views: dict[tuple[object, ...], View] = {}
    places = {model: place for place, model in enumerate(excerpt.models)}
    for table in dict.fromkeys(["metrics", *tables]):
        frame = kept(excerpt.source.of_segments(table, segments, metrics if table == "metrics" else ()))
        frame = at_leading_threshold(frame) if table in ("confusion", "class_metrics") else frame
        frame = frame.sort_values("model", key=lambda models: models.map(places), kind="stable")
        leads = frame.index.isin(at_leading_threshold(frame).index if table == "metrics" else [])
        for row, is_leading in zip(records(frame), leads.tolist(), strict=True):
            key = (row["segment_by"], *row["segment_keys"])
            if not (view := views.get(key)):
                view = views[key] = View(row["segment_by"], row["segment"], dict(row["segment_keys"]))
            view.tables[table].append(row)
            if is_leading:
                view.tables["leading"].append(row)
    slicings = {by: place for place, by in enumerate(segments)}

    def place(view: View) -> tuple[object, ...]:
        return slicings[view.by], not view.is_numeric, 0 if view.is_numeric else -view.rows, view.order

    return sorted(views.values(), key=place)
