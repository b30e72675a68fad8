"""The columns that a spec names."""

from collections import Counter
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from scoretally.errors import InputError
from scoretally.rows.columns import Field, find
from scoretally.spec import Spec

_LENGTHS_SAMPLED = 1000


@dataclass(frozen=True)
class Fields:
    """Each option's columns. `lengths` counts the lengths in the first rows of each column that holds arrays."""

    label: Field
    scores: dict[str, list[Field]]
    predictions: dict[str, Field]
    weight: Field | None
    date: Field | None
    segments: list[Field]
    lengths: dict[str, Counter[int]]

    @classmethod
    def of(cls, source: DataFrame, spec: Spec) -> "Fields":
        """Find them all, so that a wrong name is refused before the scan."""
        label = find(source, spec.label, "label")
        scores = {model: [find(source, name, "score") for name in names] for model, names in spec.score.items()}
        predictions = {model: find(source, name, "prediction") for model, name in spec.prediction.items()}
        weight = find(source, spec.weight, "weight") if spec.weight else None
        date = find(source, spec.date_column, "date_column") if spec.date_column else None
        segments = [find(source, name, "bucket" if name in spec.bucket else "by") for name in spec.segment_columns]
        for field in segments:
            field.require(T.AtomicType, T.NullType, wanted="a column of single values")
        arrays = [field for field in (label, *predictions.values(), *(s[0] for s in scores.values())) if field.is_array]
        return cls(label, scores, predictions, weight, date, segments, {f.name: _lengths(source, f) for f in arrays})

    @property
    def of_classes(self) -> list[Field]:
        """The label, then the predictions."""
        return [self.label, *self.predictions.values()]

    @property
    def single_scores(self) -> dict[str, Field]:
        """The column of each model that gives one number a row."""
        return {model: own[0] for model, own in self.scores.items() if len(own) == 1 and not own[0].is_array}

    def width(self, model: str) -> int:
        """How many scores a model gives each row."""
        first, *others = self.scores[model]
        if others or not first.is_array:
            return 1 + len(others)
        if not self.lengths[first.name]:
            raise InputError(f"{first.name!r} is empty in every row, or the input has no rows.")
        return self.lengths[first.name].most_common(1)[0][0]


def _lengths(source: DataFrame, field: Field) -> Counter[int]:
    sizes = source.where(field.value.isNotNull()).select(F.size(field.array))
    return Counter(size for (size,) in sizes.take(_LENGTHS_SAMPLED))
