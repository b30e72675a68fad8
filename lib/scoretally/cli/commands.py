"""The commands and their flags. The heavy imports wait until a command runs, so that `--help` is quick."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from scoretally.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


class Format(str, Enum):
    """What goes to standard output."""

    TABLE = "table"
    JSON = "json"
    CSV = "csv"


def _flag(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


# Values stay text here. The spec checks them, in the same words for flags, YAML and Python.
One = str | None
Many = list[str] | None
OutputFormat = Annotated[Format | None, _flag("table|json|csv", "A summary (default), or the metrics rows.")]
SparkConf = Annotated[Many, _flag("KEY=VALUE", "A Spark setting. Repeatable.")]
Verbose = Annotated[bool | None, typer.Option("--verbose", help="Show Spark's log, and the trace of a failure.")]
Store = Annotated[str, typer.Argument(metavar="OUT", help="The folder that --out wrote.", show_default=False)]
From = Annotated[One, typer.Option("--from", metavar="YYYY-MM-DD", help="The first day of a range.")]
To = Annotated[One, _flag("YYYY-MM-DD", "The last day of a range.")]
Models = Annotated[Many, _flag("NAME", "Only this model. Repeatable.")]
Segment = Annotated[Many, _flag("COL=VALUE", "Show this segment in place of the overall result.")]
Require = Annotated[Many, _flag("GATE", "A quality gate, such as 'roc_auc>=0.8'. A failure exits 3. Repeatable.")]
Out = Annotated[One, _flag("FOLDER", "Where to store the tables.")]
OutTable = Annotated[One, _flag("CATALOG.SCHEMA", "Publish the tables there, as scoretally_metrics and so on.")]
Mlflow = Annotated[One, _flag("EXPERIMENT", "Log the overall metrics, options, gates and report to MLflow.")]
Replace = Annotated[bool | None, typer.Option("--replace", help="Overwrite stored results that had other options.")]
Html = Annotated[One, _flag("FILE", "Write the report to this file, as one self-contained page.")]
WhichDay = Annotated[One, _flag("YYYY-MM-DD", "The day. Default: the newest.")]
Scratch = Annotated[One, _flag("FOLDER", "A shared folder for work in progress, to survive lost executors.")]
Engine = Annotated[One, _flag("auto|local|spark", "local needs no Java. Default: local, unless Spark is needed.")]


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"scoretally {__version__}")
        raise typer.Exit


@app.callback()
def _scoretally(
    _version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """Model evaluation by segment for the data lake."""


@app.command()
def evaluate(
    input: Annotated[
        Many, typer.Argument(metavar="INPUT...", help="Files, folders or globs, or a Delta or Iceberg folder.")
    ] = None,
    config: Annotated[Path | None, _flag("FILE", "A YAML file of these options. Flags override it.")] = None,
    table: Annotated[One, _flag("DB.NAME", "A catalog table, in place of INPUT.")] = None,
    input_format: Annotated[
        One, _flag("FORMAT", "parquet, orc, csv, tsv, json, delta or iceberg. Default: by the names.")
    ] = None,
    encoding: Annotated[One, _flag("NAME", "Of CSV and JSON files, such as cp1252. Default: UTF-8.")] = None,
    columns: Annotated[One, _flag("A,B,C", "The columns' names, for text files with no header.")] = None,
    label: Annotated[One, _flag("COL", "The truth. Without it, only the outputs are described.")] = None,
    labels: Annotated[Many, _flag("INPUT", "Files that hold the labels, where the predictions do not.")] = None,
    key: Annotated[One, _flag("COL[,COL]", "What joins --labels to the predictions.")] = None,
    label_time: Annotated[One, _flag("COL", "The time of each event in --labels.")] = None,
    horizon: Annotated[One, _flag("30d", "How long after a prediction an event counts.")] = None,
    as_of: Annotated[One, _flag("YYYY-MM-DD", "How far the labels reach. Default: their newest time.")] = None,
    settle: Annotated[
        bool | None, typer.Option("--settle", help="Also evaluate stored days that have matured.")
    ] = None,
    score: Annotated[
        Many, _flag("[NAME=]COL", "A model's score; for many classes, an array or COL,COL,... Repeatable.")
    ] = None,
    prediction: Annotated[
        Many, _flag("[NAME=]COL", "A model's predicted class, classes or amount. Repeatable.")
    ] = None,
    task: Annotated[
        One, _flag("TASK", "binary, multiclass, multilabel or regression. Default: by the columns.")
    ] = None,
    positive: Annotated[One, _flag("VALUE", "The positive class. Known for 0/1, -1/1, true/false, yes/no.")] = None,
    classes: Annotated[One, _flag("A,B,C", "The class of each score's position.")] = None,
    score_type: Annotated[
        One, _flag("TYPE", "probability (default), logits, confidence (in the prediction) or raw (any number).")
    ] = None,
    threshold: Annotated[
        Many, _flag("T", "score >= T is positive. Repeatable. Default for probabilities: 0.5.")
    ] = None,
    weight: Annotated[One, _flag("COL", "Row weights.")] = None,
    weight_type: Annotated[One, _flag("sampling|frequency", "frequency counts identical rows.")] = None,
    by: Annotated[Many, _flag("COL[,COL]", "A slicing. Repeatable.")] = None,
    bucket: Annotated[Many, _flag("COL=E1,E2", "Slice a numeric column by these edges. Repeatable.")] = None,
    metrics: Annotated[One, _flag("A,B", "Only these metrics.")] = None,
    top_k: Annotated[One, _flag("K", "Add top_k_accuracy; or with --group, ndcg_at_K and the like.")] = None,
    confidence: Annotated[One, _flag("C", "The level of the intervals and tests. Default: 0.95.")] = None,
    champion: Annotated[One, _flag("NAME", "The model that the others are tested against. Default: the first.")] = None,
    compare: Annotated[
        bool | None, typer.Option("--compare/--no-compare", help="Test the models, in a second scan.")
    ] = None,
    cost_fp: Annotated[One, _flag("COST", "What a false positive costs. Adds min_cost and its threshold.")] = None,
    cost_fn: Annotated[One, _flag("COST", "What a false negative costs.")] = None,
    at_precision: Annotated[Many, _flag("P", "Add the recall and threshold at this precision. Repeatable.")] = None,
    at_fpr: Annotated[Many, _flag("F", "Add the recall and threshold at this FPR. Repeatable.")] = None,
    top: Annotated[Many, _flag("K%", "Add precision, recall and lift in the top K%. Repeatable.")] = None,
    weak_metric: Annotated[
        One, _flag("METRIC", "What makes a segment weak. Default: ranking, calibration or recall.")
    ] = None,
    unit: Annotated[One, _flag("COL", "What is sampled independently, such as a customer with many rows.")] = None,
    group: Annotated[One, _flag("COL", "Rank within each user or query. Adds grouped_auc and mrr.")] = None,
    value: Annotated[One, _flag("COL", "What a row is worth. Adds value_tp and the like.")] = None,
    define: Annotated[Many, _flag("NAME=EXPR", "Your own metric, as in 'saved=value_tp-5*fp'. Repeatable.")] = None,
    minimise: Annotated[Many, _flag("NAME", "A defined metric of which less is better. Repeatable.")] = None,
    calibration_bins: Annotated[One, _flag("quantile|uniform", "Bands of equal weight (default) or width.")] = None,
    discover: Annotated[One, _flag("COL,COL", "Search these columns and their pairs for weak segments.")] = None,
    depth: Annotated[One, _flag("1|2", "Whether --discover tries single columns or pairs too. Default: 2.")] = None,
    min_rows: Annotated[One, _flag("N", "Withhold the results of segments with fewer rows.")] = None,
    where: Annotated[One, _flag("SQL", "A row filter.")] = None,
    tolerance: Annotated[One, _flag("E", "The largest error bound on an AUC or average precision. 0 is exact.")] = None,
    max_invalid: Annotated[One, _flag("N|P%", "How many invalid rows may be left out. Default: 0.")] = None,
    max_unlabelled: Annotated[One, _flag("N|P%", "How many unlabelled rows may be left out. Default: 0.")] = None,
    missing_label: Annotated[One, _flag("VALUE", "The class of a row with no label.")] = None,
    date: Annotated[One, _flag("YYYY-MM-DD", "The day that the results describe. Required with --out.")] = None,
    date_column: Annotated[One, _flag("COL", "Keep the rows of --date, or of each day --from and --to.")] = None,
    from_: From = None,
    to: To = None,
    time_zone: Annotated[One, _flag("ZONE", "Where the days of timestamps begin. Default: UTC.")] = None,
    reference_date: Annotated[One, _flag("YYYY-MM-DD|latest", "The day in --out for drift and estimates.")] = None,
    require: Require = None,
    out: Out = None,
    out_table: OutTable = None,
    mlflow: Mlflow = None,
    replace: Replace = None,
    scratch: Scratch = None,
    engine: Engine = None,
    html: Html = None,
    segment: Segment = None,
    format: OutputFormat = None,
    conf: SparkConf = None,
    verbose: Verbose = None,
) -> None:
    """Evaluate predictions, overall and by segment.

    Example: scoretally evaluate predictions/ --label churned --score p_churn --by region
    """
    flags = dict(locals())
    from scoretally.cli.jobs import run_evaluate

    run_evaluate(flags)


@app.command()
def rollup(
    store: Store,
    from_: From = None,
    to: To = None,
    model: Models = None,
    by: Annotated[Many, _flag("COL[,COL]", "Only this slicing. Repeatable.")] = None,
    independent_days: Annotated[
        bool, typer.Option("--independent-days", help="Each day has other units, so the intervals may be narrower.")
    ] = False,
    allow_missing_days: Annotated[bool, typer.Option("--allow-missing-days", help="Merge the days there are.")] = False,
    tolerance: Annotated[One, _flag("E", "The error bound above which to say so. Default: the days' own.")] = None,
    require: Require = None,
    out: Out = None,
    out_table: OutTable = None,
    mlflow: Mlflow = None,
    replace: Replace = None,
    scratch: Scratch = None,
    engine: Engine = None,
    html: Html = None,
    segment: Segment = None,
    format: OutputFormat = None,
    conf: SparkConf = None,
    verbose: Verbose = None,
) -> None:
    """Merge stored days into the metrics of a range, without reading a prediction.

    Example: scoretally rollup metrics/ --from 2027-01-01 --to 2027-01-31 --out monthly/
    """
    flags = dict(locals())
    from scoretally.cli.jobs import run_rollup

    run_rollup(flags)


@app.command()
def publish(
    store: Store,
    out_table: OutTable = None,
    date: Annotated[One, _flag("YYYY-MM-DD", "Only this day. Default: every day.")] = None,
    from_: From = None,
    to: To = None,
    model: Models = None,
    replace: Replace = None,
    conf: SparkConf = None,
    verbose: Verbose = None,
) -> None:
    """Copy the days that a store holds to the tables of a catalog.

    Example: scoretally publish metrics/ --out-table lake.model_quality
    """
    flags = dict(locals())
    from scoretally.cli.jobs import run_publish

    run_publish(flags)


@app.command()
def show(
    store: Store,
    date: WhichDay = None,
    model: Models = None,
    by: Annotated[Many, _flag("COL[,COL]", "Only this slicing. Repeatable.")] = None,
    segment: Segment = None,
    history: Annotated[One, _flag("METRIC", "Show this metric over the days instead.")] = None,
    from_: From = None,
    to: To = None,
    format: OutputFormat = None,
    conf: SparkConf = None,
    verbose: Verbose = None,
) -> None:
    """Print stored results. A local store needs no Spark.

    Example: scoretally show metrics/ --history roc_auc --by region
    """
    flags = dict(locals())
    from scoretally.cli.show import run_show

    run_show(flags)


@app.command()
def report(
    store: Store,
    html: Html = None,
    date: WhichDay = None,
    model: Models = None,
    conf: SparkConf = None,
    verbose: Verbose = None,
) -> None:
    """Write a stored day's report, with the trends up to it. A local store needs no Spark.

    Example: scoretally report metrics/ --html report.html
    """
    flags = dict(locals())
    from scoretally.report.bundle import start_bundling

    start_bundling()  # the page's slowest part, which so runs beside the imports and the reading
    from scoretally.cli.report import run_report

    run_report(flags)


@app.command()
def demo(
    folder: Annotated[Path, typer.Option("--dir", metavar="FOLDER", help="Where the data and tables go.")] = Path(
        "scoretally-demo"
    ),
    rows: Annotated[int, typer.Option(min=1000, metavar="N", help="How many customers a day.")] = 40_000,
    verbose: Verbose = None,
) -> None:
    """Make up two weeks of churn predictions from two models, evaluate them, and write the report."""
    from scoretally.cli.demo import run_demo

    run_demo(folder, rows, verbose=bool(verbose))
