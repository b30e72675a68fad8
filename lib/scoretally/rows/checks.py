"""The checks that a row can fail, and the error for too many such rows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.errors import InputError, count_of, days_text, listing
from scoretally.rows.columns import Field
from scoretally.spec import Spec
from scoretally.spec.options import rows_allowed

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


@dataclass(frozen=True)
class Totals:
    """How many of one day's rows were used, and how many failed each check."""

    used: int
    left_out: Mapping[Check, int]

    @property
    def read(self) -> int:
        """All the rows."""
        return self.used + sum(self.left_out.values())

    def failing(self, group: str) -> int:
        """How many rows failed a check of one group."""
        return sum(rows for check, rows in self.left_out.items() if check.group == group)


def enforce_limits(spec: Spec, frame: DataFrame, days: Sequence[Totals]) -> None:
    """Refuse an input that is empty, or that on any day has more unlabelled or invalid rows than the spec allows."""
    for index, totals in enumerate(days):
        if lines := _excesses(spec, frame, totals):
            raise InputError((f"On {spec.days[index]}: " if len(days) > 1 else "") + "\n".join(lines))
    if any(totals.used for totals in days):
        return
    if read := sum(totals.read for totals in days):
        raise InputError(
            f"Nothing is left to evaluate: every one of the {count_of(read, 'row')} is unlabelled or invalid."
        )
    filters = [f"has {spec.date_column!r} on {days_text(spec.days)}"] * bool(spec.date_column)
    filters += [f"passes --where {spec.where!r}"] * bool(spec.where)
    raise InputError(f"No row {' and '.join(filters)}." if filters else "The input is empty: it has no rows.")


def _excesses(spec: Spec, frame: DataFrame, totals: Totals) -> list[str]:
    unlabelled, invalid, lines = totals.failing("unlabelled"), totals.failing("invalid"), []
    if unlabelled > rows_allowed(spec.max_unlabelled, totals.read):
        lines += [
            f"{spec.label!r} is missing in {unlabelled:,} of {count_of(totals.read, 'row')}. "
            "Labels seldom go missing at random, so leaving those rows out can skew every metric.",
            "Give their class with --missing-label, or accept the loss with --max-unlabelled (a count, or such as 1%).",
        ]
    if invalid > rows_allowed(spec.max_invalid, totals.read):
        lines.append(f"Invalid: {invalid:,} of {count_of(totals.read, 'row')}.")
        lines += [_describe(frame, check, rows) for check, rows in totals.left_out.items() if check.group == "invalid"]
        lines.append("Mend them, or leave them out with --max-invalid (a count, or such as 1%).")
    return lines


def _describe(frame: DataFrame, check: Check, rows: int) -> str:
    # Examples are fetched only now: text in the scan's aggregate would push Spark from hashing to sorting.
    found = frame.where(check.failed).select(F.col(check.field.as_typed).cast("string")).limit(100).collect()
    examples = list(dict.fromkeys(value for (value,) in found if value is not None))[:3]
    such_as = f", such as {listing(examples)}" if examples else ""
    ambiguous = "number" in check.reason and any(re.search(r"\d ?%|\d,\d", example) for example in examples)
    hint = "A percent sign or a comma can be read in two ways, so write plain numbers." if ambiguous else check.hint
    return f"  {count_of(rows, 'row')}: {check.field.name!r} is {check.reason}{such_as}. {hint}".rstrip()
