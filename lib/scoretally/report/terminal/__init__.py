"""The summary for a terminal: the verdict first, and then the tables behind it."""

import io
from collections.abc import Iterator, Sequence

from rich.console import Console, Group, RenderableType

from scoretally.excerpt import Excerpt
from scoretally.report.caveats import about_intervals, about_withholding
from scoretally.report.console import plain
from scoretally.report.terminal.classes import classes
from scoretally.report.terminal.days import history
from scoretally.report.terminal.metrics import gaps, headlines, segments
from scoretally.report.terminal.verdict import about_the_run, verdict
from scoretally.report.text import scores_and_classes
from scoretally.report.views import Subject, views_of

__all__ = ["MOST_SEGMENTS", "as_text", "history", "render"]

MOST_SEGMENTS = 10


def render(excerpt: Excerpt, slicings: Sequence[str] | None = None) -> RenderableType:
    """Sum up the segment in focus, and then each slicing, or only those named."""
    subject, slicings = Subject.of(excerpt), list(excerpt.sizes) if slicings is None else slicings
    excerpt.in_focus("metrics")
    tables = [
        "class_metrics",
        *["confusion"] * (subject.task != "multilabel"),
        *["comparisons"] * excerpt.may_have_comparisons,
    ]
    (view,) = views_of(excerpt, excerpt.focus, tables)
    sections = [
        list(verdict(excerpt, subject, view)),
        list(about_the_run(excerpt, view)),
        list(headlines(excerpt, view)),
        *classes(subject, view),
        *(list(segments(excerpt, slicing)) for slicing in slicings),
        [*gaps(excerpt, slicings), *_footnotes(excerpt)],
    ]
    return Group(*(part for section in sections if section for part in (*section, "")))


def as_text(excerpt: Excerpt) -> str:
    """Return the summary without colour."""
    text = io.StringIO()
    Console(file=text, width=120, force_jupyter=False, color_system=None).print(render(excerpt))
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines()).strip()


def _footnotes(excerpt: Excerpt) -> Iterator[RenderableType]:
    if excerpt.sizes and (withheld := about_withholding(excerpt)):
        yield plain(withheld, "dim")
    yield plain(about_intervals(excerpt), "dim")
    if lines := scores_and_classes(excerpt.runs):
        yield plain(" ".join(lines), "dim")
