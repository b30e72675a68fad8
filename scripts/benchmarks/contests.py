"""What is timed against what on Spark, and the targets."""

import sys
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import baseline
import data
import lakes
import ours
import peers
import publishing
from matches import Answer, Job, Match, Session, Source

M = 1_000_000
_ROOT, _BIN = Path(__file__).parents[2], Path(sys.executable).parent


@cache
def _files(maker: data.Maker) -> Source:
    """A maker's Parquet files. It is one object for each maker, so that jobs on the same rows can be recognised."""
    return partial(data.dataset, maker)


def _report(name: str, maker: data.Maker, rows: int, **options: object) -> Job:
    """The whole default report, by region unless the options say otherwise."""
    scored = {} if "prediction" in options else {"score": "score"}
    return Job(name, _files(maker), rows, partial(ours.whole_report, **scored | options))


def _beside(job: Job, name: str, run: Callable[..., object], **options: object) -> Job:
    """Other work on a job's data, in its session."""
    return Job(name, job.source, job.rows, partial(run, **options), session=job.session)


def _peer(job: Job, name: str, run: Callable[..., Answer], **options: object) -> Job:
    """A peer that takes many seconds, to which a second warm-up would make no difference."""
    return replace(_beside(job, name, run, **options), warm_ups=1)


def _polars(job: Job, **options: object) -> tuple[Job, ...]:
    engines = ("in-memory", "streaming")
    return tuple(_peer(job, f"polars-ds, {each}, AUC", peers.polars_ds, engine=each, **options) for each in engines)


def _against_polars(job: Job, faster: float, **options: object) -> Match:
    """A match against whichever of polars-ds's engines is the faster on the job."""
    return Match(job, _polars(job, **options), faster=faster, quickest=True)


def _against_baseline(job: Job, **target: float) -> Match:
    # Its JVM is younger than ours, which earlier contests have warmed, so it is given more time to compile.
    earlier = replace(job, name=f"Commit {baseline.COMMIT}", session="baseline", warm_ups=4)
    return Match(job, (earlier,), **target)


def _from_lake(name: str, source: Source, session: Session, input_format: str) -> Match:
    job = replace(_main, name=name, source=source, session=session)
    scan = _beside(job, "Spark's bare scan of it", peers.scan, input_format=input_format)
    return Match(job, (scan,), within=2, referee=_exact_aucs)


def _program(name: str, rows: int, *words: object) -> Job:
    """A command, timed as a whole process."""
    return Job(name, _files(data.churn), rows, partial(ours.command, words), warm_ups=0)


def _reading(name: str, store: Source, *words: object) -> Job:
    """A command that reads a store. No Spark is started for it, since a young JVM would take one of the cores."""
    return replace(_program(name, M, *words), source=store, session="none")


_main, _quarter, _tenth = (_report("Whole report by region", data.churn, rows * M) for rows in (100, 25, 10))
_scan = _beside(_main, "Spark's bare scan", peers.scan)
_stored = _beside(_main, "Whole report, stored", ours.stored_report)
_polars_on_main = _polars(_main)
_exact_aucs = _polars_on_main[-1]
_three = [["region"], ["plan"], ["region", "plan"]]
_models = _report("Two compared models", data.two_models, 100 * M, of_model="a", score={"a": "score", "b": "rival"})
_shops = _report("Whole report, 200 rows a segment", data.many_shops, 20 * M)
_exact = _report("Exact mode", data.churn, 25 * M, tolerance=0)
_polars_on_shops, _polars_on_quarter = _polars(_shops), _polars(_exact)
_mllib_auc = replace(_peer(_quarter, "MLlib, one overall AUC", peers.mllib_auc), session="mllib")
_scored = {"metric": "log_loss", "label": "class", "score": "scores"}
_regression = _report("Regression", data.amounts, 25 * M, metric="r2", prediction="prediction")
_six = _report("Six slicings", data.six_columns, 100 * M, by=["region", "plan", *"abcd"])
_backfill = Job(
    "Backfill of 30 days", partial(data.by_day, 30), 100 * M, partial(ours.stored_report, last="2027-01-30")
)
_billion = replace(
    _report(_main.name, data.churn, 1000 * M, metric="positive_rows"),
    source=data.ten_times,
    check=ours.check_repeated_positives,
)

