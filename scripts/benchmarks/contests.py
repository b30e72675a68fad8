"""What is timed against what, and the targets."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import data
import peers
import pyarrow.parquet as pq
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import scoretally

M = 1_000_000
COMMAND = Path(sys.executable).with_name("scoretally")
Answer = dict[str, float] | None
#: Makes a data set under a folder, for so many rows and a seed, and gives its path.
Source = Callable[[Path, int, int], str]


@dataclass(frozen=True)
class Job:
    """`run` takes the data's path. It gives one number for each segment where the answers can be compared."""

    name: str
    source: Source
    rows: int
    run: Callable[[str], Answer]
    #: Whether it runs in this process, and so is warmed up on fewer rows first.
    warm: bool = True


@dataclass(frozen=True)
class Match:
    """Our job should be `faster` than the others together by a factor, or `within` a factor of them, or of a second."""

    ours: Job
    others: tuple[Job, ...] = ()
    faster: float | None = None
    within: float | None = None


def whole_report(path: str, metric: str | None = "roc_auc", **options: object) -> Answer:
    """From the files to every table, with one metric brought to the driver, as the peers bring theirs."""
    result = scoretally.evaluate(path, **{"label": "label", "by": "region", **options})
    rows = result.metrics.where(F.col("metric") == (metric or "coverage")).select("segment", "value").toArrow()
    return dict(zip(*rows.to_pydict().values(), strict=True)) if metric else None


def _stored(path: str, out: str | None = None, last: str | None = None) -> None:
    """One day's tables as Parquet, or with a `last` day, a backfill's."""
    days = {"date_column": "day", "from_": "2027-01-01", "to": last} if last else {"date": "2027-01-01"}
    with tempfile.TemporaryDirectory() as temporary:
        scoretally.evaluate(path, label="label", score="score", by="region", out=out or temporary, **days)


def _store_of(source: Source, write: Callable[..., object]) -> Source:
    """The results of a data set, as a source."""

    def store(home: Path, rows: int, seed: int) -> str:
        out = f"{source(home, rows, seed)}-store"
        if not Path(out, "runs").exists():
            write(source(home, rows, seed), out=out)
        return out

    return store


