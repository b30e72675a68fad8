"""The rows of the `runs` table."""

import platform
import uuid
from dataclasses import dataclass
from datetime import datetime, timezone
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql import SparkSession

from scoretally.evaluation.scan import Scan
from scoretally.spec import Spec
from scoretally.tables import FORMAT_VERSION, Run
from scoretally.version import __version__


@dataclass(frozen=True)
class Start:
    """When a run began, and its id."""

    time: datetime
    run_id: str

    @classmethod
    def now(cls) -> "Start":
        """A run that begins now."""
        time = datetime.now(timezone.utc)
        return cls(time, f"{time:%Y%m%dT%H%M%S}-{uuid.uuid4().hex[:8]}")

    def until_now(self, spark: SparkSession, spec: Spec) -> dict[str, Any]:
        """The columns that all of a run's records share."""
        libraries = {library.__name__: library.__version__ for library in (np, pd, pa)}
        return {
            "run_id": self.run_id,
            "format_version": FORMAT_VERSION,
            "spec": spec.to_json(),
            "versions": {
                "scoretally": __version__,
                "spark": spark.version,
                "python": platform.python_version(),
                **libraries,
            },
            "started_at": self.time,
            "finished_at": datetime.now(timezone.utc),
        }


def run_records(spec: Spec, scan: Scan, start: Start, scans: int, snapshots: dict[str, str]) -> list[Run]:
    """One record for each model, on each day that has usable rows."""
    shared = start.until_now(scan.tally.sparkSession, spec)
    return [
        {
            "date": date,
            "model": model.name,
            **shared,
            "task": model.task,
            "classes": list(model.classes),
            "score_columns": scan.rows.score_columns.get(model.name, []),
            "date_from": date,
            "rolled_up_days": None,
            "scans": scans,
            "snapshots": snapshots,
            "rows_read": totals.read,
            "rows_used": totals.used,
            "rows_unlabelled": totals.failing("unlabelled"),
            "rows_invalid": totals.failing("invalid"),
            "left_out": [
                {"reason": check.reason, "column": check.field.name, "model": check.model, "rows": rows}
                for check, rows in totals.left_out.items()
            ],
        }
        for date, totals in zip_longest(spec.days, scan.audit.days)
        if totals.used
        for model in scan.rows.models
    ]
