"""Joining labels that arrive apart from their predictions."""

import operator
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from scoretally.errors import InputError, listing
from scoretally.rows.columns import Field, find, is_empty, names_in
from scoretally.spec import Spec


def with_labels(predictions: DataFrame, labels: DataFrame, spec: Spec) -> DataFrame:
    """Each prediction once, with just the columns that the spec names. One with no label has null for it.

    The label comes from `labels`, and so does any other column that the predictions lack.
    """
    if not spec.key:
        raise InputError("--labels needs --key: the column that a label shares with its prediction.")
    ours, theirs = names_in(predictions), names_in(labels)
    wanted = {name.strip().lower(): name for name in spec.columns}
    borrowed = [name for key, name in wanted.items() if name == spec.label or (key in theirs and key not in ours)]
    pairs = [(find(predictions, name, "key"), find(labels, name, "key", "--labels")) for name in spec.key]

    keys = [f"label_key_{index}" for index in range(len(pairs))]
    truth = labels.select(
        *(_comparable(right, left).alias(key) for key, (left, right) in zip(keys, pairs, strict=True)),
        *(find(labels, name, "label", "--labels").value.alias(name) for name in borrowed),
    ).dropna(subset=keys)
    if repeated := truth.groupBy(*keys).count().where("count > 1").take(3):
        examples = listing(",".join(map(str, row[:-1])) for row in repeated)
        raise InputError(
            f"--labels has more than one row for some values of {','.join(spec.key)!r}, such as {examples}. "
            "Each would count its prediction again. Keep one row a key, or add to --key what tells them apart."
        )

    own = [find(predictions, name, "labels").value for name in wanted.values() if name not in borrowed]
    matches = [_comparable(left, right) == F.col(key) for key, (left, right) in zip(keys, pairs, strict=True)]
    return predictions.select(own).join(truth, reduce(operator.and_, matches), "left").drop(*keys)


def _comparable(field: Field, other: Field) -> Column:
    """A key in a type that it shares with the other side's. Text is read as the other's type, and blank is null."""
    field.require(T.AtomicType, wanted="a column of single values")
    value = field.value
    if field.kind != other.kind and not all(isinstance(each.kind, T.NumericType) for each in (field, other)):
        typed = [each.kind for each in (field, other) if not isinstance(each.kind, T.StringType)]
        value = field.parsed(typed[0].simpleString() if len(typed) == 1 else "STRING")
    return F.when(~is_empty(field.value, field.kind), value)
