"""Building the rows of the `runs` table, and the `Naming` for the other tables."""

import platform
import uuid
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoretally.engines.flow import Engine
from scoretally.evaluation.scanning import Scan
from scoretally.kernel.plan import ModelColumns, Reading
from scoretally.spec import Spec
from scoretally.stages.naming import Naming
from scoretally.tables import FORMAT_VERSION, SCORE_DIFFERENCE_SIGN, Run
from scoretally.tasks.cells import NEGATIVE, POSITIVE
from scoretally.version import __version__


@dataclass(frozen=True)
class Start:
    """When a run began, and its id."""

    time: datetime
    run_id: str

    @classmethod
    def now(cls) -> "Start":
        """Return the start of a run that begins now, with a new id."""
        time = datetime.now(timezone.utc)
        return cls(time, f"{time:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}")

    def until_now(self, engine: Engine, spec: Spec) -> dict[str, Any]:
        """Return the columns that all of a run's records share, with now as the finishing time."""
        libraries = {library.__name__: library.__version__ for library in (np, pd, pa)}
        return {
            "run_id": self.run_id,
            "format_version": FORMAT_VERSION,
            "spec": spec.to_json(),
            "versions": {
                "scoretally": __version__,
                **engine.versions(),
                "python": platform.python_version(),
                **libraries,
            },
            "started_at": self.time,
            "finished_at": datetime.now(timezone.utc),
        }


def naming_of(spec: Spec, run_id: str = "") -> Naming:
    """Return the names of a run's days, models and slicings, by index."""
    first_day = spec.days[0] if spec.days else None
    return Naming(first_day, spec.models, run_id, spec.segment_columns, spec.tallied_slicings, len(spec.slicings))


def run_records(spec: Spec, scan: Scan, shared: dict[str, Any]) -> list[Run]:
    """Return a row of `runs` for each model on each day that has usable rows."""
    reading = scan.plan.reading
    return [
        {
            "date": date,
            "model": model.name,
            **shared,
            "task": reading.task_name,
            "classes": list(reading.classes),
            "score_columns": _score_columns(model, reading.positions[index], reading),
            "date_from": date,
            "rolled_up_days": None,
            "independent_days": None,
            "fingerprint": f"{scan.fingerprints[index][day]:016x}",
            "rows_read": totals.read,
            "rows_used": totals.used,
            "rows_unlabelled": totals.failing("unlabelled"),
            "rows_invalid": totals.failing("invalid"),
            "left_out": [
                {"reason": check.reason, "column": check.column, "model": check.model, "rows": rows}
                for check, rows in totals.left_out.items()
            ],
        }
        for day, (date, totals) in enumerate(zip_longest(spec.days, scan.days))
        if totals.used
        for index, model in enumerate(scan.plan.columns.models)
    ]


def _score_columns(model: ModelColumns, positions: tuple[int, ...], reading: Reading) -> list[str]:
    """Return, for each scored class, the column or array element that its score is read from."""
    names = [column.name for column in model.scores]
    if not model.has_several_scores:
        return names
    keys = {name: key for key, name in reading.aliases.get(model.classes.name, {}).items()} if model.classes else {}
    places = [
        names[at] if names[1:] else f"{names[0]}[{keys.get(name, name) if model.classes else at}]"
        for at, name in zip(positions, reading.classes, strict=True)
    ]
    if reading.is_binary and not reading.scores_are_probabilities:
        return [f"{places[POSITIVE]}{SCORE_DIFFERENCE_SIGN}{places[NEGATIVE]}"]
    return places[reading.is_binary :]
