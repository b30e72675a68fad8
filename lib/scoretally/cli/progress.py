"""A line on the terminal that says which stage is running, and how far Spark's tasks have got."""

import logging
import os
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table

from scoretally.session import start

if TYPE_CHECKING:
    from pyspark.core.status import StatusTracker
    from pyspark.sql import SparkSession

_log = logging.getLogger("scoretally")


class Progress(logging.Handler):
    """Shows the stages that the library logs. It does nothing unless standard error is a terminal."""

    def __init__(self, *, enabled: bool) -> None:
        super().__init__(logging.INFO)
        self.spinner = Spinner("dots", "Starting Spark")
        self.tracker: StatusTracker | None = None
        self.live: Live | None = None
        if enabled and sys.stderr.isatty():
            # Its own descriptor, since standard error is pointed elsewhere while the JVM starts.
            console = Console(file=os.fdopen(os.dup(2), "w"))
            self.live = Live(console=console, get_renderable=self._line, transient=True, redirect_stdout=False)

    def __enter__(self) -> "Progress":
        if self.live:
            _log.addHandler(self)
            _log.setLevel(logging.INFO)
            self.live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def follow(self, spark: "SparkSession") -> None:
        """Show this session's tasks from now on."""
        if self.live:
            self.tracker = spark.sparkContext.statusTracker()

    def stop(self) -> None:
        """Clear the line."""
        if self.live:
            self.tracker = None
            _log.removeHandler(self)
            self.live.stop()

    def emit(self, record: logging.LogRecord) -> None:
        """Take a log message as the name of the stage."""
        self.spinner.update(text=record.getMessage())

    def _line(self) -> RenderableType:
        tracker = self.tracker
        stages = list(filter(None, map(tracker.getStageInfo, tracker.getActiveStageIds()))) if tracker else []
        done, total = sum(stage.numCompletedTasks for stage in stages), sum(stage.numTasks for stage in stages)
        line = Table.grid(padding=(0, 1))
        tasks: list[RenderableType] = [ProgressBar(total, done, width=30), f"{done}/{total} tasks"]
        line.add_row(self.spinner, *(tasks if total > 1 else []))
        return line


@contextmanager
def spark_session(
    settings: Mapping[str, str], locations: Collection[str], input_format: str | None = None, *, verbose: bool
) -> Iterator[tuple["SparkSession", Callable[[], None]]]:
    """A session with a progress display, and a function that clears the display before results are printed."""
    if verbose:
        logging.basicConfig(format="%(asctime)s %(message)s")
        logging.getLogger("scoretally").setLevel(logging.DEBUG)
    with Progress(enabled=not verbose) as progress:
        spark = start(settings, locations, input_format, verbose=verbose)
        progress.follow(spark)
        # PySpark logs a failed query as a page of JSON, besides raising it.
        for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            logging.getLogger(name).disabled = not verbose
        yield spark, progress.stop
