"""A store on this machine's own file system."""

import fcntl
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path

from scoretally.errors import InputError
from scoretally.spec import flag


class LocalFolder:
    """A local or mounted folder. `folders.Folder` describes the methods."""

    renames_atomically = True

    def __init__(self, location: str) -> None:
        self.location = location
        self.root = Path(re.sub(r"^file:(//)?", "", location)).expanduser().absolute()

    def require_writable(self, option: str) -> None:
        nearest = next(path for path in (self.root, *self.root.parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise InputError(
                f"{flag(option)} {self.location!r} cannot be used: {str(nearest)!r} is not a writable folder."
            )

    def url(self, path: str) -> str:
        return f"file:{self.root / path}"

    def names(self, path: str) -> list[str]:
        try:
            return sorted(os.listdir(f"{self.root}/{path}"))  # noqa: PTH208, since a year of days is thousands of calls
        except (FileNotFoundError, NotADirectoryError):
            return []

    def fetch(self, path: str) -> str:
        return f"{self.root}/{path}"

    def write(self, path: str, content: bytes) -> None:
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(content)

    def move(self, source: str, target: str) -> None:
        with (self.root / source).open("rb") as file:
            os.fsync(file.fileno())  # or a power cut could leave the new name on an empty file
        (self.root / target).parent.mkdir(parents=True, exist_ok=True)
        (self.root / source).replace(self.root / target)

    def remove(self, path: str) -> None:
        shutil.rmtree(self.root / path, ignore_errors=True)

    def lock(self, path: str) -> Callable[[], None] | None:
        file = (self.root / path).open("ab")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            file.close()
            return None
        except OSError:
            pass  # some mounts have no locks, which leaves the rule that one model's day has one writer
        return file.close
