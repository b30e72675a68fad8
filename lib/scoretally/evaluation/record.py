"""The rows of the `runs` table."""

import platform
from datetime import datetime, timezone
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from scoretally.evaluation.scan import Scan
from scoretally.rows.checks import rows_in
from scoretally.spec import Spec
from scoretally.tables import FORMAT_VERSION
from scoretally.version import __version__


def run_records(spec: Spec, scan: Scan, run_id: str, started: datetime, scans: int) -> list[dict[str, Any]]:
    """One record for each model."""
    left_out = scan.audit.left_out
    shared = {
        "run_id": run_id,
        "format_version": FORMAT_VERSION,
        "spec": spec.to_json(),
        "versions": {
            "scoretally": __version__,
            "spark": scan.tally.sparkSession.version,
            "python": platform.python_version(),
            **{library.__name__: library.__version__ for library in (np, pd, pa)},
        },
        "date_from": spec.date,
        "started_at": started,
        "finished_at": datetime.now(timezone.utc),
        "scans": scans,
        "rows_read": scan.audit.rows_used + sum(left_out.values()),
        "rows_used": scan.audit.rows_used,
        "rows_unlabelled": rows_in("unlabelled", left_out),
        "rows_invalid": rows_in("invalid", left_out),
        "left_out": [
            {"reason": check.reason, "column": check.field.name, "model": check.model, "rows": rows}
            for check, rows in left_out.items()
        ],
    }
    return [
        {
            "model": model.name,
            "task": model.task,
            "classes": list(model.classes),
            "score_columns": scan.rows.score_columns.get(model.name, []),
            **shared,
        }
        for model in scan.rows.models
    ]
