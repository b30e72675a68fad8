"""Users' own metrics, as they write them."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from scoretally.errors import suggestion
from scoretally.metrics.catalog import CLASS_METRICS, METRICS, gap_source, named
from scoretally.metrics.counts import OUTCOMES
from scoretally.metrics.expressions import Definition, expand_definition
from scoretally.spec.options import by_key, several

MAX_DEFINITIONS = 50
#: MLflow takes names of 250 characters, and a metric's name there has its model's and its threshold too.
_LONGEST_NAME = 100


def _by_name(value: Any) -> Any:
    expressions = {str(name).strip(): str(text) for name, text in by_key(value).items()}
    if not isinstance(value, Mapping) and len(expressions) < len(list(several(value))):
        raise ValueError("two definitions have the same name")
    return expressions


def _checked(expressions: dict[str, str]) -> dict[str, str]:
    for name in expressions:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            raise ValueError(f"a metric's name has only letters, digits and _, and {name!r} is none")
        if len(name) > _LONGEST_NAME:
            raise ValueError(f"a metric's name has at most {_LONGEST_NAME} characters")
        is_taken = (
            named(gap_source(name)) or named(f"best_{name}") or name in (*OUTCOMES, *(m.name for m in CLASS_METRICS))
        )
        if (
            is_taken
            or name.startswith(("best_", "estimated_"))
            or name.removesuffix("_threshold") in {*expressions} - {name}
        ):
            raise ValueError(f"the name {name!r} is taken")
    for definition in definitions_of(expressions, ()):
        for name in definition.reads:
            if name not in OUTCOMES and not named(name):
                known = (*OUTCOMES, *expressions, *(metric.name for metric in METRICS))
                raise ValueError(f"there is no metric {name!r}. {suggestion(name, known)}")
            if name.startswith("estimated_"):
                raise ValueError(f"{name!r} is an estimate, and a definition takes only what was measured")
    return expressions


def definitions_of(expressions: Mapping[str, str], minimised: Collection[str]) -> tuple[Definition, ...]:
    """The definitions as the metrics take them."""
    return tuple(Definition(name, text, name not in minimised) for name, text in _written_out(*expressions.items()))


@lru_cache
def _written_out(*expressions: tuple[str, str]) -> list[tuple[str, str]]:
    done = dict[str, str]()
    return [(name, expand_definition(name, dict(expressions), done)) for name, _ in expressions]


Definitions = Annotated[
    dict[str, str], BeforeValidator(_by_name), Field(max_length=MAX_DEFINITIONS), AfterValidator(_checked)
]
