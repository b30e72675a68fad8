"""Reading CSV files, in the dialect that their first lines show."""

import csv
import re
from collections import Counter

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from scoretally.errors import InputError
from scoretally.rows.columns import quoted
from scoretally.rows.paths import Files

FIRST_LINES = 1_000
SAVE_AS_UTF8 = "Save the file as UTF-8."
_UNDECODED = "\ufffd"


def read_csv(spark: SparkSession, files: Files) -> DataFrame:
    """Open the files with every cell as text. A column without a name is `_c0`, `_c1`, ... by its position."""
    text = spark.read.option("recursiveFileLookup", "true").text(files.globs)
    lines = [row[0] for row in text.limit(FIRST_LINES).collect()]
    filled = [f"{line}\n" for line in lines if line.strip()]
    if not filled:
        raise InputError("The input is empty: it has no columns.")
    if "\0" in filled[0]:
        raise InputError(f"The CSV header is not UTF-8 text, and may be UTF-16. {SAVE_AS_UTF8}")
    separator = max(",;\t", key=re.sub(r'"[^"]*"', "", filled[0]).count)
    multiline = _has_line_breaks(filled, separator, whole=len(lines) < FIRST_LINES)

    header = next(csv.reader(filled, delimiter=separator))
    names = [name or f"_c{index}" for index, name in enumerate(header)]
    # Spark compares each file's header with the schema, which must then spell it exactly, empty name and all.
    compare = len(files.names) > 1
    declared = header if compare else names
    _require_distinct(declared)
    schema = T.StructType([T.StructField(name, T.StringType()) for name in declared])
    options: dict[str, str | bool] = {
        "header": True,
        "sep": separator,
        "escape": '"',
        "multiLine": multiline,
        "enforceSchema": not compare,
        # Refuse a row with too many or too few cells, which Spark sees only if it parses whole rows.
        "mode": "FAILFAST",
        "columnPruning": False,
    }
    frame = files.load(lambda: spark.read.format("csv").schema(schema).options(**options))
    frame = frame.toDF(*(name or names[index] for index, name in enumerate(frame.columns)))
    return frame.select([_decoded(name) for name in frame.columns])


def _has_line_breaks(lines: list[str], separator: str, *, whole: bool) -> bool:
    """Whether a quoted cell spans lines. Spark cannot split such a file among tasks, so it is not assumed."""
    # Only quotes and separators matter here, and Python refuses very long cells.
    outlines = [re.sub(f'[^"\n{separator}]+', "x", line) for line in lines]
    if not any(line.count('"') % 2 for line in outlines):
        return False
    *rows, last = csv.reader([*outlines, "end"], delimiter=separator)
    open_lines = last[-1].count("\n")
    if last != ["end"] and (whole or open_lines > FIRST_LINES // 2):
        line = lines[-max(open_lines, 1)].strip()[:300]
        raise InputError(f"A CSV row opens a quote that is never closed: {line}\nClose it or remove it.")
    return len(rows) < len(lines)


def _require_distinct(names: list[str]) -> None:
    name, times = Counter(name.lower() for name in names).most_common(1)[0]
    if times > 1:
        called = f"named {name!r}" if name else "without a name"
        raise InputError(f"The CSV header has {times} columns {called}. Give each a name of its own.")


def _decoded(name: str) -> Column:
    """Spark reads all bytes that are not UTF-8 as one character, which merges values. Unused columns go unchecked."""
    cell = quoted(name)
    refusal = F.raise_error(f"<refused>The CSV column {name!r} holds text that is not UTF-8. {SAVE_AS_UTF8}</refused>")
    return F.when(cell.contains(_UNDECODED), refusal).otherwise(cell).alias(name)
