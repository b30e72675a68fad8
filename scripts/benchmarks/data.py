"""Made-up predictions for the benchmark, written once and then reused."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

REGIONS = 50
ROWS_A_FILE = 5_000_000

Maker = Callable[[np.random.Generator, int], dict[str, np.ndarray]]


def churn(random: np.random.Generator, rows: int) -> dict[str, np.ndarray]:
    """A continuous, calibrated score, and about 27% positives."""
    score = 1 / (1 + np.exp(-random.normal(-1.35, 1.4, rows)))
    return {"label": (random.random(rows) < score).astype(np.int32), "score": score}


def dataset(home: Path, maker: Maker, rows: int, seed: int) -> str:
    """A folder of Parquet files with the maker's columns, a `plan`, and a `region` whose sizes follow Zipf's law."""
    folder = home / f"{maker.__name__}-{rows}-{seed}"
    if not (folder / "_SUCCESS").exists():
        folder.mkdir(parents=True, exist_ok=True)
        shares = 1 / np.arange(1, REGIONS + 1)
        regions = pa.array([f"region-{index:02}" for index in range(REGIONS)])
        for start in range(0, rows, ROWS_A_FILE):
            size, random = min(ROWS_A_FILE, rows - start), np.random.default_rng([seed, start])
            columns = {
                "region": regions.take(random.choice(REGIONS, size, p=shares / shares.sum())),
                "plan": pa.array(["free", "basic", "plus", "pro"]).take(random.integers(0, 4, size)),
                **maker(random, size),
            }
            pq.write_table(pa.table(columns), folder / f"part-{start:012}.parquet", row_group_size=1_000_000)
        (folder / "_SUCCESS").touch()
    return str(folder)
