"""Made-up predictions for the benchmark, written once and then reused."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

REGIONS = 50
ROWS_A_FILE = 5_000_000

Columns = dict[str, np.ndarray | pa.Array]
Maker = Callable[[np.random.Generator, int], Columns]


def churn(random: np.random.Generator, rows: int) -> Columns:
    """A continuous, calibrated score, and about 27% positives."""
    score = 1 / (1 + np.exp(-random.normal(-1.35, 1.4, rows)))
    return {"label": (random.random(rows) < score).astype(np.int32), "score": score}


def four_classes(random: np.random.Generator, rows: int) -> Columns:
    """Predicted classes as MLlib has them, right about three times in four."""
    label = random.choice(4, rows, p=[0.55, 0.2, 0.15, 0.1]).astype(float)
    return {"label": label, "prediction": np.where(random.random(rows) < 0.67, label, random.integers(0, 4, rows))}


def amounts(random: np.random.Generator, rows: int) -> Columns:
    """Skewed prices, and estimates of them."""
    label = random.lognormal(4, 1, rows)
    return {"label": label, "prediction": label * random.lognormal(0, 0.2, rows)}


def ten_classes(random: np.random.Generator, rows: int) -> Columns:
    """An array of ten probabilities, and beside it a binary problem, for comparison on the same rows."""
    return {**_scored_classes(random, rows, 10), **churn(random, rows)}


def thousand_classes(random: np.random.Generator, rows: int) -> Columns:
    """An array of a thousand probabilities."""
    return _scored_classes(random, rows, 1000)


def _scored_classes(random: np.random.Generator, rows: int, classes: int) -> Columns:
    shares = np.exp(random.normal(0, 1.5, (rows, classes)))
    shares /= shares.sum(axis=1, keepdims=True)
    label = (shares.cumsum(axis=1)[:, :-1] < random.random((rows, 1))).sum(axis=1)
    return {"class": label, "scores": pa.ListArray.from_arrays(np.arange(rows + 1) * classes, shares.ravel())}


def by_day(home: Path, rows: int, seed: int, days: int = 30) -> str:
    """Churn predictions in a folder for each day, from the first of January."""
    folder = home / f"days-{days}-{rows}-{seed}"
    for index in range(days):
        day = folder / f"day={np.datetime64('2027-01-01') + index}"
        if not day.exists():
            Path(dataset(folder, churn, rows // days, seed * 1000 + index)).rename(day)
    return str(folder)


def dataset(home: Path, maker: Maker, rows: int, seed: int) -> str:
    """A folder of Parquet files with the maker's columns, a `plan`, and a `region` whose sizes follow Zipf's law."""
    folder = home / f"{maker.__name__}-{rows}-{seed}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        shares = 1 / np.arange(1, REGIONS + 1)
        regions = pa.array([f"region-{index:02}" for index in range(REGIONS)])
        a_file = ROWS_A_FILE // (200 if maker is thousand_classes else 1)
        for start in range(0, rows, a_file):
            size, random = min(a_file, rows - start), np.random.default_rng([seed, start])
            columns = {
                "region": regions.take(random.choice(REGIONS, size, p=shares / shares.sum())),
                "plan": pa.array(["free", "basic", "plus", "pro"]).take(random.integers(0, 4, size)),
                **maker(random, size),
            }
            pq.write_table(pa.table(columns), folder / f"part-{start:012}.parquet", row_group_size=a_file // 5)
        (folder / "_SUCCESS").touch()
    return str(folder)
