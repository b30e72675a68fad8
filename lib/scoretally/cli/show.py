"""`scoretally show`."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import pyarrow.dataset as ds
from pydantic import BeforeValidator
from rich.console import RenderableType

from scoretally.cli.access import Access
from scoretally.cli.config import job_options
from scoretally.cli.output import Output, to_terminal
from scoretally.errors import InputError, suggestion
from scoretally.excerpt import Excerpt
from scoretally.report.headlines import leading
from scoretally.report.terminal import MOST_SEGMENTS, history, render
from scoretally.spec.options import Columns, Name, several
from scoretally.spec.stored import Selection
from scoretally.store.folders import folder_at
from scoretally.store.reading import Store
from scoretally.store.source import StoredSource, history_of, runs_of_day
from scoretally.tables import OVERALL

_RECENT_DAYS = 7
_MOST_LINES = 8


class Show(Selection, Output, Access):
    """Which day to sum up, or which metric to follow over the days."""

    by: Annotated[tuple[Columns, ...], BeforeValidator(several)] = ()
    history: Name | None = None


def run_show(flags: Mapping[str, Any]) -> None:
    """Print one stored day, or one metric's history."""
    show = Show.parse(job_options(flags))
    if (show.from_ or show.to) and not show.history:
        raise InputError("--from and --to go with --history METRIC. For one day, give --date.")
    show.reach(show.store)
    store = Store(folder_at(show.store))
    days = [show.date] if show.date else show.among(store.stored_days())
    groups = runs_of_day(store, days, show.model, past_incomplete=bool(show.history))
    excerpts = [Excerpt.of(StoredSource(store, runs), runs, MOST_SEGMENTS, show.segment) for runs in groups]
    if show.format == "table":
        to_terminal([part for excerpt in excerpts for part in _parts(store, excerpt, show)])
    else:
        show.write(row for excerpt in excerpts for row in _rows(store, excerpt, show))


def _parts(store: Store, excerpt: Excerpt, show: Show) -> Iterator[RenderableType]:
    slicings, segments = _slicings(excerpt, show), excerpt.focus
    if not show.history:
        yield render(excerpt, [name for name in slicings if name != OVERALL] if show.by else None)
    elif show.by and not show.segment:
        segments = {name: list(excerpt.segments[name])[: _MOST_LINES // len(excerpt.models) or 1] for name in slicings}
    days = _days(store, excerpt, show)
    rows = days.of_segments("metrics", segments, [_followed(excerpt, show)])
    if show.history or rows["date"].nunique() > 1:
        yield history(rows)


def _rows(store: Store, excerpt: Excerpt, show: Show) -> Iterator[Mapping[str, Any]]:
    runs, chosen = excerpt.runs, ds.scalar(True)
    if show.history:
        runs, chosen = _days(store, excerpt, show).runs, ds.field("metric") == _followed(excerpt, show)
    if show.segment:
        ((slicing, (segment,)),) = excerpt.focus.items()
        chosen &= (ds.field("segment_by") == slicing) & (ds.field("segment") == segment)
    elif show.by:
        chosen &= ds.field("segment_by").isin(_slicings(excerpt, show))
    for batch in store.read("metrics", runs, where=chosen).to_batches():
        yield from (row | {"segment_keys": dict(row["segment_keys"])} for row in batch.to_pylist())


def _slicings(excerpt: Excerpt, show: Show) -> Sequence[str]:
    return [excerpt.spec.slicing_names[excerpt.spec.slicing_of(columns)] for columns in show.by]


def _followed(excerpt: Excerpt, show: Show) -> str:
    if not show.history:
        return leading(excerpt)
    known = list(excerpt.in_focus("metrics")["metric"].unique())
    if show.history not in known:
        raise InputError(f"The store has no metric {show.history!r}. {suggestion(show.history, known)}")
    return show.history


def _days(store: Store, excerpt: Excerpt, show: Show) -> StoredSource:
    days = [day for day in store.days() if (show.from_ or day) <= day <= (show.date or show.to or day)]
    source, notices = history_of(store, excerpt.models, days if show.history else days[-_RECENT_DAYS:])
    sys.stderr.writelines(f"{notice}\n" for notice in notices)
    return source
