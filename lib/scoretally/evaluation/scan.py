"""From a source to a tally whose rows have passed the input rules."""

import logging
from dataclasses import dataclass, replace
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoretally.errors import InputError
from scoretally.evaluation.planning import groupings, planned
from scoretally.evaluation.workspace import Workspace
from scoretally.rows.canonical import Rows, canonical_rows
from scoretally.rows.census import Census, take_census
from scoretally.rows.checks import enforce_limits
from scoretally.rows.fields import Fields
from scoretally.rows.sources import without_blank_rows
from scoretally.rows.task import Task, decide_task
from scoretally.session import tuned
from scoretally.spec import Spec
from scoretally.tally.audit import Audit, audit
from scoretally.tally.count import count
from scoretally.tally.grid import DISTINCT, Splits
from scoretally.tally.plan import MOST_TABLE_BITS, Plan, is_exact

log = logging.getLogger("scoretally")

_TABLE_BITS = "spark.sql.codegen.aggregate.fastHashMap.capacityBit"


@dataclass(frozen=True)
class Scan:
    """One pass over the input, and its finest tally."""

    rows: Rows
    splits: Splits
    plan: Plan
    tally: DataFrame
    audit: Audit


class Scanner:
    """Tallies one source. The classes are guessed from its first rows, and the scan itself checks the guess."""

    def __init__(self, source: DataFrame, spec: Spec, workspace: Workspace) -> None:
        self.source, self.spec, self.workspace = source, spec, workspace
        self.fields = Fields.of(source, spec)
        self.scans = 0
        self.find_blanks = True
        self.plan: Plan | None = None
        self.census: Census = self._census(whole=False)

    def scan(self, splits: Splits) -> Scan:
        """Tally the source, exactly if it is small. Raises `InputError` where too many rows fail a check."""
        task = self._task()
        rows = canonical_rows(self.source, self.spec, self.fields, task, find_blanks=self.find_blanks)

        plan = self.plan = self.plan or planned(self.source, self.spec, self.fields, self.census, rows.models)
        if self.census.small or plan.sparse or is_exact(self.spec, rows.models):
            splits = Splits(elsewhere=DISTINCT)
        elif not splits.exact:
            splits = replace(splits, ties=plan.ties)
        self.scans += 1
        log.info("Scanning the input" if self.scans == 1 else "Scanning the input again")
        table_bits = MOST_TABLE_BITS if splits.steps and not plan.crowded else plan.table_bits
        with tuned(self.source.sparkSession, _TABLE_BITS, str(table_bits)):
            tally = count(rows, splits, self.spec, plan, partial(self.workspace.keep, large=bool(plan.tasks)))
        found = audit(tally, rows)
        failed = {check for totals in found.days for check in totals.left_out}

        if any(check.group == "blank" for check in failed):
            # What looks blank after this has a value in some other column, and is checked like any other row.
            self.source, self.find_blanks = without_blank_rows(self.source), False
            self.census = self._census(whole=False)
            return self.scan(splits)
        if not self.census.complete and any(check.needs_census for check in failed):
            self.census = self._census(whole=True)
            if self._task() != task:
                return self.scan(splits)
        enforce_limits(self.spec, rows.frame, found.days)
        if failed and self.spec.date_column:  # cells of no day, or of a day with no usable row, get no report
            tally = tally.where(F.col("day").isin([day for day, totals in enumerate(found.days) if totals.used]))
        return Scan(rows, splits, plan, tally, found)

    def _census(self, *, whole: bool) -> Census:
        log.info("Finding the classes")
        classes = [] if self.spec.task == "regression" else self.fields.of_classes
        if whole:  # counting segments too could cost as much as the scan
            counted = take_census(self.source, classes, whole=True)
            return replace(self.census, spellings=counted.spellings, complete=True, overflowing=counted.overflowing)
        by = groupings(self.spec, self.fields)
        return take_census(self.source, classes, by, self.fields.single_scores, whole=False)

    def _task(self) -> Task:
        """Decide from the first rows if they are enough, and else from them all."""
        try:
            task = decide_task(self.spec, self.fields, self.census)
        except InputError:
            if self.census.complete or self.census.overflowing:
                raise
        else:
            # A class that the first rows have only once suggests others that they lack.
            open_ended = task.name in ("multiclass", "multilabel") and not (task.positions or self.spec.classes)
            if self.census.complete or not (open_ended and self.census.has_rarities):
                return task
        self.census = self._census(whole=True)
        return self._task()
