"""`scoretally.load`: a store's tables in pandas."""

import datetime
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoretally import tables
from scoretally.errors import InputError, format_days, suggestion, with_python_argument_names
from scoretally.excerpt import segment_named
from scoretally.report.summary import choose
from scoretally.spec import Spec
from scoretally.spec.stored import Selection
from scoretally.store.reading import Store, describe
from scoretally.store.source import StoredSource, require_stored
from scoretally.tables import Run


class Stored(Mapping[str, pd.DataFrame]):
    """The tables of a store's complete days, as `stored.metrics` or `stored["metrics"]`. Each is read on first use.

    Each segment column is a column here, in place of `segment_keys`. It is null for a null value, and in the rows of
    slicings that do not use it. If a table has a column of that name already, it gets the suffix `_segment`.
    """

    def __init__(self, store: Store, runs: Sequence[Run]) -> None:
        self._store, self._runs = store, runs
        self._read: dict[str, pd.DataFrame] = {}

    def __getitem__(self, table: str) -> pd.DataFrame:
        if table not in tables.FOR_USERS:
            raise KeyError(table)
        if table not in self._read:
            self._read[table] = self._expanded(self._store.read(table, self._runs)).to_pandas()
        return self._read[table]

    def __getattr__(self, table: str) -> pd.DataFrame:
        if table not in tables.FOR_USERS:
            raise AttributeError(f"There is no table {table!r}. {suggestion(table, tables.FOR_USERS)}")
        return self[table]

    def __iter__(self) -> Iterator[str]:
        return iter(tables.FOR_USERS)

    def __len__(self) -> int:
        return len(tables.FOR_USERS)

    def __repr__(self) -> str:
        return f"<Stored {format_days(run['date'] for run in self._runs)}: {', '.join(self)}>"

    def history(
        self, metric: str, *, segment: Mapping[str, Any] | None = None, threshold: float | None = None
    ) -> pd.DataFrame:
        """One metric of one segment, with a row for each day and a column for each model."""
        segments = segment_named(Spec.from_json(self._runs[-1]["spec"]), segment or {})
        rows = StoredSource(self._store, self._runs, keyed=False).of_segments("metrics", segments)
        if rows.empty:
            raise InputError(f"There is no segment {segment}.")
        rows = choose(choose(rows, "metric", metric), "threshold", threshold)
        return rows.pivot(index="date", columns="model", values="value")

    def _expanded(self, rows: pa.Table) -> pa.Table:
        if "segment_keys" not in rows.column_names:
            return rows
        specs = map(Spec.from_json, {run["run_id"]: run["spec"] for run in self._runs}.values())

        def searched(spec: Spec) -> tuple[str, ...]:
            return spec.discover if "q_value" in rows.column_names else ()

        place, keys = rows.column_names.index("segment_keys"), rows["segment_keys"]
        rows = rows.drop_columns("segment_keys")
        for at, name in enumerate(
            dict.fromkeys(name for spec in specs for name in (*spec.segment_columns, *searched(spec)))
        ):
            called = f"{name}_segment" if name in rows.column_names else name
            rows = rows.add_column(place + at, called, pc.map_lookup(keys, name, "first"))
        return rows


@with_python_argument_names
def load(
    out: str | os.PathLike[str],
    *,
    date: str | datetime.date | None = None,
    from_: str | datetime.date | None = None,
    to: str | datetime.date | None = None,
    model: str | Sequence[str] | None = None,
    allow_missing_days: bool = False,
) -> Stored:
    """Open a store, or some of its days and models. A local one needs no Spark.

    A day that was not written to its end raises `InputError`, unless `allow_missing_days` leaves it out.

    Example::

        stored = scoretally.load("metrics/")
        stored.metrics.query("metric == 'roc_auc' and region == 'EU'")
        stored.history("roc_auc")
    """
    chosen = Selection.parse({"store": out, "date": date, "from_": from_, "to": to, "model": model})
    store = Store.at(chosen.store)
    stored = store.stored_days()
    runs, unfinished = store.runs(days := chosen.among(stored), chosen.model)
    if unfinished and not allow_missing_days:
        raise InputError(f"{describe(unfinished)} To read the rest, pass allow_missing_days=True.")
    require_stored(runs, chosen.model, days, stored)
    return Stored(store, runs)
