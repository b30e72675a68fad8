"""Reading single columns into canonical ones, and collecting the checks that go with them."""

import operator
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import reduce
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.rows.checks import Check, first_failed
from scoretally.rows.classes import MISSING, UNKNOWN
from scoretally.rows.columns import Field
from scoretally.rows.constants import constant_array, look_up, position_in

NOT_FINITE = "missing or not a finite number"
_FEW_CONSTANTS = 16


def not_finite(value: Column) -> Column:
    """Whether a double is null, infinite or NaN, which Spark sorts above everything."""
    return value.isNull() | (F.abs(value) > sys.float_info.max)


class Reader:
    """Builds the canonical frame. Each value gets a name, or Spark would compute it anew in every check."""

    def __init__(self) -> None:
        self.checks: list[Check] = []
        #: One condition for each column read. All of them hold for a row that looks blank.
        self.empty: list[Column] = []
        self._columns: dict[str, Column] = {}
        self._steps: list[Callable[[DataFrame], DataFrame]] = []

    def read(self, name: str, value: Column) -> Column:
        """Name an expression of the input's columns."""
        self._columns[name] = value
        return F.col(name)

    def derive(self, name: str, value: Column) -> Column:
        """Name an expression of the columns read or derived so far."""
        self._steps.append(lambda frame: frame.withColumn(name, value))
        return F.col(name)

    def invalid(self, field: Field, reason: str, failed: Column, model: str | None = None, **more: Any) -> None:
        """Add a check that makes a row invalid."""
        self.checks.append(Check("invalid", reason, field, failed, model, **more))

    def number(self, name: str, field: Field) -> Column:
        """Read a double, which is null or NaN where the cell holds none."""
        value = self.read(name, field.number())
        self.empty.append(value.isNull() | F.isnan(value))
        return value

    def class_code(self, name: str, field: Field, codes: Mapping[str, int]) -> Column:
        """Read a class: `MISSING` for an empty cell, and `UNKNOWN` for a spelling that is not in `codes`."""
        value, constants = self.read(f"{name}_value", field.comparable), _constants(field, codes)
        if len(constants) <= _FEW_CONSTANTS:
            # Arithmetic, not CASE: the processor cannot predict a branch on a label.
            matches = ((value == F.lit(known)).cast("int") * (code - UNKNOWN) for known, code in constants.items())
            found = sum(matches, start=F.lit(UNKNOWN))
        else:
            types = (field.comparable_type, "int")
            self._steps.append(lambda frame: look_up(frame, value, constants, types, name))
            found = F.coalesce(F.col(name), F.lit(UNKNOWN))
        code = self.derive(name, F.when(value.isNull(), MISSING).otherwise(found))
        self.empty.append(code == MISSING)
        return code

    def class_set(self, name: str, field: Field, codes: Mapping[str, int] | None, classes: int) -> Column:
        """Read an array of distinct codes, with `UNKNOWN` for any bad element. Without `codes` it is read as 0/1."""
        if codes is None:
            marks = self.read(f"{name}_value", field.numbers())
            found = F.transform(
                marks, lambda mark, at: F.when(mark == 1, at).when(mark == 0, MISSING).otherwise(UNKNOWN)
            )
            found = F.when(F.size(marks) == classes, F.array_remove(found, MISSING)).otherwise(F.array(F.lit(UNKNOWN)))
        else:
            marks, constants = self.read(f"{name}_value", field.comparable), _constants(field, codes)
            known = constant_array(list(constants), field.comparable_type)
            code = constant_array([UNKNOWN, *constants.values()], "int")
            found = F.transform(marks, lambda element: code[F.coalesce(position_in(known, element) + 1, F.lit(0))])
            found = F.array_remove(F.array_distinct(found), MISSING)
        self.empty.append(marks.isNull())
        return self.derive(name, F.when(marks.isNotNull(), found))

    def finish(self, source: DataFrame, label: Field, *, find_blanks: bool) -> DataFrame:
        """The frame, with `failed`. `find_blanks` sets apart the rows in which every column read is empty."""
        if find_blanks:
            self.checks.insert(0, Check("blank", "empty", label, reduce(operator.and_, self.empty)))
        typed = {check.field.as_typed: check.field.value for check in self.checks}
        frame = source.select([value.alias(name) for name, value in (self._columns | typed).items()])
        return reduce(lambda frame, step: step(frame), self._steps, frame).withColumn(
            "failed", first_failed(self.checks)
        )


def _constants(field: Field, codes: Mapping[str, int]) -> dict[Any, int]:
    constants = {}
    for spelling, code in codes.items():
        with suppress(ValueError, KeyError):  # a spelling that a column of this type cannot hold
            constants[field.parse(spelling)] = code
    return constants
