"""Quality gates, as users write them."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, BeforeValidator

from scoretally.errors import listing, suggestion
from scoretally.metrics.catalog import METRICS, named, source_of
from scoretally.spec.options import Name, Names, Options, several

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_RULE = re.compile(
    rf"(?:(?P<kind>drop|not_worse)\()?(?P<metric>[\w.%]+)(?:@(?P<threshold>{_NUMBER}))?(?(kind)\))"
    rf"(?:(?P<test>[<>]=?)(?P<limit>{_NUMBER}))?"
)
_COMPARED = ("roc_auc", "accuracy", "mae")


def _rule(text: str) -> str:
    parsed = _RULE.fullmatch(re.sub(r"\s", "", text))
    if not parsed or bool(parsed["test"]) == (parsed["kind"] == "not_worse"):
        forms = "'roc_auc>=0.8', 'f1@0.3>0.5', 'drop(roc_auc)<=0.02' or 'not_worse(roc_auc)'"
        raise ValueError(f"write it in quotes, as in {forms}")
    metric = parsed["metric"]
    if not named(source_of(metric)):
        raise ValueError(f"there is no metric {metric!r}. {suggestion(metric, (each.name for each in METRICS))}")
    if parsed["kind"] == "not_worse" and metric not in _COMPARED:
        raise ValueError(f"models are compared only on {listing(_COMPARED)}")
    return parsed[0]


class Gate(Options):
    """A rule, tried on the overall result or on each segment of the slicing `by` that has at least `min_rows`."""

    gate: Annotated[str, AfterValidator(_rule)]
    by: Names = ()
    min_rows: pydantic.NonNegativeInt = 0
    model: Name | None = None

    def _part(self, name: str) -> Any:
        parsed = _RULE.fullmatch(self.gate)
        assert parsed
        return parsed[name]

    @property
    def name(self) -> str:
        """What the `gates` table calls it."""
        return self.gate + (f" by {','.join(self.by)}" if self.by else "")

    @property
    def kind(self) -> str:
        """What is tried: the metric's `value`, its `drop` since the previous day, or that it is `not_worse`."""
        return self._part("kind") or "value"

    @property
    def metric(self) -> str:
        """The metric's name."""
        return str(self._part("metric"))

    @property
    def threshold(self) -> float | None:
        """The one threshold that the gate is about, if it names one."""
        return float(self._part("threshold")) if self._part("threshold") else None

    @property
    def test(self) -> tuple[str, float]:
        """The comparison and the limit."""
        return self._part("test"), float(self._part("limit"))


def _gates(value: Any) -> Any:
    return [each if isinstance(each, Mapping | Gate) else {"gate": each} for each in several(value)]


Gates = Annotated[tuple[Gate, ...], BeforeValidator(_gates)]
