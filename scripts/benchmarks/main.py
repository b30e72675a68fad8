"""Time scoretally beside its peers, warm, in one run. The ratios are the result; seconds vary with the machine."""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import data
import peers
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

import scoretally
from scoretally.session import start

#: A job gives one number for each segment, where it has any, so that the answers can be compared too.
Job = Callable[[str], dict[str, float] | None]


@dataclass(frozen=True)
class Contest:
    """Our job and its rivals on one data set. A rival's target is how many times as long as us it should take."""

    maker: data.Maker
    rows: int
    ours: Job
    rivals: dict[str, tuple[Job, float | None]]


def whole_report(path: str, metric: str = "roc_auc", **options: object) -> dict[str, float]:
    """From the files to every table, stored as Parquet."""
    with tempfile.TemporaryDirectory() as out:
        scoretally.evaluate(path, **{"label": "label", "by": "region", **options}, out=out, date="2027-01-01")
        rows = pq.read_table(f"{out}/metrics", filters=[("metric", "=", metric)]).to_pydict()
    return dict(zip(rows["segment"], rows["value"], strict=True))


def unchecked(job: Job) -> Job:
    """A job whose answer is to another question, and so is not compared with ours."""
    return lambda path: job(path) and None


def contests(spark: SparkSession) -> dict[str, Contest]:
    """Every contest, by name."""
    binary = partial(whole_report, score="score")
    scored_classes = partial(whole_report, metric="accuracy", label="class", score="scores")
    floor = {"Spark sums the columns": (partial(peers.scan, spark), None)}
    return {
        "polars": Contest(
            data.churn,
            100_000_000,
            binary,
            {
                **floor,
                "polars-ds, in memory": (partial(peers.polars_ds, engine="in-memory"), 1.5),
                "polars-ds, streaming": (partial(peers.polars_ds, engine="streaming"), 1.5),
            },
        ),
        "pandas": Contest(
            data.churn,
            25_000_000,
            binary,
            {**floor, "applyInPandas with scikit-learn": (partial(peers.apply_in_pandas, spark), 3)},
        ),
        "mllib": Contest(data.churn, 25_000_000, binary, {"MLlib, one AUC": (partial(peers.mllib_auc, spark), 40)}),
        "multiclass": Contest(
            data.four_classes,
            25_000_000,
            partial(whole_report, metric="f1_weighted", prediction="prediction", task="multiclass"),
            {"MLlib, four metrics": (partial(peers.mllib_multiclass, spark), 2)},
        ),
        "regression": Contest(
            data.amounts,
            25_000_000,
            partial(whole_report, metric="r2", prediction="prediction"),
            {"MLlib, three metrics": (partial(peers.mllib_regression, spark), 2)},
        ),
        "10-classes": Contest(
            data.ten_classes, 10_000_000, scored_classes, {"scoretally, binary": (unchecked(binary), 0.1)}
        ),
        "1000-classes": Contest(data.thousand_classes, 200_000, scored_classes, {}),
        "1000-curves": Contest(
            data.thousand_classes, 50_000, partial(scored_classes, metrics="roc_auc_ovr", by=()), {}
        ),
    }


def timed(job: Job, path: str, warm_up: str, repeats: int) -> tuple[float, dict[str, float] | None]:
    """The median time after warming up. A job that takes over half a minute is timed once."""
    for _ in range(3):
        job(warm_up)
    seconds: list[float] = []
    while len(seconds) < repeats and max(seconds, default=0) < 30:
        began = time.perf_counter()
        answer = job(path)
        seconds.append(time.perf_counter() - began)
    return statistics.median(seconds), answer


def hold(name: str, contest: Contest, arguments: argparse.Namespace) -> None:
    """Run one contest and print its rows."""
    rows = int(contest.rows * arguments.scale)
    path, warm_up = (data.dataset(arguments.data, contest.maker, size, arguments.seed) for size in (rows, rows // 20))
    ours, our_answer = timed(contest.ours, path, warm_up, arguments.repeats)
    print(f"| {name} | {rows:,} | scoretally | {ours:.2f} | | | |", flush=True)
    for rival, (job, target) in contest.rivals.items():
        seconds, answer = timed(job, path, warm_up, arguments.repeats)
        verdict = "" if target is None else f"{target:g}x {'met' if seconds / ours >= target else 'MISSED'}"
        gap = f"{max(abs(value - our_answer[key]) for key, value in answer.items()):.0e}" if answer else ""
        print(f"| | | {rival} | {seconds:.2f} | {seconds / ours:.2f}x | {verdict} | {gap} |", flush=True)


def main() -> None:
    """Run the contests asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("contests", nargs="*", help="which to run; all by default")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir()) / "scoretally-benchmark")
    parser.add_argument("--scale", type=float, default=1.0, help="a factor on the number of rows")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--heap", default="2g")
    arguments = parser.parse_args()

    known = contests(start({"spark.driver.memory": arguments.heap}))
    if unknown := set(arguments.contests) - set(known):
        sys.exit(f"No contest {', '.join(unknown)}. There are: {', '.join(known)}.")
    print("| Contest | Rows | Job | Seconds | Its time / ours | Target | Largest difference |\n" + "|---" * 7 + "|")
    for name in arguments.contests or known:
        hold(name, known[name], arguments)


if __name__ == "__main__":
    main()
