"""Where a store keeps each file: `TABLE/date=DAY/STEM.RUN_ID.parquet`."""

import datetime
import hashlib
import re

_DAY = re.compile(r"date=(\d{4}-\d\d-\d\d)")
_FILE = re.compile(r"([a-z0-9_]+-[0-9a-f]{12})(\.[\w-]+)?\.parquet")


def stem_of(model: str) -> str:
    """A name that every reader and file system takes. The hash keeps `a/b` from `a_b`, and `A` from `a`."""
    readable = re.sub(r"[^a-z0-9]+", "_", model.lower()).strip("_")[:60].rstrip("_") or "model"
    return f"{readable}-{hashlib.sha256(model.encode()).hexdigest()[:12]}"


def file_name(model: str, run_id: str | None) -> str:
    """The name of a model's file. It has the run's id only where it can be renamed for the next run."""
    return ".".join(filter(None, [stem_of(model), run_id, "parquet"]))


def day_folder(table: str, date: datetime.date) -> str:
    """The folder of one table's day."""
    return f"{table}/date={date.isoformat()}"


def days_in(names: list[str]) -> set[datetime.date]:
    """The days among the names in a table's folder."""
    return {datetime.date.fromisoformat(found[1]) for found in map(_DAY.fullmatch, names) if found}


def files_in(names: list[str]) -> dict[str, str]:
    """The models' files among the names in a day's folder, by stem."""
    return {found[1]: found[0] for found in map(_FILE.fullmatch, names) if found}
