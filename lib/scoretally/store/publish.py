"""Writing a run: Spark stages every table, and then they are committed."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from pyspark.sql import DataFrame

from scoretally import tables
from scoretally.spec import Spec
from scoretally.store.commit import commit
from scoretally.store.folders import Folder
from scoretally.store.guard import check_replaceable
from scoretally.store.staging import Staging
from scoretally.tables import Run

_FILE = ("day", "file")
_PARQUET = {"maxRecordsPerFile": "0"} | {
    # These hardly ever repeat, and Parquet would find that out the slow way.
    f"parquet.enable.dictionary#{name}": "false"
    for name in ("low", "high", "loss", "error", "error_sq", "offset", "offset_sq", "tpr", "fpr", "precision")
}


#: Gives a table's rows, after passing them through an arrangement while they are still narrow. They have the
#: positions of their day and model as `day` and `file`.
Rows = Callable[[Callable[[DataFrame], DataFrame]], DataFrame]


def publish(folder: Folder, spec: Spec, frames: Mapping[str, Rows], runs: Sequence[Run]) -> None:
    """Replace the days of `runs`. A table that is not among the `frames` is empty."""
    folder.require_writable("out")
    days = {run["date"] for run in runs}
    with closing(Staging(folder, runs[0]["run_id"], spec.models, days, publishing=True)) as staging:
        check_replaceable(folder, spec, [run for run in runs if run["rolled_up_days"]])

        def place(table: str, run: Run) -> str:
            day, file = (run["date"] - spec.days[0]).days, spec.models.index(run["model"])
            return f"{staging.path}/{table}/day={day}/file={file}"

        def stage(table: str) -> None:
            if len(runs) == 1:  # one file needs no shuffle and no sort
                rows = frames[table](lambda rows: rows.coalesce(1))
                writer, path = rows.drop("date", *_FILE).write, place(table, runs[0])
            else:
                rows = frames[table](lambda rows: rows.repartition(*_FILE).sortWithinPartitions(*_FILE))
                writer, path = rows.drop("date").write.partitionBy(*_FILE), f"{staging.path}/{table}"
            writer.options(**_PARQUET).parquet(folder.url(path))

        def staged(table: str, run: Run) -> str | None:
            path = place(table, run)
            names = [name for name in folder.names(path) if name.startswith("part-")]
            if not names and table == tables.ALL[0]:
                raise OSError(f"The executors' files did not appear in {folder.location}. They must share that folder.")
            assert len(names) <= 1
            return f"{path}/{names[0]}" if names else None

        with ThreadPoolExecutor() as pool:  # each table is one small job, and they need not wait for each other
            list(pool.map(stage, reversed(list(frames))))  # the largest is the last
        commit(staging, runs, staged)
