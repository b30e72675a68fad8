"""What makes two runs the same job, so that one may replace the other or their days may be merged."""

import json
from collections.abc import Mapping
from typing import Any

from scoretally.spec.evaluation import Spec, recorded
from scoretally.spec.options import flag

_SAME_ROWS_AND_MEANING = (
    *("where", "date_column", "time_zone", "label", "key", "missing_label", "positive", "classes", "score_type"),
    *("weight", "weight_type", "bucket"),
)


def identity(spec: Spec, model: str) -> dict[str, Any]:
    """The options that decide which rows one model's results are of, and what they mean."""
    return {
        "input": sorted(map(recorded, spec.input)),
        "labels": sorted(map(recorded, spec.labels)),
        **{name: getattr(spec, name) for name in _SAME_ROWS_AND_MEANING},
        "by": sorted(spec.slicing_names[1:]),
        "score": spec.score.get(model),
        "prediction": spec.prediction.get(model),
        "threshold": spec.thresholds_of(model),
    }


def differences(first: Mapping[str, Any], second: Mapping[str, Any], names: tuple[str, str]) -> list[str]:
    """A line for each option in which two identities differ. `names` says whose each is."""

    def shown(value: Any) -> str:
        return "none" if value in (None, (), [], {}) else json.dumps(value, ensure_ascii=False, default=str)

    called = {"input": "INPUT", "score_classes": "the scored classes"}
    return [
        f"  {called.get(name, flag(name))}: {shown(first[name])} {names[0]}, {shown(second[name])} {names[1]}"
        for name in first
        if first[name] != second[name]
    ]
