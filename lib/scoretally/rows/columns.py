"""Finding the user's columns, and reading numbers from them."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from scoretally.errors import InputError, suggestion
from scoretally.spec import flag


def _identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def quoted(name: str) -> Column:
    """The column of exactly this name, whatever dots or quotes it holds."""
    return F.col(_identifier(name))


def is_empty(value: Column, kind: T.DataType) -> Column:
    """Whether a cell is null, NaN or blank text."""
    if isinstance(kind, T.StringType):
        return value.isNull() | (F.trim(value) == "")
    return value.isNull() | F.isnan(value) if isinstance(kind, T.FloatType | T.DoubleType) else value.isNull()


@dataclass(frozen=True)
class Field:
    """A column of the input, and the option that named it."""

    name: str
    kind: T.DataType
    option: str

    @property
    def value(self) -> Column:
        """The column as it is."""
        return quoted(self.name)

    @property
    def as_typed(self) -> str:
        """The name under which canonical rows keep the column unread, for examples of bad values."""
        return f"typed_{self.name.encode().hex()}"

    def number(self) -> Column:
        """The column as doubles: null where a cell is not a number, with ANSI mode on or off."""
        self.require(T.NumericType, T.BooleanType, T.StringType, T.NullType, wanted="numbers")
        return F.expr(f"try_cast({_identifier(self.name)} AS DOUBLE)")

    def require(self, *kinds: type[T.DataType], wanted: str) -> None:
        """Refuse a column of any other type."""
        if not isinstance(self.kind, kinds):
            raise InputError(f"{flag(self.option)} needs {wanted}, but {self.name!r} is {self.kind.simpleString()}.")


def find(source: DataFrame, name: str, option: str) -> Field:
    """The column that an option names. Case and padding do not matter."""
    fields = source.schema.fields
    if not fields:
        raise InputError("The input is empty: it has no columns.")
    matches = [field for field in fields if field.name.strip().lower() == name.strip().lower()]
    if not matches:
        raise InputError(f"{flag(option)}: the input has no column {name!r}. {suggestion(name, source.columns)}")
    if len(matches) > 1:
        raise InputError(f"{flag(option)}: the input has {len(matches)} columns named {name!r}. Rename all but one.")
    return Field(matches[0].name, matches[0].dataType, option)
