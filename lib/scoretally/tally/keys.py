"""The key of the scan's aggregate. It is most of the cost, and is quickest as one dense number.

So every part that is a small number becomes a digit of one long, and so does a segment's value if it is a common one.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally.errors import InputError
from scoretally.metrics.cells import Kind
from scoretally.rows.canonical import Rows
from scoretally.rows.columns import with_columns
from scoretally.rows.constants import constant_array
from scoretally.spec import Spec
from scoretally.tally.grid import PIECES, Splits, bin_count
from scoretally.tally.plan import BINS, Plan

_SLOTS = 4096
_LONG_BITS = 63
#: Spark's first hash table has at most 2 ** this many places.
_PLACE_BITS = 21


@dataclass(frozen=True)
class Key:
    """`digits` says how many values each part of the long can take, from the least significant up.

    Spark's first hash table takes a long's lowest bits as its place, and gives up after two tries. So below the digits
    is a number that says nothing new, but puts the usual cells side by side: each part times its `stride`.

    `common` has the common values of some segment columns, by their hashes. Such a column has a `code`, from 1, and its
    value is then left blank; any other value has the code 0 and stays. So no two segments can ever share a key.
    """

    digits: dict[str, int]
    strides: dict[str, int]
    common: dict[str, Mapping[int, str]]
    #: Each grain's segment columns.
    grains: list[list[str]]
    types: dict[str, str]

    @classmethod
    def of(cls, rows: Rows, spec: Spec, plan: Plan, splits: Splits) -> "Key":
        """The narrowest key for a scan."""
        position = {name: f"s{at}" for at, name in enumerate(spec.segment_columns)}
        grains = [[position[name] for name in names] for names in plan.grains]
        classes = len(rows.models[0].classes)
        small = 1 + max(classes, *(len(model.thresholds) for model in rows.models))
        binned = any(model.reads & {"Ranking", "Moments"} for model in rows.models) or not classes
        first = {"actual": max(classes + 1, len(rows.checks)), "predicted": small, "scored": small}
        first |= {
            "kind": len(Kind),
            "clipped": 2,
            "model": len(rows.models),
            "grain": len(grains),
            "day": rows.days + 1,
        }
        last = {"piece": PIECES if splits.steps else 1, "bin": max(bin_count(rows.grid) * binned, small)}
        for common in ({position[name]: values for name, values in plan.common.items()}, {}):
            codes = {
                f"code_{at}": 1 + max(len(common.get(names[at], ())) for names in grains if names[at:])
                for at in range(max(map(len, grains)))
            }
            digits = first | codes | last
            for strides in ({} if plan.crowded else _strides(digits, rows), {}):
                key = cls(digits, strides, common, grains, rows.segment_types)
                if math.prod(digits.values()) * key._lowest_unit < 2**_LONG_BITS:
                    return key
        raise InputError("So many classes, models and days do not fit in one scan. Take fewer days at a time.")

    def coded(self, frame: DataFrame) -> DataFrame:
        """Add `s0_code` beside `s0`, and so on. A hash finds the one value that it could be, which is then compared."""
        for name, values in self.common.items():
            slots = {hash_ % _SLOTS: code for code, hash_ in reversed(list(enumerate(values, start=1)))}
            value, code = F.col(name), F.col(f"{name}_code")
            guess = F.get(
                constant_array([slots.get(slot, 0) for slot in range(_SLOTS)], "int"),
                F.hash(value).bitwiseAND(_SLOTS - 1),
            )
            blank = F.lit("" if self.types[name] == "string" else 0).cast(self.types[name])
            frame = frame.withColumn(f"{name}_code", guess)
            frame = frame.withColumn(f"{name}_code", F.when(self._value_of(name, code) == value, code).otherwise(0))
            frame = frame.withColumn(name, F.when(code > 0, blank).otherwise(value))
        return frame

    def by_grain(self, cells: DataFrame, rows: Rows) -> DataFrame:
        """Repeat each cell for each `grain`, with that grain's own segment as `code_0`, `value_0`, `code_1`, ..."""
        several, grain = len(self.grains) > 1, F.col("grain")
        cells = cells.withColumn("grain", F.explode(F.lit(list(range(len(self.grains))))) if several else F.lit(0))
        columns: dict[str, Column] = {}
        for index, names in enumerate(self.grains):
            for at, name in enumerate(names):
                code, value = F.lit(0), rows.as_text(name, F.col(name)) if several else F.col(name)
                if name in self.common:
                    code = F.col(f"{name}_code")
                    value = F.when(code > 0, "").otherwise(value) if several else value
                for part, own, unused in (("code", code, 0), ("value", value, "")):
                    others = columns.get(f"{part}_{at}", F.lit(unused))
                    columns[f"{part}_{at}"] = F.when(grain == index, own).otherwise(others) if several else own
        return with_columns(cells, columns)

    def columns(self, *more: str) -> list[Column]:
        """The key, from the columns of `by_grain` and some more.

        Spark adds each column's hash to a stir of those before it. So the long keeps its places only if it comes
        after the columns that hardly vary, and before those that do.
        """
        units = {name: unit + self.strides.get(name, 0) for name, unit in self._units.items() if self.digits[name] > 1}
        packed = F.expr(" + ".join(f"{name} * {unit}L" for name, unit in units.items()))
        varying = [
            name
            for at, name in enumerate(self._values)
            if any(names[at] not in self.common for names in self.grains if names[at:])
        ]
        steady = [name for name in (*more, *self._values) if name not in varying]
        return [*map(F.col, steady), packed.alias("key"), *map(F.col, varying)]

    def in_text(self, tally: DataFrame, rows: Rows) -> DataFrame:
        """Make the values text, as those of several grains already are. Not every type can be stored as it is."""
        names = zip(self._values, self.grains[0], strict=True) if len(self.grains) == 1 else ()
        return with_columns(tally, {value: rows.as_text(name, F.col(value)) for value, name in names})

    def unpacked(self, tally: DataFrame) -> DataFrame:
        """Put the key's parts in its place, once it is `in_text`."""
        parts = {
            name: F.expr(f"int(key div {unit}L % {self.digits[name]})" if self.digits[name] > 1 else "0")
            for name, unit in self._units.items()
        }
        segments: dict[str, Column] = {}
        for index, names in enumerate(self.grains):
            for at, name in enumerate(names):
                own = F.col(f"value_{at}")
                if name in self.common:
                    own = F.coalesce(self._value_of(name, parts[f"code_{at}"]).cast("string"), own)
                segments[name] = F.when(parts["grain"] == index, own).otherwise(segments.get(name))
        kept = {name: value for name, value in parts.items() if not name.startswith(("code_", "piece"))}
        return tally.withColumns(dict(sorted(segments.items())) | kept).drop("key", *self._values)

    @property
    def _lowest_unit(self) -> int:
        highest = sum(stride * self.digits[name] for name, stride in self.strides.items())
        return 2 ** max(_PLACE_BITS, highest.bit_length()) if self.strides else 1

    @property
    def _units(self) -> dict[str, int]:
        sizes = list(self.digits.values())
        return {name: self._lowest_unit * math.prod(sizes[:at]) for at, name in enumerate(self.digits)}

    @property
    def _values(self) -> list[str]:
        return [f"value_{at}" for at in range(max(map(len, self.grains)))]

    def _value_of(self, name: str, code: Column) -> Column:
        known = constant_array([None, *self.common[name].values()], "string")
        return F.get(known.cast(f"array<{self.types[name]}>"), code)


def _strides(digits: dict[str, int], rows: Rows) -> dict[str, int]:
    """Room for the values that each part usually takes, and none for a part that the others nearly always settle."""
    usual = digits | {"kind": 1, "clipped": 1, "day": 1}
    if rows.models[0].task in ("binary", "regression"):
        usual |= {"actual": len(rows.models[0].classes) or 1, "scored": 1}
        if digits["bin"] == bin_count(rows.grid) and not any(model.classes and model.decides for model in rows.models):
            usual["predicted"] = 1
    sizes = list(usual.values())
    strides = {name: math.prod(sizes[:at]) for at, name in enumerate(usual) if usual[name] > 1}
    odd = strides["bin"] | 1  # so that bins which go round the table fall in the gaps
    return strides | {"bin": odd, "day": odd * min(digits["bin"], BINS + BINS // 8)}