#: The engine's targets, which a run with no arguments holds.
HEADLINE: dict[str, list[Match]] = {
    "scan": [Match(_main, (_scan,), within=1.5, referee=_exact_aucs)],
    "stored": [Match(_stored, (_scan,), within=0.5, beyond=_main, referee=_exact_aucs)],
    "duckdb": [Match(_main, (_beside(_main, "DuckDB, a bare histogram", peers.duckdb_histogram),))],
    "polars": [Match(_main, _polars_on_main, faster=6, quickest=True)],
    "delta": [_from_lake("From a Delta table", lakes.as_delta, "delta", "delta")],
    "s3": [_from_lake("From S3 on loopback", lakes.on_s3, "s3", "parquet")],
    "dataframe": [_against_baseline(_beside(_main, "From a filtered DataFrame", ours.filtered_report), within=1.1)],
    "fraud": [_against_polars(_report("Fraud in 120 numbered stores", data.fraud, 100 * M), 4)],
    "saturated": [_against_polars(_report("Saturated scores in 500 files", data.saturated, 100 * M), 4)],
    "three-slicings": [
        _against_polars(_report("By region, by plan and by both", data.churn, 100 * M, by=_three), 4, slicings=_three)
    ],
    "pandas": [Match(_quarter, (_peer(_quarter, "applyInPandas, AUC", peers.apply_in_pandas),), faster=12)],
    "mllib": [Match(_quarter, (_mllib_auc,), faster=150)],
    "two-models": [
        Match(
            _models,
            (_beside(_models, "Spark's bare scan", peers.scan, scores=("score", "rival")),),
            within=3.5,
            referee=_polars(_models)[-1],
        )
    ],
    "segments": [
        Match(job, _polars_on_shops, faster=faster, quickest=True)
        for job, faster in ((_shops, 2), (_beside(_shops, "200 rows a segment, stored", ours.stored_report), 1.5))
    ],
    "exact": [
        Match(_exact, _polars_on_quarter, within=2, quickest=True),
        Match(
            _beside(_exact, "Exact mode, stored", ours.stored_report, tolerance=0), _polars_on_quarter, quickest=True
        ),
    ],
    "ten-classes": [_against_baseline(_report("10 scored classes", data.ten_classes, 10 * M, **_scored), faster=3)],
    "regression": [
        _against_baseline(_regression, faster=3),
        _against_baseline(
            _report(
                "Regression, the baseline's metrics",
                data.amounts,
                25 * M,
                metric="r2",
                prediction="prediction",
                metrics="mae,mse,rmse,r2,bias",
            ),
            faster=3,
        ),
    ],
    "narrow": [_against_baseline(_report("Narrow scores", data.narrow, 100 * M), faster=3)],
    "six-slicings": [_against_baseline(_six, faster=3)],
    "backfill": [_against_baseline(_backfill, faster=3)],
    "billion": [Match(_billion, (_main,), within=10)],
}

_decisions = {"at_precision": 0.6, "at_fpr": 0.01, "top": "1%", "cost_fp": 1, "cost_fn": 5}
_no_decisions = {"metrics": "roc_auc,f1,log_loss,brier,mcc"}
_predicted = _report(
    "4 predicted classes", data.four_classes, 25 * M, metric="f1_weighted", prediction="prediction", task="multiclass"
)
_arrays = _report("4 classes in a plain array", data.with_classes, 10 * M, **_scored)
_grouped = _report("With --group", data.customers, 20 * M, metric="grouped_auc", group="user", top_k=10)
_search = Job(
    "--discover in 20 columns",
    _files(data.twenty_features),
    10 * M,
    partial(ours.discovery, columns=data.SEARCHED, engine="spark"),
)
_csv = replace(_tenth, name="From one CSV file", source=data.as_csv)
_month = partial(ours.store_of, _backfill.source, "2027-01-30")
_year = partial(ours.store_of, partial(data.by_day, 365), "2027-12-31")
_five_thousand_shops = partial(ours.store_of, _files(data.many_shops), None)
_tiny_shops = partial(ours.store_of, _files(data.tiny_shops), None)
_published = Job(
    "Spark writes the same tables",
    _files(data.churn),
    M,
    publishing.sparks_own,
    warm_ups=1,
    session="delta",
    load=publishing.evaluated,
)
_command, _flags = _BIN / "scoretally", ("{}", "--label", "label", "--score", "score", "--by", "region")
_on_spark = (_command, "evaluate", "--engine", "spark")
_page = (_command, "report", "{}", "--html", "{}.html")
_submit = (
    *(_BIN / "spark-submit", "--master", "local[*]", "--conf", "spark.ui.enabled=false"),
    *("--driver-java-options", "-XX:+UseParallelGC", "--properties-file", _ROOT / "conf" / "spark-defaults.conf"),
    _ROOT / "jobs" / "evaluate.py",
)

