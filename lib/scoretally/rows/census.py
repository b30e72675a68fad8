"""The spellings in the class columns.

Spellings are matched to classes once each, in Python. The scan then only compares a cell with constants.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from pyspark.sql import DataFrame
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
    small: bool
    complete: bool
    overflowing: bool

    @property
    def has_rarities(self) -> bool:
        """Whether some spelling was met only once."""
        return any(1 in seen.values() for seen in self.spellings.values())


def take_census(source: DataFrame, fields: Sequence[Field], *, whole: bool) -> Census:
    """Count the spellings in the whole input, or in just enough rows to tell whether it is small."""
    distinct = list({field.name: field for field in fields}.values())
    values = source.select(F.lit(0).alias("row"), *(field.comparable.alias(field.as_typed) for field in distinct))
    counted = (values if whole else values.limit(SMALL_INPUT + 1)).groupBy(*values.columns).count()
    arrays = {field.as_typed for field in distinct if field.is_array}
    texts = F.array([(F.col(n) if n in arrays else F.array(n)).cast("array<string>") for n in values.columns])
    stacked = counted.select(F.posexplode(texts), "count").select("pos", F.explode("col").alias("text"), "count")
    most = 1 + len(distinct) * _MOST_SPELLINGS
    found = stacked.groupBy("pos", "text").agg(F.sum("count")).orderBy("pos").limit(most + 1).collect()

    columns: list[dict[str | None, int]] = [{} for _ in values.columns]
    for position, text, rows in found:
        columns[position][text] = rows
    small = sum(columns[0].values()) <= SMALL_INPUT
    spellings = {field.name: seen for field, seen in zip(distinct, columns[1:], strict=True)}
    overflowing = any(len(seen) > _MOST_SPELLINGS for seen in columns)
    return Census(spellings, small, complete=whole or small, overflowing=overflowing)
