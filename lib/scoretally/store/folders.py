"""The few things that a store needs of a file system. Paths are relative to the folder, with `/` between names."""

import fcntl
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from scoretally.errors import InputError
from scoretally.spec import flag


class Folder:
    """A local or mounted folder."""

    #: Whether a rename is one step, so that no reader meets a file under both names or neither.
    renames_atomically = True

    def __init__(self, location: str) -> None:
        self.location = location
        self.root = Path(re.sub(r"^file:(//)?", "", location)).expanduser().absolute()

    def require_writable(self, option: str) -> None:
        """The folder need not exist yet, but it must be possible to write there."""
        nearest = next(path for path in (self.root, *self.root.parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(
                f"{flag(option)} {self.location!r} cannot be used: {str(nearest)!r} is not a writable folder."
            )

    def url(self, path: str) -> str:
        """What Spark calls a path."""
        return f"file:{self.root / path}"

    def pattern(self, path: str) -> str:
        """What Spark's readers call it, which take every path for a glob."""
        return re.sub(r"[][{}*?\\]", r"\\\g<0>", self.url(path))

    def names(self, path: str) -> list[str]:
        """What is in a folder, if it exists."""
        try:
            return sorted(os.listdir(f"{self.root}/{path}"))  # noqa: PTH208, since a year of days is thousands of calls
        except (FileNotFoundError, NotADirectoryError):
            return []

    def fetch(self, path: str) -> str:
        """A file's name on this machine."""
        return f"{self.root}/{path}"

    def write(self, path: str, content: bytes) -> None:
        """Make a file."""
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)

    def move(self, source: str, target: str) -> None:
        """Put a file in the place of another, or of none, in one step."""
        with (self.root / source).open("rb") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        (self.root / target).parent.mkdir(parents=True, exist_ok=True)
        (self.root / source).replace(self.root / target)

    def remove(self, path: str) -> None:
        """Delete a folder and all in it, if it exists."""
        shutil.rmtree(self.root / path, ignore_errors=True)

    def lock(self, path: str) -> Callable[[], None] | None:
        """Hold a file until the function that is returned is called, or this process dies. None if another holds it."""
        file = (self.root / path).open("ab")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        except OSError:
            pass  # some mounts have no locks, which leaves the rule that one model's day has one writer
        return file.close


def folder_at(location: str) -> Folder:
    """The folder that a path or URL names."""
    if re.match(r"(?!file:)[A-Za-z][\w+.-]*://", location):
        raise InputError(f"{location!r} is not a local or mounted folder, which it must be.")
    return Folder(location)


def require_file(location: str, option: str) -> tuple[Folder, str]:
    """The folder and the name of a file that an option says to write."""
    place, _, name = location.rpartition("/")
    folder = folder_at(place or ("/" if location.startswith("/") else "."))
    folder.require_writable(option)
    if not name or folder.names(name):
        raise InputError(f"{flag(option)} {location!r} is a folder. Name a file, such as report.html.")
    return folder, name


def write_file(location: str, content: bytes) -> None:
    """Write the report."""
    folder, name = require_file(location, "html")
    folder.write(name, content)
