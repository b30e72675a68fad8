"""How to tally an input quickly, going by a look at its first rows. No exact number depends on it."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from scoretally.errors import InputError
from scoretally.metrics.cells import Model
from scoretally.spec import Spec

MAX_SEGMENTS = 2_000_000
MAX_CELLS = 2_000_000_000
MANY_SEGMENTS = 2_000
#: About how many bins ordinary scores fill, and how many cells the processor's cache holds.
BINS, _CACHED_CELLS = 600, 300_000
#: About how many cells one task holds at a time.
CELLS_A_TASK = 400_000
MOST_TABLE_BITS = 20
_FEW_SCORES, _TIED_SHARE = 10, 0.2

#: Some segment columns, which rows are counted by together.
Grain = tuple[str, ...]


@dataclass(frozen=True)
class Plan:
    """Each row is counted once in each of the `grains`, and every slicing is a sum of one grain's cells."""

    grains: tuple[Grain, ...]
    #: Whether the table of cells will outgrow the cache.
    crowded: bool = False
    #: The first hash table has room for 2 ** this many cells.
    table_bits: int = 16
    #: Whether segments are so small that few rows share a bin. Counting distinct scores then costs no more.
    sparse: bool = False
    #: Where cells are nearly as many as rows: how many tasks the rows are spread over first, so that none spills.
    tasks: int | None = None
    #: For some models, a score that so many rows share that it would blur its bin.
    ties: Mapping[int, float] = field(default_factory=dict)
    #: The common values of some segment columns, by their hashes, from the commonest down.
    common: Mapping[str, Mapping[int, str]] = field(default_factory=dict)


def candidates(spec: Spec) -> list[Grain]:
    """The grains worth knowing the size of: all segment columns together, then each slicing that is in no other."""
    widest = [names for names in spec.slicings if not any(set(names) < set(other) for other in spec.slicings)]
    return list({frozenset(names): names for names in (spec.segment_columns, *widest)}.values())


def plan_of(spec: Spec, models: tuple[Model, ...], segments: Mapping[Grain, int], rows: float = math.inf) -> Plan:
    """One grain serves all, unless the slicings' product dwarfs their sum."""
    together, *apart = candidates(spec)
    each = cells_a_segment(models)
    grains = [together]
    if apart and each * segments[together] > 8 * max(_CACHED_CELLS, each * sum(segments[names] for names in apart)):
        grains = apart
    cells = each * sum(segments[names] for names in grains)
    emitted = rows * len(models) * len(grains)
    sparse = cells > max(emitted, each * MANY_SEGMENTS) and models[0].task == "binary" and each > BINS
    spread = emitted if sparse or (is_exact(spec, models) and rows < math.inf) else 0
    tasks = tasks_for(spread) if spread > CELLS_A_TASK else None
    crowded = cells > _CACHED_CELLS or bool(tasks)
    # Days seldom crowd the cache, since they mostly come one after another, but each needs room.
    table_bits = 16 if crowded else min(max(18, (2 * cells * len(spec.days or [0])).bit_length()), MOST_TABLE_BITS)
    return Plan(tuple(grains), crowded, table_bits, sparse, tasks)


def is_exact(spec: Spec, models: tuple[Model, ...]) -> bool:
    """Whether every distinct score is asked to have a cell."""
    return spec.tolerance == 0 and any("Ranking" in model.reads for model in models)


def tasks_for(cell_count: float) -> int:
    """How many tasks share so many cells."""
    return max(1, math.ceil(cell_count / CELLS_A_TASK))


def ties_of(models: tuple[Model, ...], scores: Mapping[str, Counter[float]]) -> dict[int, float]:
    """The commonest of each binary model's sampled scores, if it stands out among many."""
    ties = {}
    for index, model in enumerate(models):
        if model.task == "binary" and len(seen := scores.get(model.name, Counter())) > _FEW_SCORES:
            ((score, times),) = seen.most_common(1)
            has_own_bin = score == 0 or (score >= 1 and model.score_type == "probability")
            if times >= _TIED_SHARE * seen.total() and math.isfinite(score) and not has_own_bin:
                ties[index] = score
    return ties


def cells_a_segment(models: tuple[Model, ...]) -> int:
    """About how many cells a large segment has."""
    curves = 1 if models[0].task == "binary" else len(models[0].classes)
    ranked = sum(
        BINS * curves * (curves if model.compares_pairs else 2) for model in models if "Ranking" in model.reads
    )
    return ranked + len(models) * min(len(models[0].classes) ** 2 or BINS // 4, BINS)


def require_within_limits(spec: Spec, models: tuple[Model, ...], segments: Mapping[Grain, int], rows: float) -> None:
    """Refuse a run that would shuffle for hours, such as one that is sliced by a customer's id."""
    grains = candidates(spec)[1:] or candidates(spec)
    total, widest = sum(segments[names] for names in grains), ",".join(max(grains, key=segments.__getitem__))
    advice = "Slice by a coarser column, use --bucket for a numeric one, or take fewer rows with --where."
    if total > MAX_SEGMENTS:
        raise InputError(
            f"--by {widest} makes about {_rounded(total):,} segments, and the limit is {MAX_SEGMENTS:,}. {advice}"
        )
    a_row = len(models) * len(grains) * (1 if models[0].task == "binary" else 1 + len(models[0].classes))
    if (cells := min(total * cells_a_segment(models), rows * a_row)) > MAX_CELLS:
        raise InputError(
            f"These segments, classes and models make about {_rounded(cells):,} cells, and the limit is {MAX_CELLS:,}. "
            f"Ask for fewer with --metrics, or for fewer segments. {advice}"
        )


def _rounded(number: float) -> int:
    return round(int(number), 1 - int(math.log10(number)))
