"""From a census to the plan of a scan, or to a refusal if it would be too large."""

import logging
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pyspark.sql import DataFrame

from scoretally.metrics.cells import Model
from scoretally.rows.census import Census, count_segments
from scoretally.rows.columns import Field
from scoretally.rows.fields import Fields
from scoretally.spec import Spec
from scoretally.tally import plan

log = logging.getLogger("scoretally")


def groupings(spec: Spec, fields: Fields) -> list[list[Field]]:
    """The columns of each candidate grain, without bands: those are few, whatever values they are made from."""
    named = dict(zip(spec.segment_columns, fields.segments, strict=True))
    return [[named[name] for name in grain if name not in spec.bucket] for grain in plan.candidates(spec)]


def planned(source: DataFrame, spec: Spec, fields: Fields, census: Census, models: tuple[Model, ...]) -> plan.Plan:
    """Where there may be very many segments or cells, those are counted before anything is shuffled."""
    if census.small:
        return plan.Plan((spec.segment_columns,))
    grains = plan.candidates(spec)
    segments, rows = _with_bands(census.segments, spec), math.inf
    most = max(segments[grain] for grain in grains[1:] or grains)
    many = census.is_sorted or most > plan.MANY_SEGMENTS or most * plan.cells_a_segment(models) > plan.MAX_CELLS
    varied = any(len(seen) > seen.total() / 2 for seen in census.scores.values())
    if many or (varied and plan.is_exact(spec, models)):
        log.info("Counting the segments")
        rows, counts = count_segments(source, groupings(spec, fields))
        plan.require_within_limits(spec, models, segments := _with_bands(counts, spec), rows)
    # Under Comet, looking up the codes would make the scan twenty times as slow.
    on_comet = "Comet" in (source.sparkSession.conf.get("spark.plugins", None) or "")
    common = {} if on_comet else _common(spec, fields, census)
    return replace(plan.plan_of(spec, models, segments, rows), common=common, ties=plan.ties_of(models, census.scores))


def _with_bands(counts: Sequence[int], spec: Spec) -> dict[plan.Grain, int]:
    return {
        grain: max(1, count) * math.prod(len(spec.bucket.get(name, ())) + 1 for name in grain)
        for grain, count in zip(plan.candidates(spec), counts, strict=True)
    }


def _common(spec: Spec, fields: Fields, census: Census) -> dict[str, Mapping[int, str]]:
    named = zip(spec.segment_columns, fields.segments, strict=True)
    return {
        name: values for name, field in named if name not in spec.bucket and (values := census.common.get(field.name))
    }
