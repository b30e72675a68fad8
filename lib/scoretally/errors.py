"""The error for a user's mistake, and the wording that its messages share."""

import datetime
import difflib
import re
from collections.abc import Iterable
from itertools import groupby

_URL_SECRET = re.compile(r"(?<=://)[^/\s:@]+:[^\s@]+(?=@)|(?<=[?&])[\w-]+=[^\s&\"']+")
_SETTING_SECRET = re.compile(
    r"""(?i)(\bspark\.[\w.-]*(?:key|secret|password|token|credential)[\w.-]*['"]?\s*[=:]\s*)\S+"""
)


class InputError(ValueError):
    """A bad call or bad input. The message names the cause and the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


def redact(text: str) -> str:
    """Hide the `user:password` and the query parameters of any URL in `text`, and the value of a secret setting."""
    return _SETTING_SECRET.sub(r"\1***", _URL_SECRET.sub("***", text) if "://" in text else text)


def listing(values: Iterable[object], most: int = 8) -> str:
    """Quote the first few values, and count the rest."""
    texts = [str(value) for value in values]
    shown = ", ".join(repr(text if len(text) <= 60 else text[:57] + "...") for text in texts[:most])
    return shown if len(texts) <= most else f"{shown} and {len(texts) - most:,} more"


def suggestion(name: str, known: Iterable[str]) -> str:
    """Point to the nearest of the known names, or else list them."""
    names = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    if nearest:
        return f"Did you mean {names[nearest[0]]!r}?"
    return f"Choose from {listing(names.values(), most=30)}."


def days_text(days: Iterable[datetime.date], most: int = 12) -> str:
    """Name days, with `2027-01-03 to 2027-01-09` for a run of them."""
    numbered = enumerate(sorted(set(days)))
    runs = [[day for _, day in run] for _, run in groupby(numbered, lambda pair: pair[1].toordinal() - pair[0])]
    texts = [f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    return ", ".join(texts[:most]) + (f" and {sum(map(len, runs[most:])):,} more" if runs[most:] else "")


def count_of(number: int, noun: str) -> str:
    """Write `1 row` or `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
