"""The kinds of value that options take, and how a mistake in one is explained."""

import datetime
import os
import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from scoretally.errors import InputError, redact, suggestion
from scoretally.urls import is_url

MAX_THRESHOLDS = 200


def flag(option: str) -> str:
    """The command-line spelling of an option."""
    return "--" + option.rstrip("_").replace("_", "-")


def several(value: Any) -> Any:
    """One value stands for a list of one."""
    if hasattr(value, "alias"):
        raise ValueError("give a column's name, not a Column or an array. Arrays go with no input")
    return value if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def commas(value: Any) -> Any:
    """Text stands for the list of its parts."""
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else several(value)


def by_key(value: Any) -> Any:
    """Read one or more `KEY=VALUE`, unless they are a mapping already."""
    if isinstance(value, Mapping):
        return value
    if not all(isinstance(pair, str) and "=" in pair for pair in several(value)):
        raise ValueError("write it as KEY=VALUE")
    return dict(pair.split("=", 1) for pair in several(value))


def in_order(values: tuple[float, ...]) -> tuple[float, ...]:
    """Each once, from the lowest up."""
    return tuple(sorted(set(values)))


def _class_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _day(value: Any) -> Any:
    # pydantic alone would read 20270101 as seconds since 1970.
    if isinstance(value, datetime.date) or re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        return value
    raise ValueError("write the day as YYYY-MM-DD")


def _not_blank(name: str) -> str:
    if not name.strip():
        raise ValueError("the name is blank")
    return name


def _location(path: Any) -> Any:
    text = os.fspath(path) if isinstance(path, os.PathLike) else path
    if isinstance(text, str) and is_url(text) and redact(text) != text:
        # Spark would write the URL in its own logs and plans.
        raise ValueError("keep credentials out of the URL, and give them in the environment or with --conf")
    return text


def _schema(name: str) -> str:
    """Only plain names are taken, so that nothing in one can mean anything to Spark's SQL parser."""
    if not re.fullmatch(r"(?:[\w-]+|`[\w-]+`)(?:\.(?:[\w-]+|`[\w-]+`))*", name):
        raise ValueError("give a schema as SCHEMA or CATALOG.SCHEMA, with only letters, digits, _ and - in each name")
    return name.replace("`", "")


def _allowance(value: Any) -> str:
    text = str(value).strip()
    if text.isdecimal() or (re.fullmatch(r"\d*\.?\d+%", text) and float(text[:-1]) <= 100):
        return text
    raise ValueError("give a number of rows, such as 100, or a percentage, such as 0.5%")


def _percentage(value: Any) -> str:
    text = str(value).strip()
    if re.fullmatch(r"\d*\.?\d+%", text) and 0 < float(text[:-1]) <= 100:
        return text
    raise ValueError("give a percentage above 0, with its sign, such as 1%")


def rows_allowed(allowance: str, rows_read: int) -> float:
    """How many rows `max_invalid` or `max_unlabelled` lets a run leave out."""
    return float(allowance[:-1]) * rows_read / 100 if allowance.endswith("%") else int(allowance)


EngineChoice = Literal["auto", "local", "spark"]
Name = Annotated[str, Field(min_length=1)]
Columns = Annotated[tuple[Name, ...], BeforeValidator(commas), Field(min_length=1)]
Location = Annotated[Name, BeforeValidator(_location)]
Locations = Annotated[tuple[Location, ...], BeforeValidator(several)]
SchemaName = Annotated[str, AfterValidator(_schema)]
Experiment = Annotated[Name, Field(max_length=500), AfterValidator(_not_blank)]
Names = Annotated[tuple[Name, ...], BeforeValidator(commas)]
ClassName = Annotated[str, BeforeValidator(_class_text)]
Day = Annotated[datetime.date, BeforeValidator(_day)]
Allowance = Annotated[str, BeforeValidator(_allowance)]
Shares = Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], BeforeValidator(commas), Field(max_length=20)]
Percentages = Annotated[
    tuple[Annotated[str, BeforeValidator(_percentage)], ...], BeforeValidator(commas), Field(max_length=20)
]
Edges = Annotated[
    tuple[float, ...],
    BeforeValidator(commas),
    Field(min_length=1, max_length=MAX_THRESHOLDS),
    AfterValidator(in_order),
]
_Options = TypeVar("_Options", bound="Options")


class Options(pydantic.BaseModel):
    """Options that are checked once and never change."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls: type[_Options], options: Mapping[str, Any]) -> _Options:
        """Validate the options that are not None, and explain any mistake in an `InputError`."""
        given = {"from_" if name == "from" else name: value for name, value in options.items() if value is not None}
        try:
            return cls.model_validate(given)
        except pydantic.ValidationError as error:
            raise InputError("\n".join(dict.fromkeys(map(cls._explain, error.errors())))) from None

    @classmethod
    def take(cls: type[_Options], options: dict[str, Any]) -> _Options:
        """Remove this class's own options from among others, and validate them."""
        return cls.parse({name: options.pop(name, None) for name in cls.model_fields})

    @classmethod
    def _explain(cls, error: Any) -> str:
        reason: str = error["msg"].removeprefix("Value error, ")
        if not error["loc"]:
            return reason
        option = str(error["loc"][0])
        if len(error["loc"]) > 2 and error["type"] in ("extra_forbidden", "missing"):
            fault = "missing" if error["type"] == "missing" else "unknown"
            return f"{flag(option)}: the key {error['loc'][-1]!r} is {fault}."
        if error["type"] == "extra_forbidden":
            return f"There is no option {option!r}. {suggestion(option, cls.model_fields)}"
        if error["type"] == "missing":
            return f"{flag(option)} is required."
        if option == "conf":  # its values may be secrets
            return f"--conf: {reason}."
        stop = "" if reason.endswith((".", "?")) else "."
        given = f"a {type(error['input']).__name__}" if getattr(error["input"], "ndim", 0) else repr(error["input"])
        return f"{flag(option)} cannot be {given}: {reason[0].lower()}{reason[1:]}{stop}"


def days_between(first: datetime.date, last: datetime.date) -> list[datetime.date]:
    """Every day of a range, with both its ends."""
    if first > last:
        raise InputError(f"--from {first} is after --to {last}.")
    return [first + datetime.timedelta(days) for days in range((last - first).days + 1)]