#: Other shapes, tasks and ways in.
FURTHER: dict[str, list[Match]] = {
    "skew": [
        Match(_report("One segment has 90%", data.one_big_region, 100 * M), (_main,), within=1.3),
        Match(_report("One score has 90%", data.one_big_score, 100 * M), (_main,), within=1.3),
    ],
    "decisions": [
        Match(
            _report("With every option for decisions", data.churn, 100 * M, **_decisions),
            (_report("Without the metrics for decisions", data.churn, 100 * M, **_no_decisions),),
            within=1.15,
        )
    ],
    "tasks": [
        Match(_predicted, (_peer(_predicted, "MLlib, four metrics", peers.mllib_multiclass),), faster=2),
        Match(_regression, (_peer(_regression, "MLlib, three metrics", peers.mllib_regression),), faster=2),
    ],
    "shapes": [
        Match(
            _report(name, data.with_classes, 10 * M, metric="log_loss", label="state", score=score),
            (_arrays,),
            within=3,
        )
        for name, score in (("4 classes in a map", "by_class"), ("4 classes as labels and scores", "pairs"))
    ],
    "statistics": [
        Match(
            _report("With --unit", data.customers, 100 * M, unit="user"),
            (_report(_main.name, data.customers, 100 * M),),
            within=2.5,
        ),
        Match(
            _grouped,
            (_peer(_grouped, "Polars, the grouped AUC", peers.polars_grouped_auc, engine="in-memory"),),
            within=4,
        ),
        Match(_search, (replace(_search, rows=M),), within=10),
    ],
    "thousand-classes": [Match(_report("1,000 scored classes", data.thousand_classes, 200_000, **_scored))],
    "rollup": [
        Match(Job("Rollup of 30 days", _month, 100 * M, ours.rollup), (Job("The same", _month, 10 * M, ours.rollup),))
    ],
    "publishing": [
        Match(
            # It runs first, and so warms the JVM for both. Its first warm-up only creates the tables.
            replace(_published, name="Publishing a day of 50 segments to Delta", run=publishing.ours, warm_ups=3),
            (replace(_published, load=publishing.as_frames),),
            within=1.5,
        )
    ],
    "csv": [Match(_csv, (_beside(_csv, "Spark reads it", peers.scan_csv), _tenth), within=1.5)],
    "small": [
        Match(
            _program("The command", 1000, *_on_spark, *_flags),
            (_program("Bare Spark and one UDF", 1000, sys.executable, "-c", peers.BARE_START, "{}"),),
            within=1.5,
        ),
        Match(Job("A warm Python call", _files(data.churn), 1000, ours.one_value), within=1.5),
        Match(_program("--help", 1000, _command, "--help"), within=0.3),
    ],
    "interfaces": [
        Match(_program("The command", 100 * M, *_on_spark, *_flags), (_main,)),
        Match(_program("spark-submit", 100 * M, *_submit, *_flags), (_main,)),
    ],
    "reading": [
        Match(_reading("show, a year of days", _year, _command, "show", "{}", "--history", "roc_auc"), within=1),
        Match(_reading("report, 50 segments, 90 days", _year, *_page), within=3),
        Match(_reading("report, 5,000 segments", _five_thousand_shops, *_page), within=3),
        Match(_reading("report, 100,000 segments", _tiny_shops, *_page)),
    ],
}
