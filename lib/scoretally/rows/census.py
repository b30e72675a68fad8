"""The spellings in the class columns, the number of segments, and a sample of the scores.

Spellings are matched to classes once each, in Python. The scan then only compares a cell with constants.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from scoretally.rows.classes import Spellings
from scoretally.rows.columns import Field, with_columns

#: An input of up to this many rows is read whole by the first census, and evaluated exactly.
SMALL_INPUT = 100_000
MAX_CLASSES = 10_000
_MOST_COMMON = 1_000
_SAMPLED = 0.005
_FEWEST_SORTED = 30
_MOST_SPELLINGS = 2 * MAX_CLASSES


@dataclass(frozen=True)
class Census:
    """The spellings of each class column, in all rows if `complete` and else in the first ones.

    `overflowing` says that it stopped listing them, because there are too many to be classes.
    """

    spellings: Mapping[str, Spellings]
    #: About how many segments each grouping has. Only plans and limits rest on it, never a result.
    segments: Sequence[int]
    #: Whether new segments keep coming as old ones end, so that there may be any number of them.
    is_sorted: bool
    #: The common values of each segment column of text or integers, by their hashes, from the commonest down.
    common: Mapping[str, Mapping[int, str]]
    #: A sample of each model's scores, if it gives one number a row.
    scores: Mapping[str, Counter[float]]
    small: bool
    complete: bool
    overflowing: bool

    @property
    def has_rarities(self) -> bool:
        """Whether some spelling was met only once."""
        return any(1 in seen.values() for seen in self.spellings.values())


def take_census(
    source: DataFrame,
    fields: Sequence[Field],
    groupings: Sequence[Sequence[Field]] = (),
    scores: Mapping[str, Field] = {},
    *,
    whole: bool,
) -> Census:
    """Count the spellings in the whole input, or in just enough rows to tell whether it is small.

    The same job estimates how many segments each of the `groupings` has, and samples the `scores`.
    """
    distinct = list({field.name: field for field in fields}.values())
    texts = list({f.name: f for grouping in groupings for f in grouping if _codable(f)}.values())
    # Each row gives some texts for each of these places, which are then counted all in one query.
    places = [
        F.lit(0),
        *(field.comparable for field in distinct),
        *(F.when(F.rand(0) < _SAMPLED, field.number()) for field in scores.values()),
        *map(_mark, [*groupings, *groupings]),  # again for the later half of the rows
        *(F.concat(F.hash(field.value).cast("string"), F.lit(":"), field.value.cast("string")) for field in texts),
    ]
    first_score, first_grouping, first_late, first_text = accumulate(
        [1 + len(distinct), len(scores), *[len(groupings)] * 2]
    )
    values = source.select([value.alias(f"place_{at}") for at, value in enumerate(places)])
    if not whole:
        is_late = F.monotonically_increasing_id() >= SMALL_INPUT // 2
        late = {name: F.when(is_late, F.col(name)) for name in values.columns[first_late:first_text]}
        values = with_columns(values.limit(SMALL_INPUT + 1), late)
    counted = values.groupBy(*values.columns).count()
    lists = [F.col(name) if kind.startswith("array") else F.array(name) for name, kind in values.dtypes]
    stacked = counted.select(F.posexplode(F.array([each.cast("array<string>") for each in lists])), "count")
    listed = (
        stacked.select("pos", F.explode("col").alias("text"), "count")
        .groupBy("pos", "text")
        .agg(F.sum("count").alias("rows"))
    )

    place, rows = F.col("pos"), F.col("rows")
    # Of the segments, it is enough to know how many were met once, twice, and more often.
    is_grouping = place.between(first_grouping, first_text - 1)
    text = F.when(is_grouping, F.least(rows, F.lit(3)).cast("string")).otherwise(F.col("text"))
    brief = listed.where((place < first_text) | (rows > SMALL_INPUT // _MOST_COMMON)).groupBy("pos", text)
    most = 2 + (len(distinct) + len(scores)) * _MOST_SPELLINGS + 6 * len(groupings) + len(texts) * _MOST_COMMON
    found: list[dict[str | None, int]] = [{} for _ in places]
    for at, spelling, count in (
        brief.agg(F.sum(F.when(is_grouping, 1).otherwise(rows))).orderBy("pos").limit(most).collect()
    ):
        found[at][spelling] = count

    small = sum(found[0].values()) <= SMALL_INPUT
    return Census(
        spellings={field.name: seen for field, seen in zip(distinct, found[1:], strict=False)},
        segments=[_segments(met, complete=whole or small) for met in found[first_grouping:first_late]],
        is_sorted=any(map(_is_sorted, found[first_grouping:first_late], found[first_late:first_text])),
        common={field.name: _by_hash(seen) for field, seen in zip(texts, found[first_text:], strict=True)},
        scores={
            model: Counter({float(text): rows for text, rows in seen.items() if text})
            for model, seen in zip(scores, found[first_score:], strict=False)
        },
        small=small,
        complete=whole or small,
        overflowing=any(len(seen) > _MOST_SPELLINGS for seen in found),
    )


def _codable(field: Field) -> bool:
    """Whether the values come back the same from text, and equal ones have one hash."""
    return field.kind == T.StringType() or isinstance(field.kind, T.IntegralType)


def _by_hash(seen: Spellings) -> dict[int, str]:
    commonest = sorted(filter(None, seen), key=lambda text: -seen[text])
    return {int(hash_): text for hash_, _, text in (each.partition(":") for each in commonest)}


def count_segments(source: DataFrame, groupings: Sequence[Sequence[Field]]) -> tuple[int, list[int]]:
    """The number of rows, and of each grouping's segments to within a few percent. It is a scan, but has no shuffle."""
    rows, *segments = source.agg(
        F.count("*"), *(F.approx_count_distinct(_mark(each), 0.03) for each in groupings)
    ).collect()[0]
    return rows, segments


def _mark(grouping: Sequence[Field]) -> Column:
    return F.xxhash64(F.lit(0), *(part for field in grouping for part in (field.value, field.value.isNull())))


def _segments(met: Spellings, *, complete: bool) -> int:
    """Chao's estimate: the more segments were met just once, the more have not been met at all."""
    once, twice = met.get("1", 0), met.get("2", 0)
    return sum(met.values()) + (0 if complete else once * (once - 1) // (2 * (twice + 1)))


def _is_sorted(met: Spellings, met_late: Spellings) -> bool:
    """Whether there are many segments of several rows, and the later half of the rows has only about half of them."""
    several = met.get("3", 0)
    return several >= _FEWEST_SORTED and sum(met_late.values()) < 0.6 * several
