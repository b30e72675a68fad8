"""Opening the input."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from scoretally.errors import InputError
from scoretally.rows.columns import is_empty, quoted
from scoretally.rows.csv_files import FIRST_LINES, read_csv
from scoretally.rows.filters import filtered, filtered_text
from scoretally.rows.paths import find_files

_INFER_PARTITIONS = "spark.sql.sources.partitionColumnTypeInference.enabled"

#: What Spark says of a bad file, anywhere in its chain of causes, and what we say instead.
_BAD_FILES = {
    # The readers' own guards, which can raise only inside a job.
    r"(?:USER_RAISED_EXCEPTION\]|RuntimeException:) <refused>([\s\S]*?)</refused>": "{}",
    r"Malformed CSV record:? ?(.*?)(?: SQLSTATE: \w+)?(?:\n|$)": (
        "A CSV row has more or fewer cells than the header: {}\n"
        f"Quote cells that hold the separator. Line breaks in cells need one in the first {FIRST_LINES:,} lines; "
        "otherwise use Parquet."
    ),
    r"reading file (\S+?\.(?:gz|bz2))\b[\s\S]*?(?:EOFException|ZipException|not a gzip file|CRC|crc check)": (
        "{} is cut short, damaged or not compressed as its name says. Copy or write it again."
    ),
    r"Conflicting (directory structures|partition column names)": (
        "The input has conflicting {}, so it is not one partitioned table. "
        "Load its parts with Spark and pass their union to scoretally.evaluate."
    ),
    r"CSV header does not conform[\s\S]*?CSV file: (\S+)": "{} has other columns than the rest, or another order.",
    r"(\S+) is not a Parquet file": "{} is not a whole Parquet file. A CSV file's name must end in .csv.",
    r"PARQUET_COLUMN_DATA_TYPE_MISMATCH\] (.*)": "The Parquet files disagree about a column's type. {}",
    r"(\[(?:CAST_INVALID_INPUT|DIVIDE_BY_ZERO)\].*?\.) ": "An expression cannot be applied to the input: {}",
}


def read(
    spark: SparkSession, paths: Sequence[str], where: str | None = None, date_column: str | None = None
) -> DataFrame:
    """The rows of Parquet or CSV files, folders or globs that pass `where`.

    CSV cells and partition values are text, exactly as typed.
    """
    with setting(spark, _INFER_PARTITIONS, "false"), explaining_bad_files():
        files = find_files(spark, paths)
        if files.is_csv:
            return filtered_text(read_csv(spark, files), where)
        frame = files.load(lambda: spark.read.format("parquet"))
        if date_column in frame.columns and files.are_by_day(date_column):
            # Declared a date, the partition's value is parsed once for each folder, and not for each row.
            days = T.StructField(date_column, T.DateType())
            schema = T.StructType([days if field.name == date_column else field for field in frame.schema])
            frame = files.load(lambda: spark.read.format("parquet").schema(schema))
        return filtered(frame, where)


@contextmanager
def setting(spark: SparkSession, key: str, value: str) -> Iterator[None]:
    """Change one Spark setting for the length of a block."""
    before = spark.conf.get(key, None)
    spark.conf.set(key, value)
    try:
        yield
    finally:
        if before is None:
            spark.conf.unset(key)
        else:
            spark.conf.set(key, before)


@contextmanager
def explaining_bad_files() -> Iterator[None]:
    """Turn Spark's failures that the input caused into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        trace = f"{error}\n{getattr(error, 'getStackTrace', str)()}"
        for pattern, message in _BAD_FILES.items():
            if found := re.search(pattern, trace):
                raise InputError(message.format(unquote(found[1])[:300])) from None
        raise


def without_blank_rows(source: DataFrame) -> DataFrame:
    """Drop the rows whose every cell is empty. This reads all columns, so it waits until a scan has met such a row."""
    # By position, since two columns may share a name.
    numbered = source.toDF(*(f"c{index}" for index in range(len(source.columns))))
    empty = [is_empty(quoted(field.name), field.dataType) for field in numbered.schema]
    return numbered.where(~reduce(lambda all_so_far, this: all_so_far & this, empty, F.lit(True))).toDF(*source.columns)
