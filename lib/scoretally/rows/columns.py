"""Finding the user's columns, and reading values of a known type from them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from scoretally.errors import InputError, suggestion
from scoretally.spec import flag

_SIMPLE = (T.NumericType, T.BooleanType, T.StringType, T.NullType)


def identifier(name: str) -> str:
    """A name as SQL, whatever it holds."""
    return "`" + name.replace("`", "``") + "`"


def matched(name: str) -> str:
    """A column's name as it is compared: case and padding do not matter."""
    return name.strip().lower()


def quoted(name: str) -> Column:
    """The column of exactly this name, whatever dots or quotes it holds."""
    return F.col(identifier(name))


def with_columns(frame: DataFrame, columns: dict[str, Column]) -> DataFrame:
    """`withColumns`, which Spark Connect refuses for none."""
    return frame.withColumns(columns) if columns else frame


def is_empty(value: Column, kind: T.DataType) -> Column:
    """Whether a cell is null, NaN or blank text."""
    if isinstance(kind, T.StringType):
        return value.isNull() | (F.trim(value) == "")
    return value.isNull() | F.isnan(value) if isinstance(kind, T.FloatType | T.DoubleType) else value.isNull()


@dataclass(frozen=True)
class Field:
    """A column of the input, and the option that named it."""

    #: The names that lead to it: one, unless it is inside a struct.
    path: tuple[str, ...]
    kind: T.DataType
    option: str
    parts: tuple["Field", ...] = ()

    @property
    def name(self) -> str:
        """What messages call it."""
        return ".".join(self.path)

    @property
    def _sql(self) -> str:
        return ".".join(map(identifier, self.path))

    @property
    def value(self) -> Column:
        """The column as it is."""
        return F.array([part.value.cast("string") for part in self.parts]) if self.parts else F.col(self._sql)

    @property
    def as_typed(self) -> str:
        """A safe name for the column as it is. Canonical rows keep it so, for examples of bad values."""
        return f"typed_{self.name.encode().hex()}"

    def standing_for(self, fields: Sequence["Field"]) -> "Field":
        """Several columns as one, for a check that is about them together."""
        return Field((",".join(field.name for field in fields),), self.kind, self.option, tuple(fields))

    @property
    def is_array(self) -> bool:
        """Whether each cell is an array or an ML vector."""
        return isinstance(self.kind, T.ArrayType) or self.kind.typeName() == "vectorudt"

    @property
    def array(self) -> Column:
        """The column of arrays, or of ML vectors as arrays."""
        if isinstance(self.kind, T.ArrayType):
            return self.value
        from pyspark.ml.functions import vector_to_array  # a slow import that few runs need

        return F.when(self.value.isNotNull(), vector_to_array(self.value))

    @property
    def element(self) -> T.DataType:
        """The type of a single value."""
        if isinstance(self.kind, T.ArrayType):
            return self.kind.elementType
        return T.DoubleType() if self.is_array else self.kind

    @property
    def is_float32(self) -> bool:
        """Whether the values have single precision."""
        return isinstance(self.element, T.FloatType)

    def number(self) -> Column:
        """The column as doubles: null where a cell is not a number, with ANSI mode on or off."""
        self.require(*_SIMPLE, wanted="numbers")
        return F.expr(f"try_cast({self._sql} AS DOUBLE)")

    def parsed(self, kind: str) -> Column:
        """The column's text as a value of an SQL type, or null where it is none."""
        return F.expr(f"try_cast(CAST({self._sql} AS STRING) AS {kind})")

    def numbers(self) -> Column:
        """A column of arrays or vectors as arrays of doubles."""
        if isinstance(self.element, T.DoubleType):
            return self.array
        self._require_simple_values("an array of numbers")
        return F.expr(f"try_cast({self._sql} AS ARRAY<DOUBLE>)")

    @property
    def comparable_type(self) -> str:
        """The type in which classes are compared: one whose values survive a trip through text."""
        self._require_simple_values("numbers, booleans or text")
        types = {T.BooleanType: "boolean", T.IntegralType: "long", T.NumericType: "double"}
        return next((name for kind, name in types.items() if isinstance(self.element, kind)), "string")

    @property
    def comparable(self) -> Column:
        """The column in its `comparable_type`, with null for NaN."""
        if self.is_array:
            return self.array.cast(f"array<{self.comparable_type}>")
        value = self.value.cast(self.comparable_type)
        return F.nanvl(value, F.lit(None)) if self.comparable_type == "double" else value

    def parse(self, spelling: str) -> object:
        """A spelling as a value of the `comparable_type`. Raises `ValueError` or `KeyError` if it can be none."""
        if self.comparable_type == "boolean":
            return {"true": True, "false": False, "1": True, "0": False}[spelling]
        return {"long": int, "double": float, "string": str}[self.comparable_type](spelling)

    def _require_simple_values(self, wanted: str) -> None:
        if not isinstance(self.element, _SIMPLE):
            self.require(wanted=wanted)

    def require(self, *kinds: type[T.DataType], wanted: str) -> None:
        """Refuse a column of any other type."""
        if not isinstance(self.kind, kinds):
            raise InputError(f"{flag(self.option)} needs {wanted}, but {self.name!r} is {self.kind.simpleString()}.")


def names_in(source: DataFrame) -> set[str]:
    """The names of the columns and the fields inside them, as they are matched."""
    return {".".join(map(matched, path)) for path, _ in _fields(source.schema, ())}


def find(source: DataFrame, name: str, option: str, called: str = "the input") -> Field:
    """The column, or the field inside one, that an option names."""
    if not source.schema.fields:
        raise InputError("The input is empty: it has no columns.")
    known = list(_fields(source.schema, ()))
    matches = [(path, kind) for path, kind in known if ".".join(map(matched, path)) == matched(name)]
    matches = [(path, kind) for path, kind in matches if len(path) == 1] or matches
    if not matches:
        nearest = suggestion(name, (".".join(path) for path, _ in known))
        raise InputError(f"{flag(option)}: {called} has no column {name!r}. {nearest}")
    if len(matches) > 1:
        raise InputError(f"{flag(option)}: {called} has {len(matches)} columns named {name!r}. Rename all but one.")
    return Field(*matches[0], option)


def _fields(schema: T.StructType, above: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], T.DataType]]:
    for field in schema:
        yield (*above, field.name), field.dataType
        if isinstance(field.dataType, T.StructType):
            yield from _fields(field.dataType, (*above, field.name))
