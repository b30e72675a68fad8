"""Made-up churn predictions, and the real job run on them."""

import datetime
import shlex
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from scoretally.cli.jobs import run_evaluate
from scoretally.spec import flag
from scoretally.store.local import LocalFolder

DAYS = 14
CHURN_RATE = 0.27
#: Each region's share of the customers, and how far apart the models can tell its churners from the rest.
REGIONS = {
    "North America": (0.36, 1.45),
    "Europe": (0.29, 1.4),
    "Asia Pacific": (0.19, 1.35),
    "Latin America": (0.10, 0.55),
    "Middle East": (0.04, 1.4),
    "Africa": (0.02, 1.3),
}
PLANS = {"basic": 0.55, "plus": 0.3, "pro": 0.15}


def churn_predictions(rows: int, seed: int = 0, *, decay: float = 1.0) -> pa.Table:
    """Customers with `region`, `plan` and `churned`, and two calibrated scores, of which `p_boosted` is the better.

    `decay` is how far the weak region has fallen from the others' level, from 0 to 1.
    """
    random = np.random.default_rng(seed)
    shares, separations = np.array(list(REGIONS.values())).T
    separations = decay * separations + (1 - decay) * np.maximum(separations, 1.3)
    region = random.choice(len(REGIONS), rows, p=shares)
    churned = random.random(rows) < CHURN_RATE
    shared_noise = random.normal(size=rows)

    def score(skill: float) -> np.ndarray:
        separation = skill * separations[region]
        evidence = separation * (churned - 0.5) + 0.8 * shared_noise + 0.6 * random.normal(size=rows)
        return np.asarray(1 / (1 + (1 - CHURN_RATE) / CHURN_RATE * np.exp(-separation * evidence)))

    return pa.table(
        {
            "customer_id": np.arange(rows),
            "region": pa.array(REGIONS).take(region),
            "plan": pa.array(PLANS).take(random.choice(len(PLANS), rows, p=list(PLANS.values()))),
            "churned": churned.astype(np.int32),
            "p_logistic": score(0.9),
            "p_boosted": score(1.05),
        }
    )


def run_demo(folder: Path, rows: int, *, verbose: bool) -> None:
    """Write the data, say which command evaluates it, and run that."""
    predictions = folder / "predictions"
    LocalFolder(str(predictions)).require_writable("dir")
    predictions.mkdir(parents=True, exist_ok=True)
    days = [datetime.date.today() - datetime.timedelta(back) for back in reversed(range(DAYS))]
    daily = (
        churn_predictions(rows, seed, decay=min(1, max(0, seed - 6) / 6)).append_column("day", pa.repeat(day, rows))
        for seed, day in enumerate(days)
    )
    pq.write_table(pa.concat_tables(daily), predictions / "churn.parquet")

    flags = {
        "label": "churned",
        "score": ["logistic=p_logistic", "boosted=p_boosted"],
        "by": ["region"],
        "date_column": "day",
        "from_": str(days[0]),
        "to": str(days[-1]),
        "require": ["roc_auc>=0.6", "not_worse(roc_auc)"],
        "out": str(folder / "metrics"),
        "html": str(folder / "report.html"),
    }
    words = ["scoretally", "evaluate", str(predictions)]
    for name, values in flags.items():
        words += [word for value in ([values] if isinstance(values, str) else values) for word in (flag(name), value)]
    sys.stderr.write(f"Made up {rows:,} customers a day for {DAYS} days. Now running:\n\n  {shlex.join(words)}\n\n")
    run_evaluate({**flags, "input": [str(predictions)], "verbose": verbose})
