"""Which day each row belongs to."""

import datetime
from zoneinfo import ZoneInfo

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from scoretally.rows.columns import Field, find
from scoretally.spec import Spec

_EPOCH = datetime.date(1970, 1, 1)
_MICROS_A_DAY = 86_400 * 10**6
_TIME = r"^\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?"
_ZONE = r" ?(Z|UTC|[+-]\d\d(:?\d\d)?)$"


def of_days(source: DataFrame, spec: Spec) -> DataFrame:
    """The rows of the spec's days, by a filter that prunes files. Rows with no day stay, to be counted as invalid."""
    if not spec.date_column:
        return source
    field = find(source, spec.date_column, "date_column")
    first, end = spec.days[0], spec.days[-1] + datetime.timedelta(1)
    if isinstance(field.kind, T.TimestampType):
        zone = ZoneInfo(spec.time_zone)
        starts = (datetime.datetime.combine(day, datetime.time(), zone) for day in (first, end))
        value, (low, high) = field.value, (F.timestamp_seconds(F.lit(int(start.timestamp()))) for start in starts)
    else:
        value, low, high = _date(field, spec.time_zone), F.lit(first), F.lit(end)
    return source.where(value.isNull() | ((value >= low) & (value < high)))


def day_number(field: Field, spec: Spec) -> Column:
    """A row's place among the spec's days, or null if it has no day."""
    return F.unix_date(_date(field, spec.time_zone)) - (spec.days[0] - _EPOCH).days


def _date(field: Field, zone: str) -> Column:
    """This never depends on the session's time zone."""
    dates = (T.DateType, T.TimestampNTZType)
    field.require(*dates, T.TimestampType, T.StringType, T.IntegralType, wanted="dates, timestamps or ISO text")
    if isinstance(field.kind, dates):
        return field.value.cast("date")
    if isinstance(field.kind, T.TimestampType):
        return _date_in(field.value, zone)

    # Spark reads Parquet's nanosecond timestamps as whole numbers of 19 digits.
    text = F.trim(field.value.cast("string"))
    return (
        F.when(F.length(text) == 10, field.parsed("DATE"))
        .when(text.rlike(r"^\d{8}$"), F.try_to_timestamp(text, F.lit("yyyyMMdd")).cast("date"))
        .when(text.rlike(r"^\d{19}$"), _date_in(F.timestamp_micros(F.substring(text, 1, 16).cast("long")), zone))
        .when(text.rlike(_TIME + "$"), field.parsed("DATE"))
        .when(text.rlike(_TIME + _ZONE), _date_in(field.parsed("TIMESTAMP"), zone))
    )


def _date_in(instant: Column, zone: str) -> Column:
    micros = F.unix_micros(F.from_utc_timestamp(instant, zone))
    return F.date_from_unix_date(F.call_function("div", micros, F.lit(_MICROS_A_DAY)).cast("int"))
