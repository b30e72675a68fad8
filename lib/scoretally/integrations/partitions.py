"""The partitions of the catalog's tables, and which of them a run replaces.

A table is partitioned by `date` and `model_key`. A model's key is the stem of its files in the store, which has nothing
but ASCII letters, digits, `_` and `-`. The rows that set a challenger against its champion have a key of their own,
made of both. So a rerun of either model removes them, and never has to rewrite rows of the other.
"""

import datetime
import operator
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache, reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from scoretally import tables
from scoretally.spec import Spec
from scoretally.store.layout import stem_of
from scoretally.tables import Run

COLUMNS = ("date", "model_key")
#: A `date` and a `model_key`.
Partition = tuple[datetime.date, str]


def own_partitions(runs: Sequence[Run]) -> set[Partition]:
    """The partition of each run's model and day."""
    return {(run["date"], stem_of(run["model"])) for run in runs}


def replaced_partitions(table: str, runs: Sequence[Run], replaced: Sequence[Run]) -> set[Partition]:
    """The partitions of one table that some runs overwrite or empty, given the published runs that they replace."""
    if table not in tables.WITH_VERDICTS:
        return own_partitions(runs)
    written = {
        (run["date"], key) for run in runs for model, key in _pairs(run["spec"]).items() if model == run["model"]
    }
    return own_partitions(runs) | written | (_paired_partitions(replaced) - _paired_partitions(runs))


def with_model_key(table: str, rows: DataFrame, runs: Sequence[Run]) -> DataFrame:
    """Some runs' rows of one table, with the column `model_key`."""
    key = _looked_up({run["model"]: stem_of(run["model"]) for run in runs}, F.col("model"))
    pairs = {run["run_id"] + run["model"]: _pairs(run["spec"]).get(run["model"]) for run in runs}
    if table in tables.WITH_VERDICTS and (pairs := {run: pair for run, pair in pairs.items() if pair}):
        key = F.coalesce(F.when(is_against_champion(table), _looked_up(pairs, F.concat("run_id", "model"))), key)
    return rows.withColumn("model_key", key)


def is_against_champion(table: str) -> Column:
    """The condition that a row of one of `tables.WITH_VERDICTS` sets a challenger against its champion."""
    return F.col("gate").startswith("not_worse") if table == "gates" else F.lit(True)


def is_in(partitions: Collection[Partition]) -> Column:
    """The condition that a row is in one of some partitions."""
    days: dict[str, list[datetime.date]] = defaultdict(list)
    for day, key in sorted(partitions):
        days[key].append(day)
    return reduce(operator.or_, ((F.col("model_key") == key) & F.col("date").isin(own) for key, own in days.items()))


def _paired_partitions(runs: Sequence[Run]) -> set[Partition]:
    """The partitions of the pairs that some runs are in, as the challenger or as the champion."""
    found = set()
    for run in runs:
        pairs = _pairs(run["spec"])
        found |= {(run["date"], key) for key in ([pairs[run["model"]]] if run["model"] in pairs else pairs.values())}
    return found


@lru_cache
def _pairs(spec_as_json: str) -> dict[str, str]:
    """For each of a job's challengers, the key of its rows against the champion."""
    spec = Spec.from_json(spec_as_json)
    champion = spec.models[spec.champion_position]
    return {model: f"{stem_of(model)}-vs-{stem_of(champion)}" for model in spec.models if model != champion}


def _looked_up(values: Mapping[str, object], key: Column) -> Column:
    return F.try_element_at(F.create_map(*(F.lit(each) for pair in values.items() for each in pair)), key)
