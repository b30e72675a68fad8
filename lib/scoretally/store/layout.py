"""Where a store keeps each file."""

import datetime
import hashlib
import os
import re
from pathlib import Path

from scoretally.errors import InputError
from scoretally.spec import flag

STAGING = "_staging"


def local_folder(location: str, option: str) -> Path:
    """The folder that an option names. It need not exist yet, but it must be possible to write there."""
    if re.match(r"(?!file:)[A-Za-z][\w+.-]*://", location):
        raise InputError(f"{flag(option)} {location!r} is not a local or mounted folder, which it must be.")
    folder = Path(re.sub(r"^file:(//)?", "", location)).expanduser().absolute()
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{flag(option)} {location!r} cannot be used: {str(nearest)!r} is not a writable folder.")
    return folder


def file_name(model: str) -> str:
    """A name that every reader and file system takes. The hash keeps `a/b` from `a_b`, and `A` from `a`."""
    readable = re.sub(r"[^a-z0-9]+", "_", model.lower()).strip("_")[:60] or "model"
    return f"{readable}-{hashlib.sha256(model.encode()).hexdigest()[:12]}.parquet"


def file_path(store: Path, table: str, date: datetime.date, model: str) -> Path:
    """The file of one model's day."""
    return store / table / f"date={date.isoformat()}" / file_name(model)