def _rollup(store: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        scoretally.rollup(store, from_="2027-01-01", to="2027-01-30", out=out)


def _command(*words: str) -> Callable[[str], None]:
    def run(path: str) -> None:
        subprocess.run(
            [path + word[2:] if word.startswith("{}") else word for word in words],
            check=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    return run


def _counted_exactly(path: str) -> None:
    positives = whole_report(path, "positive_rows", score="score")
    once = (pq.read_table(file, columns=["label"])["label"].to_numpy().sum() for file in Path(path).glob("0-*"))
    assert (positives or {})["overall"] == 10 * sum(map(int, once))


def contests(spark: SparkSession) -> dict[str, list[Match]]:
    """Every contest, by name."""
    churn, days = partial(data.dataset, data.churn), partial(data.by_day, 30)

    def ours(name: str, maker: data.Maker, rows: int, **options: object) -> Job:
        scored = {} if "prediction" in options else {"score": "score"}
        return Job(
            name,
            churn if maker is data.churn else partial(data.dataset, maker),
            rows,
            partial(whole_report, **scored | options),
        )

    def beside(job: Job, name: str, run: Callable[..., Answer], *arguments: object, **options: object) -> Job:
        return Job(name, job.source, job.rows, partial(run, *arguments, **options))

    base, small, ten = (ours("Whole report by region", data.churn, rows * M) for rows in (100, 25, 10))
    stored = beside(base, "Whole report, stored", _stored)
    three = [["region"], ["plan"], ["region", "plan"]]
    sliced = ours("By region, by plan and by both", data.churn, 100 * M, by=three)
    mllib = beside(small, "MLlib, one overall AUC", peers.mllib_auc, spark)
    shops = ours("Whole report, 200 rows a segment", data.many_shops, 20 * M)
    per_shop = beside(shops, "applyInPandas, AUC", peers.apply_in_pandas, spark)
    classes = ours(
        "4 predicted classes",
        data.four_classes,
        25 * M,
        metric="f1_weighted",
        prediction="prediction",
        task="multiclass",
    )
    amounts = ours("Regression", data.amounts, 25 * M, metric="r2", prediction="prediction")
    scored = {"metric": None, "label": "class", "score": "scores"}
    month = _store_of(days, partial(_stored, last="2027-01-30"))
    year = _store_of(partial(data.by_day, 365), partial(_stored, last="2027-12-31"))
    report = (COMMAND, "report", "{}", "--html", "{}.html")
    csv = Job("From one CSV file", data.as_csv, 10 * M, ten.run)
    flags = ("--label", "label", "--score", "score", "--by", "region")

    def against_polars(job: Job, engines: Sequence[str] = ("in-memory", "streaming"), **options: object) -> list[Match]:
        return [
            Match(job, (beside(job, f"polars-ds, {each}, AUC", peers.polars_ds, engine=each, **options),), faster=2)
            for each in engines
        ]

    def shape(name: str, maker: data.Maker, within: float, **options: object) -> Match:
        return Match(ours(name, maker, 100 * M, metric=None, **options), (base,), within=within)

    def program(name: str, rows: int, *words: object, source: Source = churn) -> Job:
        return Job(name, source, rows, _command(*map(str, words)), warm=False)

    return {
        "floor": [Match(base, (beside(base, "Spark sums the columns", peers.scan, spark),), within=4)],
        "polars": against_polars(base),
        "stored": [Match(stored, (base,))],
        "shapes": [
            *against_polars(ours("Fraud in 120 numbered stores", data.fraud, 100 * M), engines=["streaming"]),
            *against_polars(ours("Saturated floats in 500 files", data.saturated, 100 * M), engines=["streaming"]),
        ],
        "pandas": [Match(small, (beside(small, "applyInPandas, AUC", peers.apply_in_pandas, spark),), faster=5)],
        "mllib": [
            Match(small, (mllib,), faster=50),
            Match(ours("Exact mode", data.churn, 25 * M, tolerance=0), (mllib,), faster=5),
        ],
        "slicings": against_polars(sliced, slicings=three),
        "six-slicings": [shape("Six slicings", data.six_columns, 6, by=["region", "plan", *"abcd"])],
        "billion": [Match(Job(base.name, data.ten_times, 1000 * M, _counted_exactly), (base,), within=11)],
        "segments": [
            Match(shops, (per_shop,), faster=5),
            Match(ours("The same, AUC alone", data.many_shops, 20 * M, metrics="roc_auc"), (per_shop,)),
            Match(beside(shops, "The whole report, stored", _stored), (per_shop,)),
        ],
        "skew": [
            shape("One segment has 90%", data.one_big_region, 1.3),
            shape("One score has 90%", data.one_big_score, 1.3),
        ],
        "narrow": [shape("Narrow scores, refined", data.narrow, 2.5)],
        "decisions": [
            Match(
                ours(
                    "With every option for decisions",
                    data.churn,
                    100 * M,
                    at_precision=0.6,
                    at_fpr=0.01,
                    top="1%",
                    cost_fp=1,
                    cost_fn=5,
                ),
                (
                    ours(
                        "Without the metrics for decisions",
                        data.churn,
                        100 * M,
                        metrics="roc_auc,f1,log_loss,brier,mcc",
                    ),
                ),
                within=1.15,
            ),
            shape("Two models, compared", data.two_models, 3, score={"a": "score", "b": "rival"}),
        ],
        "tasks": [
            Match(classes, (beside(classes, "MLlib, four metrics", peers.mllib_multiclass, spark),), faster=2),
            Match(amounts, (beside(amounts, "MLlib, three metrics", peers.mllib_regression, spark),), faster=2),
        ],
        "classes": [
            Match(ours("10 scored classes", data.ten_classes, 10 * M, **scored), (ten,), within=10),
            Match(ours("1,000 scored classes", data.thousand_classes, 200_000, **scored)),
        ],
        "backfill": [
            Match(Job("Backfill of 30 days", days, 100 * M, partial(_stored, last="2027-01-30")), (stored,), within=2)
        ],
        "rollup": [
            Match(Job("Rollup of 30 days", month, 100 * M, _rollup), (Job("The same", month, 10 * M, _rollup),))
        ],
        "csv": [Match(csv, (beside(csv, "Spark reads it", peers.scan_csv, spark), ten), within=1.5)],
        "small": [
            Match(
                program("The command", 1000, COMMAND, "evaluate", "{}", *flags),
                (program("Bare Spark and one UDF", 1000, sys.executable, "-c", peers.BARE_START, "{}"),),
                within=1.5,
            ),
            Match(Job("A warm Python call", churn, 1000, _small_call), within=1.5),
            Match(program("--help", 1000, COMMAND, "--help"), within=0.3),
        ],
        "interfaces": [
            Match(program("The command", 100 * M, COMMAND, "evaluate", "{}", *flags), (base,)),
            Match(program("spark-submit", 100 * M, *_submit(), "{}", *flags), (base,)),
        ],
        "reading": [
            Match(
                program("show, a year of days", M, COMMAND, "show", "{}", "--history", "roc_auc", source=year), within=2
            ),
            Match(program("report, 50 segments, 90 days", M, *report, source=year), within=3),
            Match(
                program(
                    "report, 100,000 segments",
                    M,
                    *report,
                    source=_store_of(partial(data.dataset, data.tiny_shops), _stored),
                )
            ),
        ],
    }


def _small_call(path: str) -> None:
    scoretally.evaluate(path, label="label", score="score", by="region").value("roc_auc")


def _submit() -> list[object]:
    root = Path(__file__).parents[2]
    local = ["--master", "local[*]", "--conf", "spark.ui.enabled=false", "--driver-java-options", "-XX:+UseParallelGC"]
    return [
        shutil.which("spark-submit"),
        *local,
        "--properties-file",
        root / "conf" / "spark-defaults.conf",
        root / "jobs" / "evaluate.py",
    ]
