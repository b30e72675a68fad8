"""The spellings in the class columns, and the codes that stand for them in the scan.

Spellings are matched to classes once each, in Python. The scan then only compares a cell with a few constants.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from scoretally.errors import InputError, listing
from scoretally.rows.classes import MISSING, UNKNOWN, Spellings
from scoretally.rows.columns import Field

#: An input of up to this many rows is read whole by the first census, and evaluated exactly.
SMALL_INPUT = 100_000
MAX_SPELLINGS = 1_000


@dataclass(frozen=True)
class Census:
    """The spellings of each class column, in all rows if `complete` and else in the first ones."""

    spellings: Mapping[str, Spellings]
    small: bool
    complete: bool


def take_census(source: DataFrame, fields: Sequence[Field], *, whole: bool) -> Census:
    """Count the spellings in the whole input, or in just enough rows to tell whether it is small."""
    by_name = {field.name: field for field in fields}
    values = source.select([_comparable(field)[0].alias(f"c{index}") for index, field in enumerate(by_name.values())])
    counted = (values if whole else values.limit(SMALL_INPUT + 1)).groupBy(*values.columns).count()
    texts = F.array(*(F.col(name).cast("string") for name in values.columns))
    stacked = counted.select(F.posexplode(texts), "count").groupBy("pos", "col").agg(F.sum("count"))
    found = stacked.limit(len(by_name) * MAX_SPELLINGS + 1).collect()

    spellings = {
        name: {text: rows for position, text, rows in found if position == index} for index, name in enumerate(by_name)
    }
    for name, seen in spellings.items():
        if len(seen) > MAX_SPELLINGS:
            raise InputError(
                f"{name!r} has over {MAX_SPELLINGS:,} different values, such as {listing(list(seen)[:3])}, "
                "so it is not a column of classes. A column of scores goes with --score."
            )
    small = sum(spellings[fields[0].name].values()) <= SMALL_INPUT
    return Census(spellings, small, complete=whole or small)


def class_code(field: Field, codes: Mapping[str, int]) -> Column:
    """The code of each cell's class: `MISSING` for an empty cell and `UNKNOWN` for a spelling not in `codes`."""
    value, parse = _comparable(field)
    constants = {}
    for spelling, code in codes.items():
        with suppress(ValueError, KeyError):  # a spelling that a column of this type cannot hold
            constants[parse(spelling)] = code
    # Arithmetic, not CASE: the processor cannot predict a branch on a label.
    matches = ((value == F.lit(constant)).cast("int") * (code - UNKNOWN) for constant, code in constants.items())
    return F.when(value.isNull(), MISSING).otherwise(sum(matches, start=F.lit(UNKNOWN)))


def _comparable(field: Field) -> tuple[Column, Callable[[str], Any]]:
    """A class column in a type whose values survive a trip through text, and the way back from text."""
    field.require(T.NumericType, T.BooleanType, T.StringType, T.NullType, wanted="numbers, booleans or text")
    if isinstance(field.kind, T.BooleanType):
        return field.value, {"true": True, "false": False, "1": True, "0": False}.__getitem__
    if isinstance(field.kind, T.IntegralType):
        return field.value.cast("long"), int
    if isinstance(field.kind, T.NumericType):
        return F.nanvl(field.number(), F.lit(None)), float
    return field.value.cast("string"), str
