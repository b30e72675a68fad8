"""What each command does with its options."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import BeforeValidator
from rich.console import Console

from scoretally.cli.config import job_options
from scoretally.cli.session import spark_session
from scoretally.errors import InputError, redact
from scoretally.report.formats import write_csv, write_json
from scoretally.spec import Options, Spec

if TYPE_CHECKING:
    from scoretally.evaluation.result import Result


def _settings(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value
    pairs = [value] if isinstance(value, str) else value
    if not all("=" in pair for pair in pairs):
        raise InputError("write each setting as KEY=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


class Launch(Options):
    """The options that shape the command's own behaviour, and not its results."""

    format: Literal["table", "json", "csv"] = "table"
    conf: Annotated[dict[str, str], BeforeValidator(_settings)] = {}
    verbose: bool = False


def run_evaluate(flags: Mapping[str, Any]) -> None:
    """Check the options before Spark starts, then evaluate and print."""
    options = job_options(flags)
    launch = Launch.parse({name: options.pop(name, None) for name in Launch.model_fields})
    spec = Spec.parse(options)
    if not spec.input:
        raise InputError("Name the predictions to evaluate: Parquet or CSV files, folders or globs.")

    with spark_session(launch.conf, verbose=launch.verbose) as (spark, stop_progress):
        from scoretally.evaluation.run import run

        result = run(spark, spec)
        _print(result, launch.format, stop_progress)
    if spec.out:
        sys.stderr.write(f"Wrote the tables for {spec.date} to {redact(spec.out)}\n")


def _print(result: "Result", output: str, stop_progress: Any) -> None:
    from scoretally.report.terminal import render

    if output == "table":
        summary = render(result.overview())
        stop_progress()
        Console(width=None if sys.stdout.isatty() else 160).print(summary)
    else:
        stop_progress()
        rows = (row.asDict() for row in result.metrics.toLocalIterator())
        (write_json if output == "json" else write_csv)(rows, sys.stdout)
