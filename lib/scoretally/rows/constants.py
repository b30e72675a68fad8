"""Long constants inside a plan. They travel as one JSON text: a literal for each element is a call to the JVM each."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F


def constant_array(values: Sequence[Any], element: str) -> Column:
    """An array of the given SQL type."""
    return F.from_json(F.lit(json.dumps(values)), f"array<{element}>")


def position_in(array: Column, value: Column) -> Column:
    """A value's first place in an array, from 0, or -1. PySpark 3.5's own `array_position` takes no column for it."""
    return (F.call_function("array_position", array, value) - 1).cast("int")


def look_up(frame: DataFrame, key: Column, table: Mapping[Any, Any], types: tuple[str, str], name: str) -> DataFrame:
    """Add `table[key]` as the column `name`, or null. It is a broadcast join, since Spark searches a map one by one."""
    entries = [{"looked_up": known, name: value} for known, value in table.items()]
    listed = F.inline(constant_array(entries, f"struct<looked_up: {types[0]}, {name}: {types[1]}>"))
    right = F.broadcast(frame.sparkSession.range(1, numPartitions=1).select(listed))
    return frame.join(right, key == F.col("looked_up"), "left").drop("looked_up")
