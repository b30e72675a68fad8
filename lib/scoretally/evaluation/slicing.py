"""A scan's tally to the cells of every slicing, in amounts that a task can hold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from scoretally.evaluation import udfs
from scoretally.evaluation.reports import for_udf
from scoretally.evaluation.scan import Scan
from scoretally.evaluation.workspace import Workspace
from scoretally.metrics.cells import POOLED, Kind
from scoretally.spec import Spec
from scoretally.tally import plan
from scoretally.tally.cells import SUMS, merge, segment_key, union
from scoretally.tally.coarsen import coarsened
from scoretally.tally.grid import WHOLE
from scoretally.tally.ranges import by_range, choose_cuts
from scoretally.tally.slices import by_slicing, slices_of, unmerged, with_pooled

#: Among many small segments, one with more distinct scores than this is large enough for bins.
_MOST_SMALL = 10_000


@dataclass(frozen=True)
class Sliced:
    """The `cells` to report on, about how many they are, and a way to the cells to store."""

    cells: DataFrame
    count: int
    stored: Callable[[], DataFrame]


def sliced(scan: Scan, spec: Spec, workspace: Workspace) -> Iterator[Sliced]:
    """Ways to slice a tally, the quickest first. The last loses nothing."""
    models, size = scan.rows.models, scan.audit.cells
    count = size * max(1, len(spec.slicings) - len(scan.plan.grains))
    if scan.plan.sparse and spec.tolerance != 0:
        rebinned = _rebinned(scan, spec, workspace)
        yield Sliced(rebinned, count, lambda: rebinned)

    def stored() -> DataFrame:
        return by_slicing(coarsened(scan.tally, size, workspace.keep), spec, scan.plan)

    is_split = (scan.splits.steps or scan.splits.exact) and any("Ranking" in model.reads for model in models)
    if is_split and scan.audit.most_cells_a_day > plan.CELLS_A_TASK:
        cells = workspace.keep(_settled(scan, spec))
        yield Sliced(cells, cells.count(), stored)
    elif is_split:
        yield Sliced(by_slicing(with_pooled(scan.tally, models[0]), spec, scan.plan), count, stored)
    else:
        combine = (lambda sums: workspace.keep(merge(sums))) if spec.out else merge  # once, if it is to be stored too
        cells = by_slicing(with_pooled(scan.tally, models[0]), spec, scan.plan, combine)
        yield Sliced(cells, count, lambda: cells.where(F.col("scored") != POOLED))


def _rebinned(scan: Scan, spec: Spec, workspace: Workspace) -> DataFrame:
    """From the exact tally of many small segments. The large ones among them go back to whole bins."""
    cells_of = partial(by_slicing, scan.tally, spec, scan.plan, unmerged)
    # Each slicing that is read costs a pass over the tally, and one day's overall segment is known to be large.
    overall = {0} if len(spec.days) < 2 else set()
    small = cells_of(set(range(len(spec.slicings))) - overall)
    large, key = [cells_of(overall)] if overall else [], segment_key(small)
    found = workspace.keep(small.groupBy(key).count().where(F.col("count") > _MOST_SMALL))
    if slicings := {row[0] for row in found.select("slicing").distinct().collect()}:
        is_large, listed = F.struct(*key) == F.col("large"), F.broadcast(found.select(F.struct(*key).alias("large")))
        small, large = small.join(listed, is_large, "anti"), [*large, cells_of(slicings).join(listed, is_large, "semi")]
    if not large:
        return small
    return union([small, workspace.keep(merge(union(large).withColumns({"step": F.lit(WHOLE), "part": F.lit(0.0)})))])


def _settled(scan: Scan, spec: Spec) -> DataFrame:
    """Cells by slicing, where a curve may be too long for one task. Its `credit` and `slack` are found by range."""
    is_score, tasks = F.col("kind") == int(Kind.SCORE), plan.tasks_for(scan.audit.cells)
    ranges = min(4 * tasks, 2 ** udfs.WORDS["what"]["range"] - 1)  # a hash deals few out unevenly
    scores, slicings = scan.tally.where(is_score).drop("step"), partial(by_slicing, spec=spec, plan=scan.plan)
    cuts = choose_cuts(scores, scan.audit.cells, ranges)
    spread = by_range(with_pooled(scores, scan.rows.models[0], unmerged), cuts, partial(slicings, combine=unmerged))

    others = slicings(scan.tally.where(~is_score))
    sums = [*(name for name in others.columns if name in SUMS), "credit", "slack"]
    shape = others.drop("step", "part").withColumns(dict.fromkeys(("credit", "slack"), F.lit(0.0)))
    schema = T.StructType([T.StructField(field.name, field.dataType) for field in shape.schema])
    slices = [(each.grain, each.dropped) for each in slices_of(spec, scan.plan)]
    pieces, short = max(4, 2048 // ranges), plan.CELLS_A_TASK // 4
    udf = partial(udfs.settle_ranges, key=segment_key(others), slices=slices, sums=sums, pieces=pieces, short=short)
    return union([for_udf(spread.drop("part"), tasks, ["range"]).mapInPandas(udf, schema), others])
