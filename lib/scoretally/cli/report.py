"""`scoretally report`."""

import sys
from collections.abc import Mapping
from typing import Any

from scoretally.cli.access import Access
from scoretally.cli.config import job_options
from scoretally.errors import InputError, listing, redact
from scoretally.excerpt import Excerpt
from scoretally.report.page import MOST_DAYS, page, segments_a_slicing
from scoretally.spec import Spec
from scoretally.spec.options import Location
from scoretally.spec.stored import Selection
from scoretally.store.folders import folder_at, write_file
from scoretally.store.reading import Store
from scoretally.store.source import StoredSource, recent_history, runs_of_day


class Report(Selection, Access):
    """Which day's page to write, and where."""

    html: Location


def run_report(flags: Mapping[str, Any]) -> None:
    """Write one stored day's page."""
    report = Report.parse(job_options(flags))
    report.reach(report.store, report.html)
    store = Store(folder_at(report.store))
    runs, *others = runs_of_day(store, [report.date] if report.date else store.stored_days(), report.model)
    if others:
        jobs = "; ".join(listing(run["model"] for run in group) for group in (runs, *others))
        raise InputError(f"The day has models of different jobs, and a page is of one: {jobs}. Choose with --model.")

    excerpt = Excerpt.of(
        StoredSource(store, runs), runs, segments_a_slicing(runs, len(Spec.from_json(runs[0]["spec"]).slicings))
    )
    write_file(report.html, page(excerpt, *recent_history(store, excerpt.models, runs[0]["date"], MOST_DAYS)).encode())
    sys.stderr.write(f"Wrote the report to {redact(report.html)}\n")
