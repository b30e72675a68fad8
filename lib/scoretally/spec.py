"""What to evaluate: one validated, frozen object behind the flags, the YAML file and the Python arguments."""

import datetime
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any, Literal, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from scoretally.errors import InputError, listing, redact, suggestion

MAX_MODELS = 50
MAX_THRESHOLDS = 200


def flag(option: str) -> str:
    """The command-line spelling of an option."""
    return "--" + option.replace("_", "-")


def _several(value: Any) -> Any:
    """One value stands for a list of one."""
    if hasattr(value, "alias"):
        raise ValueError("give a column's name, not a Column")
    return value if isinstance(value, Iterable) and not isinstance(value, str | Mapping) else [value]


def _commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",")] if isinstance(value, str) else _several(value)


def _named(value: Any) -> Any:
    """A model given without a name takes its column's."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, str):
        return dict([split_name(value)])
    return {_default_name(columns): columns} if (columns := list(map(str, _several(value)))) else {}


def _default_name(columns: list[str]) -> str:
    return ",".join(columns if len(columns) <= 6 else [columns[0], "...", columns[-1]])


def split_name(text: str) -> tuple[str, str]:
    """Read `[NAME=]COLUMNS`."""
    named = re.fullmatch(r"([^=(\[]+)=(.*)", text)  # `p(y=1)` is a column
    return (named[1].strip(), named[2].strip()) if named else (_default_name(_commas(text)), text)


def by_key(value: Any) -> Any:
    """Read one or more `KEY=VALUE`, unless they are a mapping already."""
    if isinstance(value, Mapping):
        return value
    if not all(isinstance(pair, str) and "=" in pair for pair in _several(value)):
        raise ValueError("write it as KEY=VALUE")
    return dict(pair.split("=", 1) for pair in _several(value))


def _in_order(values: tuple[float, ...]) -> tuple[float, ...]:
    return tuple(sorted(set(values)))


def _class_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _day(value: Any) -> Any:
    # pydantic alone would read 20270101 as seconds since 1970.
    if isinstance(value, datetime.date) or re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):
        return value
    raise ValueError("write the day as YYYY-MM-DD")


def _allowance(value: Any) -> str:
    text = str(value).strip()
    if text.isdecimal() or (re.fullmatch(r"\d*\.?\d+%", text) and float(text[:-1]) <= 100):
        return text
    raise ValueError("give a number of rows, such as 100, or a percentage, such as 0.5%")


def rows_allowed(allowance: str, rows_read: int) -> float:
    """How many rows `max_invalid` or `max_unlabelled` lets a run leave out."""
    return float(allowance[:-1]) * rows_read / 100 if allowance.endswith("%") else int(allowance)


Name = Annotated[str, Field(min_length=1)]
Columns = Annotated[tuple[Name, ...], BeforeValidator(_commas), Field(min_length=1)]
Location = Annotated[Name, BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path)]
ClassName = Annotated[str, BeforeValidator(_class_text)]
Day = Annotated[datetime.date, BeforeValidator(_day)]
Allowance = Annotated[str, BeforeValidator(_allowance)]
Edges = Annotated[
    tuple[float, ...],
    BeforeValidator(_commas),
    Field(min_length=1, max_length=MAX_THRESHOLDS),
    AfterValidator(_in_order),
]
_Options = TypeVar("_Options", bound="Options")


class Options(pydantic.BaseModel):
    """Options that are checked once and never change."""

    model_config = pydantic.ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls: type[_Options], options: Mapping[str, Any]) -> _Options:
        """Validate the options that are not None, and explain any mistake in an `InputError`."""
        try:
            return cls.model_validate({name: value for name, value in options.items() if value is not None})
        except pydantic.ValidationError as error:
            raise InputError("\n".join(dict.fromkeys(map(cls._explain, error.errors())))) from None

    @classmethod
    def _explain(cls, error: Any) -> str:
        reason: str = error["msg"].removeprefix("Value error, ")
        if not error["loc"]:
            return reason
        option = str(error["loc"][0])
        if error["type"] == "extra_forbidden":
            return f"There is no option {option!r}. {suggestion(option, cls.model_fields)}"
        if error["type"] == "missing":
            return f"{flag(option)} is required."
        return f"{flag(option)} cannot be {error['input']!r}: {reason[0].lower()}{reason[1:]}."


class Spec(Options):
    """One evaluation. `docs/options.md` describes each field."""

    input: Annotated[tuple[Location, ...], BeforeValidator(_several)] = ()
    label: Name
    score: Annotated[dict[Name, Columns], BeforeValidator(_named)] = {}
    prediction: Annotated[dict[Name, Name], BeforeValidator(_named)] = {}
    task: Literal["binary", "multiclass", "multilabel", "regression"] | None = None
    positive: ClassName | None = None
    classes: Annotated[tuple[ClassName, ...], BeforeValidator(_commas)] = ()
    score_type: Literal["probability", "raw"] = "probability"
    threshold: Annotated[tuple[float, ...], BeforeValidator(_several), AfterValidator(_in_order)] = ()
    weight: Name | None = None
    weight_type: Literal["sampling", "frequency"] = "sampling"
    by: Annotated[tuple[Columns, ...], BeforeValidator(_several)] = ()
    bucket: Annotated[dict[Name, Edges], BeforeValidator(by_key)] = {}
    metrics: Annotated[tuple[Name, ...], BeforeValidator(_commas)] = ()
    top_k: pydantic.PositiveInt | None = None
    where: Name | None = None
    tolerance: Annotated[float, Field(ge=0, le=1)] | None = None
    max_invalid: Allowance = "0"
    max_unlabelled: Allowance = "0"
    missing_label: ClassName | None = None
    date: Day | None = None
    out: Location | None = None
    scratch: Location | None = None

    @pydantic.model_validator(mode="before")
    @classmethod
    def _pair_unnamed(cls, options: dict[str, Any]) -> dict[str, Any]:
        """A lone prediction without a name belongs to the lone score's model."""
        prediction = options.get("prediction")
        if (
            isinstance(prediction, str)
            and "=" not in prediction
            and len(scores := _named(options.get("score", {}))) == 1
        ):
            return {**options, "prediction": {next(iter(scores)): prediction}}
        return options

    @pydantic.model_validator(mode="after")
    def _check_together(self) -> "Spec":
        outside = [value for value in self.threshold if not 0 <= value <= 1]
        mistakes = {
            "Give a model to evaluate, with --score or --prediction.": not self.models,
            f"One run takes at most {MAX_MODELS} models.": len(self.models) > MAX_MODELS,
            f"One run takes at most {MAX_THRESHOLDS} thresholds.": len(self.threshold) > MAX_THRESHOLDS,
            "--threshold needs a --score to apply to.": self.threshold and not self.score,
            f"--threshold {listing(outside)} is not a probability. For other scores add --score-type raw.": (
                outside and self.score_type == "probability"
            ),
            "--top-k needs a --score.": self.top_k and not self.score,
            "--weight-type needs --weight.": self.weight_type == "frequency" and not self.weight,
            "A --by slicing names one column twice.": any(len(set(names)) < len(names) for names in self.by),
            f"--out needs --date. {WHY_DATE}": self.out and not self.date,
        }
        for message, made in mistakes.items():
            if made:
                raise ValueError(message)
        return self

    @property
    def models(self) -> tuple[str, ...]:
        """The models' names, in the order given."""
        return tuple(dict.fromkeys([*self.score, *self.prediction]))

    @property
    def slicings(self) -> tuple[tuple[str, ...], ...]:
        """The columns of each slicing. The first has none: it is the overall result."""
        bands = [(name,) for name in self.bucket if not any(name in slicing for slicing in self.by)]
        return tuple(dict.fromkeys([(), *self.by, *bands]))

    @property
    def segment_columns(self) -> tuple[str, ...]:
        """Every column that some slicing uses."""
        return tuple(dict.fromkeys(name for slicing in self.slicings for name in slicing))

    @property
    def columns(self) -> list[str]:
        """Every column that an option names."""
        scores = [name for names in self.score.values() for name in names]
        return [self.label, *scores, *self.prediction.values(), *self.segment_columns, *filter(None, [self.weight])]

    def slicing_of(self, columns: Collection[str]) -> int:
        """The position of the slicing by these columns, in any order."""
        for index, names in enumerate(self.slicings):
            if set(names) == set(columns):
                return index
        slicings = listing(",".join(names) or "overall" for names in self.slicings)
        raise InputError(f"The results are not sliced by {','.join(columns)!r}, only by {slicings}.")

    def thresholds_of(self, model: str) -> tuple[float, ...]:
        """The thresholds for a model's score. Its own predictions take the place of the default."""
        if model not in self.score:
            return ()
        has_default = self.score_type == "probability" and model not in self.prediction
        return self.threshold or ((0.5,) if has_default else ())

    def to_json(self) -> str:
        """The spec as the `runs` table holds it, without any credentials in its locations."""
        options = self.model_dump(mode="json")
        options["input"] = [redact(path) for path in self.input]
        options.update({name: redact(options[name]) for name in ("out", "scratch") if options[name]})
        return json.dumps(options, ensure_ascii=False)


WHY_DATE = "Results are stored by the day that they describe, and a default day could overwrite history."
