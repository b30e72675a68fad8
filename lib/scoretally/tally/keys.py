"""The key of the scan's aggregate. It is most of the cost, and is quickest as one dense number.

So every part that is a small number becomes a digit of one long, and so does a segment's text if it is a common one.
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
from scoretally.tally.grid import bin_count
from scoretally.tally.plan import Plan

_SLOTS = 4096


@dataclass(frozen=True)
class Key:
    """`digits` says how many values each part of the long can take, from the least significant up.

    `common` has the common texts of some segment columns, by their hashes. Such a column has a `code`, from 1, and its
    text is then left empty; any other text has the code 0 and stays. So no two segments can ever share a key.
    """

    digits: dict[str, int]
    common: dict[str, Mapping[int, str]]
    #: Each grain's segment columns.
    grains: list[list[str]]

    @classmethod
    def of(cls, rows: Rows, spec: Spec, plan: Plan) -> "Key":
        """The narrowest key for a scan."""
        position = {name: f"s{at}" for at, name in enumerate(spec.segment_columns)}
        grains = [[position[name] for name in names] for names in plan.grains]
        classes = len(rows.models[0].classes)
        small = 1 + max(classes, *(len(model.thresholds) for model in rows.models))
        binned = any(model.reads & {"Ranking", "Moments"} for model in rows.models) or not classes
        rest = {"actual": max(classes + 1, len(rows.checks)), "predicted": small, "scored": small}
        rest |= {"model": len(rows.models), "grain": len(grains), "kind": len(Kind), "clipped": 2, "day": rows.days + 1}
        first = {"bin": max(bin_count(rows.grid) * binned, small)}
        for common in ({position[name]: texts for name, texts in plan.common.items()}, {}):
            codes = {
                f"code_{at}": 1 + max(len(common.get(names[at], ())) for names in grains if names[at:])
                for at in range(max(map(len, grains)))
            }
            if math.prod((first | codes | rest).values()) < 2**63:
                return cls(first | codes | rest, common, grains)
        raise InputError("So many classes, models and days do not fit in one scan. Take fewer days at a time.")

    def coded(self, frame: DataFrame) -> DataFrame:
        """Add `s0_code` beside `s0`, and so on. A hash finds the one text that it could be, which is then compared."""
        for name, texts in self.common.items():
            slots = {hash_ % _SLOTS: code for code, hash_ in reversed(list(enumerate(texts, start=1)))}
            value, code = F.col(name), F.col(f"{name}_code")
            guess = F.get(
                constant_array([slots.get(slot, 0) for slot in range(_SLOTS)], "int"),
                F.hash(value).bitwiseAND(_SLOTS - 1),
            )
            frame = frame.withColumn(f"{name}_code", guess)
            frame = frame.withColumn(f"{name}_code", F.when(self._text_of(name, code) == value, code).otherwise(0))
            frame = frame.withColumn(name, F.when(code > 0, "").otherwise(value))
        return frame

    def by_grain(self, cells: DataFrame, rows: Rows) -> DataFrame:
        """Repeat each cell for each `grain`, with that grain's own segment as `code_0`, `value_0`, `code_1`, ..."""
        several, grain = len(self.grains) > 1, F.col("grain")
        cells = cells.withColumn("grain", F.explode(F.lit(list(range(len(self.grains))))) if several else F.lit(0))
        texts, columns = rows.segments_as_text, dict[str, Column]()
        for index, names in enumerate(self.grains):
            for at, name in enumerate(names):
                code = F.col(f"{name}_code") if name in self.common else F.lit(0)
                for part, own, unused in (("code", code, 0), ("value", texts[name] if several else F.col(name), "")):
                    others = columns.get(f"{part}_{at}", F.lit(unused))
                    columns[f"{part}_{at}"] = F.when(grain == index, own).otherwise(others) if several else own
        return with_columns(cells, columns)

    @property
    def columns(self) -> list[Column]:
        """The key, from the columns of `by_grain`."""
        packed = F.lit(0).cast("long")
        for name, size in reversed(self.digits.items()):
            packed = packed * size + F.col(name) if size > 1 else packed
        return [packed.alias("key"), *map(F.col, self._values)]

    def unpacked(self, tally: DataFrame, rows: Rows) -> DataFrame:
        """Put the key's parts in its place, with the segment columns as text."""
        parts, unit = {}, 1
        for name, size in self.digits.items():
            parts[name] = (F.call_function("div", F.col("key"), F.lit(unit)) % size).cast("int")
            unit *= size
        segments: dict[str, Column] = {}
        for index, names in enumerate(self.grains):
            for at, name in enumerate(names):
                own = F.col(f"value_{at}")
                if name in self.common:
                    own = F.coalesce(self._text_of(name, parts[f"code_{at}"]), own)
                segments[name] = F.when(parts["grain"] == index, own).otherwise(segments.get(name))
        kept = {name: value for name, value in parts.items() if not name.startswith("code_")}
        tally = tally.withColumns(dict(sorted(segments.items())) | kept).drop("key", *self._values)
        return tally if len(self.grains) > 1 else with_columns(tally, rows.segments_as_text)

    @property
    def _values(self) -> list[str]:
        return [f"value_{at}" for at in range(max(map(len, self.grains)))]

    def _text_of(self, name: str, code: Column) -> Column:
        return F.get(constant_array([None, *self.common[name].values()], "string"), code)
