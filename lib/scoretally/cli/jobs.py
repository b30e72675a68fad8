"""What each command does with its options."""

import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator
from rich.console import Console

from scoretally.cli.config import job_options
from scoretally.cli.progress import spark_session
from scoretally.errors import InputError, redact
from scoretally.report.formats import write_csv, write_json
from scoretally.spec import Options, Spec, by_key

if TYPE_CHECKING:
    from scoretally.evaluation.result import Result


class Launch(Options):
    """The options that shape the command's own behaviour, and not its results."""

    format: Literal["table", "json", "csv"] = "table"
    conf: Annotated[dict[str, str], BeforeValidator(by_key)] = {}
    segment: Annotated[dict[str, str], BeforeValidator(by_key)] = {}
    verbose: bool = False


def run_evaluate(flags: Mapping[str, Any]) -> None:
    """Check the options before Spark starts, then evaluate and print."""
    options = job_options(flags)
    launch = Launch.parse({name: options.pop(name, None) for name in Launch.model_fields})
    spec = Spec.parse(options)
    if not spec.input:
        raise InputError("Name the predictions to evaluate: Parquet or CSV files, folders or globs.")

    spec.slicing_of(launch.segment)

    with spark_session(launch.conf, verbose=launch.verbose) as (spark, stop_progress):
        from scoretally.evaluation.run import run

        result = run(spark, spec)
        _print(result, launch, stop_progress)
    if spec.out:
        sys.stderr.write(f"Wrote the tables for {spec.date} to {redact(spec.out)}\n")


def _print(result: "Result", launch: Launch, stop_progress: Callable[[], None]) -> None:
    from scoretally.report.terminal import render

    if launch.format == "table":
        summary = render(result.overview(launch.segment))
        stop_progress()
        Console(width=None if sys.stdout.isatty() else 160).print(summary)
    else:
        stop_progress()
        rows = (row.asDict() for row in result.metrics.toLocalIterator())
        (write_json if launch.format == "json" else write_csv)(rows, sys.stdout)
