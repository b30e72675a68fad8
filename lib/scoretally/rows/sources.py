"""Opening the input."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from urllib.parse import unquote

from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from scoretally.errors import InputError, listing
from scoretally.rows.columns import is_empty, quoted

_CSV = {
    "header": "true",
    "escape": '"',
    # Refuse a file whose columns are in another order, and a row with too many or too few cells. Spark sees the
    # latter only if it parses whole rows.
    "enforceSchema": "false",
    "mode": "FAILFAST",
    "columnPruning": "false",
}
_INFER_PARTITIONS = "spark.sql.sources.partitionColumnTypeInference.enabled"

#: What Spark says of a bad file, anywhere in its chain of causes, and what we say instead.
_BAD_FILES = {
    r"Malformed CSV record:? ?(.*)": "A CSV row has more or fewer cells than the header: {}\nQuote cells with commas.",
    r"CSV header does not conform[\s\S]*?CSV file: (\S+)": "{} has other columns than the rest, or another order.",
    r"(\S+) is not a Parquet file": "{} is not a whole Parquet file. A CSV file's name must end in .csv.",
    r"PARQUET_COLUMN_DATA_TYPE_MISMATCH\] (.*)": "The Parquet files disagree about a column's type. {}",
    r"(\[(?:CAST_INVALID_INPUT|DIVIDE_BY_ZERO)\].*?\.) ": "An expression cannot be applied to the input: {}",
}


def read(spark: SparkSession, paths: Sequence[str]) -> DataFrame:
    """Open Parquet or CSV files, folders or globs. CSV cells and partition values are text, exactly as typed."""
    with _setting(spark, _INFER_PARTITIONS, "false"), explaining_bad_files():
        if _format(spark, paths) == "csv":
            return spark.read.options(**_CSV).csv(list(paths))
        return spark.read.parquet(*paths)


def _format(spark: SparkSession, paths: Sequence[str]) -> str:
    formats = set()
    for path in paths:
        files = _files(spark, path)
        if files is None:
            raise InputError(f"The input {path!r} does not exist.")
        if not files:
            raise InputError(f"The input {path!r} is empty.")
        # Read as plain Parquet, a Delta table would give its deleted rows too.
        if _files(spark, f"{path}/_delta_log/*.json"):
            raise InputError(f"{path!r} is a Delta table. Load it with Spark and pass it to scoretally.evaluate.")
        formats |= {"csv" if re.search(r"\.csv(\.\w+)?$", name, re.IGNORECASE) else "parquet" for name in files}
    if len(formats) > 1:
        raise InputError(f"The input {listing(paths)} mixes CSV with other files. Choose with a glob, such as *.csv.")
    return formats.pop()


def _files(spark: SparkSession, path: str) -> list[str] | None:
    try:
        return spark.read.option("recursiveFileLookup", "true").text(path).inputFiles()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error):
            return None
        raise


@contextmanager
def _setting(spark: SparkSession, key: str, value: str) -> Iterator[None]:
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


def filtered(source: DataFrame, where: str | None) -> DataFrame:
    """The rows that pass the user's filter."""
    try:
        return source.where(where) if where else source
    except (AnalysisException, ParseException) as error:
        raise InputError(f"--where {where!r} cannot be used: {str(error).strip().splitlines()[0]}") from None


def without_blank_rows(source: DataFrame) -> DataFrame:
    """Drop the rows whose every cell is empty. This reads all columns, so it waits until a scan has met such a row."""
    empty = [is_empty(quoted(field.name), field.dataType) for field in source.schema]
    return source.where(~reduce(lambda all_so_far, this: all_so_far & this, empty, F.lit(True)))
