"""Which spellings mean which class."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

from scoretally.errors import InputError, listing
from scoretally.spec import Spec

MISSING, UNKNOWN = -1, -2

_WORDS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
_OPPOSITES = {"true": "false", "false": "true", "yes": "no", "no": "yes", "1": "0", "0": "1", "-1": "1"}

#: How many rows have each spelling in one column. None stands for null.
Spellings = Mapping[str | None, int]


def tidy(spelling: str) -> str:
    """A class's name: no padding, and `1` for `1.0`."""
    text = spelling.strip()
    if re.fullmatch(r"[+-]?\d{1,30}\.\d*(E\d\d?)?", text) and Decimal(text) == int(Decimal(text)):
        return str(int(Decimal(text)))
    return text


def identity(spelling: str) -> str:
    """What all spellings of one class have in common."""
    name = tidy(spelling)
    return _WORDS.get(name.lower(), name)


@dataclass(frozen=True)
class Classes:
    """The classes of a run, in the order of their codes."""

    names: tuple[str, ...]

    def codes(self, spellings: Spellings) -> dict[str, int]:
        """The code of each spelling that is a class or is blank, and of the classes' own names."""
        code = {identity(name): index for index, name in enumerate(self.names)} | {"": MISSING}
        known = [*filter(None, spellings), *self.names, *code]
        return {spelling: code[identity(spelling)] for spelling in known if identity(spelling) in code}


def binary_classes(spec: Spec, labels: Spellings, predictions: list[Spellings]) -> Classes:
    """The negative and the positive class. Any further value is unknown, and makes its row invalid."""
    names = _by_frequency([_filled(labels, spec.missing_label), *predictions])
    if spec.positive is not None:
        positive = identity(spec.positive)
    elif {"0", "1"} <= names.keys() or set(list(names)[:2]) in ({"0"}, {"1"}, {"-1"}, {"-1", "1"}, set()):
        positive = "1"
    else:
        raise InputError(
            f"{spec.label!r} holds {listing(names.values())}. Say which is the positive class with --positive."
        )

    others = [key for key in names if key != positive]
    if positive not in names and len(others) > 1 and spec.positive is not None:
        raise InputError(
            f"--positive {spec.positive!r} is not in {spec.label!r}, which holds {listing(names.values())}."
        )
    if not others:
        name = names.get(positive) or tidy(spec.positive or positive)
        return Classes((_OPPOSITES.get(name.lower(), f"not {name}"), name))
    negative = names["0" if positive == "1" and "0" in names else others[0]]
    return Classes((negative, names.get(positive) or tidy(spec.positive or _OPPOSITES[negative.lower()])))


def _filled(labels: Spellings, missing_label: str | None) -> Spellings:
    if missing_label is None:
        return labels
    missing = sum(rows for spelling, rows in labels.items() if not (spelling or "").strip())
    return {**labels, missing_label: labels.get(missing_label, 0) + missing}


def _by_frequency(columns: list[Spellings]) -> dict[str, str]:
    """Each class's identity and commonest name: the first column's classes from the commonest down, then the rest."""
    names: dict[str, str] = {}
    for column in columns:
        spelled = sorted(((-rows, text) for text, rows in column.items() if text and text.strip()))
        rows_of: Counter[str] = Counter()
        for minus_rows, text in spelled:
            rows_of[identity(text)] -= minus_rows
        name_of = {identity(text): tidy(text) for _, text in reversed(spelled)}
        for key, _ in rows_of.most_common():
            names.setdefault(key, name_of[key])
    return names
