"""Finding a store's finished runs, and reading their tables, without Spark."""

import datetime
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyarrow.fs import LocalFileSystem

from scoretally import tables
from scoretally.errors import InputError, format_days, listing
from scoretally.kernel import nested
from scoretally.spec import Spec
from scoretally.store.folders import Folder, folder_at
from scoretally.store.layout import day_folder, days_in, files_in, stem_of
from scoretally.store.places import store_location
from scoretally.tables import Run

#: The days that were begun and not finished, for each model.
Unfinished = dict[str, list[datetime.date]]


class Store:
    """One look at a store. It remembers what it has listed, so a later look needs a new one."""

    def __init__(self, folder: Folder) -> None:
        self.folder = folder
        self._listed: dict[str, dict[str, str]] = {}

    @classmethod
    def at(cls, location: str) -> "Store":
        """The store that a user's path or URL names."""
        return cls(folder_at(store_location(location)))

    def days(self) -> list[datetime.date]:
        """Every day that some run has begun to write."""
        return sorted(days_in(self.folder.names(tables.ALL[0])) | days_in(self.folder.names("runs")))

    def stored_days(self) -> list[datetime.date]:
        """The store's days. Raises `InputError` if it has none."""
        days = self.days()
        if not days:
            raise InputError(f"There are no results in {self.folder.location!r}. Name the folder that --out wrote.")
        return days

    def files(self, table: str, day: datetime.date) -> dict[str, str]:
        """The paths of one table's files for a day, by stem."""
        path = day_folder(table, day)
        if path not in self._listed:
            self._listed[path] = {stem: f"{path}/{name}" for stem, name in files_in(self.folder.names(path)).items()}
        return self._listed[path]

    def path(self, table: str, run: Run) -> str:
        """The path of one run's file."""
        return self.files(table, run["date"])[stem_of(run["model"])]

    def records(self, days: Iterable[datetime.date], models: Collection[str] = ()) -> list[Run]:
        """The rows of `runs`, whether or not their days are complete. Refuses a format that is too new."""
        stems = set(map(stem_of, models))
        files = [
            (day, path) for day in days for stem, path in self.files("runs", day).items() if stem in stems or not stems
        ]
        with self._explaining():
            dataset = self._dataset("runs", files)
            try:
                found = dataset.to_table()
            except pa.ArrowException:
                self._require_known(dataset.to_table(["format_version"]))
                raise
        self._require_known(found)
        return [run | {"has_labels": run["has_labels"] is not False} for run in found.to_pylist()]

    def runs(
        self, days: Sequence[datetime.date], models: Collection[str] = (), checking: Sequence[str] = tables.ALL[:-1]
    ) -> tuple[list[Run], Unfinished]:
        """The complete runs of some days, and the unfinished ones. Only the tables in `checking` are looked at."""
        recorded = {(run["date"], stem_of(run["model"])): run for run in self.records(days, models)}
        names = {stem_of(model): model for model in (*models, *(run["model"] for run in recorded.values()))}
        complete, unfinished = [], defaultdict(list)
        is_of = self._is_of if checking[1:] else self._is_named_for
        for day in days:
            files = {table: self.files(table, day) for table in (*checking, "runs")}
            for stem in sorted(set().union(*files.values())):
                run = recorded.get((day, stem))
                if models and stem not in names:
                    continue
                own = [table for table in checking if run and tables.is_stored_for(table, run)]
                if run and all(stem in files[table] and is_of(run, files[table][stem]) for table in own):
                    complete.append(run)
                else:
                    unfinished[names.get(stem, stem.rpartition("-")[0])].append(day)
        return complete, dict(unfinished)

    def read(
        self, table: str, runs: Sequence[Run], columns: list[str] | None = None, where: ds.Expression | None = None
    ) -> pa.Table:
        """Some runs' rows of one table, with `date`."""
        own = ds.field("run_id").isin(sorted({run["run_id"] for run in runs}) or [""])
        files = [(run["date"], self.path(table, run)) for run in runs if tables.is_stored_for(table, run)]
        with self._explaining():
            dataset = self._dataset(table, files)
            if table in (*tables.WITH_VERDICTS, "runs"):
                dataset = ds.dataset(self._up_to_date(table, dataset.to_table(filter=own), runs))
            return dataset.to_table(columns, filter=own if where is None else own & where)

    def with_replaced_champion(self, runs: Sequence[Run]) -> list[Run]:
        """The challengers among some runs whose champion's day has been rerun without them."""
        specs = {text: Spec.from_json(text) for text in {run["spec"] for run in runs}}
        champions = {text: spec.models[spec.champion_position] for text, spec in specs.items()}
        challengers = [(run, champions[run["spec"]]) for run in runs if champions[run["spec"]] != run["model"]]
        if not challengers:
            return []
        records = self.records({run["date"] for run, _ in challengers}, {champion for _, champion in challengers})
        standing = {(run["date"], run["model"], run["run_id"]) for run in records}
        return [run for run, champion in challengers if (run["date"], champion, run["run_id"]) not in standing]

    def _up_to_date(self, table: str, rows: pa.Table, runs: Sequence[Run]) -> pa.Table:
        """Fill in the columns that format 1 lacks, and drop the verdicts against a champion that was replaced."""
        if table == "runs":
            return nested.with_columns(rows, has_labels=rows["has_labels"].fill_null(True).combine_chunks())
        is_stale = pa.repeat(False, len(rows))
        for run in self.with_replaced_champion(runs):
            is_own = pc.and_(pc.equal(rows["date"], run["date"]), pc.equal(rows["model"], run["model"]))
            is_stale = pc.or_(is_stale, is_own)
        if table == "gates":
            is_stale = pc.and_(is_stale, pc.starts_with(rows["gate"], "not_worse"))
            status = pc.coalesce(rows["status"], pc.if_else(rows["passed"], tables.PASSED, tables.FAILED))
            rows = nested.with_columns(rows, status=status.combine_chunks())
        return rows.filter(pc.invert(is_stale))

    def _dataset(self, table: str, files: list[tuple[datetime.date, str]]) -> ds.Dataset:
        return ds.FileSystemDataset.from_paths(
            [self.folder.fetch(path) for _, path in files],
            schema=tables.schema(table),
            format=ds.ParquetFileFormat(),
            filesystem=LocalFileSystem(),
            partitions=[ds.field("date") == day for day, _ in files],
        )

    def _is_named_for(self, run: Run, path: str) -> bool:
        """Whether a file is a run's. Trusting its name spares a long history from opening each file twice."""
        return path.endswith(f".{run['run_id']}.parquet") or self._is_of(run, path)

    def _is_of(self, run: Run, path: str) -> bool:
        """Whether a file is a run's, by its footer. An empty file passes: the first table never is empty."""
        try:
            footer = pq.read_metadata(self.folder.fetch(path))
        except (OSError, pa.ArrowException):
            return False
        if not footer.num_rows:
            return True
        statistics = footer.row_group(0).column([name for name, _ in tables.RUN].index("run_id")).statistics
        return bool(statistics and statistics.min == run["run_id"])

    def _require_known(self, runs: pa.Table) -> None:
        newest = max(filter(None, runs["format_version"].to_pylist()), default=0)
        if newest > tables.FORMAT_VERSION:
            raise InputError(
                f"{self.folder.location!r} has format version {newest}, and this scoretally knows only up to "
                f"{tables.FORMAT_VERSION}. Upgrade scoretally."
            )

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise RuntimeError(f"{self.folder.location!r} was written to while it was read. Try again.") from None
        except pa.ArrowInvalid as error:
            raise InputError(f"A stored file is damaged. Delete it and rerun its day.\n{error}") from None


def describe(unfinished: Unfinished) -> str:
    """Say which days are incomplete, and what mends them."""
    by_days = defaultdict(list)
    for model, days in unfinished.items():
        by_days[format_days(days)].append(model)
    which = "; ".join(f"{listing(models)} on {days}" for days, models in by_days.items())
    return f"Incomplete: {which}. A run was stopped while writing, or is writing now. A rerun repairs it."
