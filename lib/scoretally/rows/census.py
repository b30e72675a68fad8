"""The spellings in the class columns, and the number of segments.

Spellings are matched to classes once each, in Python. The scan then only compares a cell with constants.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.rows.classes import Spellings
from scoretally.rows.columns import Field

#: An input of up to this many rows is read whole by the first census, and evaluated exactly.
SMALL_INPUT = 100_000
MAX_CLASSES = 10_000
_MOST_SPELLINGS = 2 * MAX_CLASSES


@dataclass(frozen=True)
class Census:
    """The spellings of each class column, in all rows if `complete` and else in the first ones.

    `overflowing` says that it stopped listing them, because there are too many to be classes.
    """

    spellings: Mapping[str, Spellings]
    #: About how many segments each grouping has. Only plans and limits rest on it, never a result.
    segments: Sequence[int]
    small: bool
    complete: bool
    overflowing: bool

    @property
    def has_rarities(self) -> bool:
        """Whether some spelling was met only once."""
        return any(1 in seen.values() for seen in self.spellings.values())


def take_census(
    source: DataFrame, fields: Sequence[Field], groupings: Sequence[Sequence[Field]], *, whole: bool
) -> Census:
    """Count the spellings in the whole input, or in just enough rows to tell whether it is small.

    The same job estimates how many segments each of the `groupings` has.
    """
    distinct = list({field.name: field for field in fields}.values())
    values = source.select(
        F.lit(0).alias("row"),
        *(field.comparable.alias(field.as_typed) for field in distinct),
        *(_mark(grouping).alias(f"grouping_{index}") for index, grouping in enumerate(groupings)),
    )
    arrays = {field.as_typed for field in distinct if field.is_array}
    texts = F.array([(F.col(n) if n in arrays else F.array(n)).cast("array<string>") for n in values.columns])
    counted = (values if whole else values.limit(SMALL_INPUT + 1)).groupBy(*values.columns).count()
    stacked = counted.select(F.posexplode(texts), "count").select("pos", F.explode("col").alias("text"), "count")
    listed, rows = stacked.groupBy("pos", "text").agg(F.sum("count").alias("rows")), F.col("rows")
    # Of the segments, it is enough to know how many were met once, twice, and more often.
    is_segment = F.col("pos") > len(distinct)
    text = F.when(is_segment, F.least(rows, F.lit(3)).cast("string")).otherwise(F.col("text"))
    brief = listed.groupBy("pos", text).agg(F.sum(F.when(is_segment, 1).otherwise(rows)))
    found = brief.orderBy("pos").limit(2 + len(distinct) * _MOST_SPELLINGS + 3 * len(groupings)).collect()

    columns: list[dict[str | None, int]] = [{} for _ in values.columns]
    for position, spelling, count in found:
        columns[position][spelling] = count
    small = sum(columns[0].values()) <= SMALL_INPUT
    spellings = {field.name: seen for field, seen in zip(distinct, columns[1:], strict=False)}
    return Census(
        spellings,
        [_segments(met, complete=whole or small) for met in columns[1 + len(distinct) :]],
        small,
        complete=whole or small,
        overflowing=any(len(seen) > _MOST_SPELLINGS for seen in columns),
    )


def _mark(grouping: Sequence[Field]) -> Column:
    return F.xxhash64(F.lit(0), *(part for field in grouping for part in (field.value, field.value.isNull())))


def _segments(met: Spellings, *, complete: bool) -> int:
    """Chao's estimate: the more segments were met just once, the more have not been met at all."""
    once, twice = met.get("1", 0), met.get("2", 0)
    return sum(met.values()) + (0 if complete else once * (once - 1) // (2 * (twice + 1)))
