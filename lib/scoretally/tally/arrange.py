"""Arranging the rows so that the hash aggregate is quick. No result depends on it."""

from dataclasses import replace

from scoretally.metrics.cells import Model
from scoretally.rows.canonical import Rows
from scoretally.rows.census import Census
from scoretally.tally.cells import segment_key

#: About how many bins ordinary scores fill, and how many cells the processor's cache holds.
_BINS, _CACHED_CELLS = 600, 300_000


def is_crowded(rows: Rows, census: Census) -> bool:
    """Whether the table of cells will outgrow the cache."""
    return not census.small and census.segments[0] * sum(map(_cells_a_segment, rows.models)) > _CACHED_CELLS


def clustered(rows: Rows) -> Rows:
    """Where a row has many cells, it pays to bring together the rows that share them."""
    model = rows.models[0]
    key = [*segment_key(rows.frame), *["actual"] * model.compares_pairs]
    return replace(rows, frame=rows.frame.sortWithinPartitions(*key)) if key and len(model.classes) > 2 else rows


def _cells_a_segment(model: Model) -> int:
    if "Ranking" not in model.reads:
        return 0
    curves = 1 if model.task == "binary" else len(model.classes)
    return _BINS * curves * (curves if model.compares_pairs else 2)
