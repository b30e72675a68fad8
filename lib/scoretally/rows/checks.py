"""The checks that a row can fail, and the error for too many such rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.errors import InputError, count_of, listing
from scoretally.rows.columns import Field
from scoretally.spec import Spec, rows_allowed

PASSED = -1


@dataclass(frozen=True, eq=False)
class Check:
    """One reason to leave a row out. A row is counted under the first check that it fails."""

    group: Literal["blank", "unlabelled", "invalid"]
    reason: str
    field: Field
    failed: Column
    model: str | None = None
    hint: str = ""
    #: Whether the row might pass once the classes are known from the whole input.
    needs_census: bool = False


def first_failed(checks: Sequence[Check]) -> Column:
    """The position of the first check that a row fails, or `PASSED`."""
    position = F.when(checks[0].failed, 0)
    for index, check in enumerate(checks[1:], start=1):
        position = position.when(check.failed, index)
    return position.otherwise(PASSED)


def rows_in(group: str, left_out: Mapping[Check, int]) -> int:
    """How many rows failed a check of one group."""
    return sum(rows for check, rows in left_out.items() if check.group == group)


def enforce_limits(spec: Spec, frame: DataFrame, rows_used: int, left_out: Mapping[Check, int]) -> None:
    """Refuse an input that is empty, or that has more unlabelled or invalid rows than the spec allows."""
    unlabelled, invalid = rows_in("unlabelled", left_out), rows_in("invalid", left_out)
    rows_read = rows_used + unlabelled + invalid
    lines = []
    if unlabelled > rows_allowed(spec.max_unlabelled, rows_read):
        lines += [
            f"{spec.label!r} is missing in {unlabelled:,} of {count_of(rows_read, 'row')}. "
            "Labels seldom go missing at random, so leaving those rows out can skew every metric.",
            "Give their class with --missing-label, or accept the loss with --max-unlabelled (a count, or such as 1%).",
        ]
    if invalid > rows_allowed(spec.max_invalid, rows_read):
        lines.append(f"Invalid: {invalid:,} of {count_of(rows_read, 'row')}.")
        lines += [_describe(frame, check, rows) for check, rows in left_out.items() if check.group == "invalid"]
        lines.append("Mend them, or leave them out with --max-invalid (a count, or such as 1%).")
    if not lines and rows_read == 0:
        lines = [f"No row passes --where {spec.where!r}." if spec.where else "The input is empty: it has no rows."]
    if not lines and rows_used == 0:
        lines = [
            f"Nothing is left to evaluate: every one of the {count_of(rows_read, 'row')} is unlabelled or invalid."
        ]
    if lines:
        raise InputError("\n".join(lines))


def _describe(frame: DataFrame, check: Check, rows: int) -> str:
    # Examples are fetched only now: text in the scan's aggregate would push Spark from hashing to sorting.
    found = frame.where(check.failed).select(F.col(check.field.as_typed).cast("string")).limit(100).collect()
    examples = list(dict.fromkeys(value for (value,) in found if value is not None))[:3]
    such_as = f", such as {listing(examples)}" if examples else ""
    return f"  {count_of(rows, 'row')}: {check.field.name!r} is {check.reason}{such_as}. {check.hint}".rstrip()
