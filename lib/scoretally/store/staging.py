"""A run's own folder under `_staging`, and clearing away those of runs that died."""

import datetime
import json
import uuid
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from scoretally.errors import days_text
from scoretally.store.folders import Folder

STAGING = "_staging"


class Staging:
    """A folder with a claim in it, which names the models and days that it is for, and is locked while its run lives.

    Only a run for some of the same models and days clears another's folder, and only if it can take the lock. So the
    writers of other models or days, and the run's own work in progress, are safe even where there are no locks.
    """

    def __init__(
        self, folder: Folder, run_id: str, models: Iterable[str], days: Iterable[datetime.date], *, publishing: bool
    ) -> None:
        self.folder, self.path = folder, f"{STAGING}/{run_id}-{'' if publishing else 'work-'}{uuid.uuid4().hex[:8]}"
        self.models, self.days, self.publishing = set(models), set(map(str, days)), publishing
        self._release = None
        try:
            # The claim gets its name only once it is locked, or another run could find it free.
            claim = {"models": sorted(self.models), "days": sorted(self.days), "publishing": publishing}
            folder.write(f"{self.path}/claiming", json.dumps(claim).encode())
            self._release = folder.lock(f"{self.path}/claiming")
            folder.move(f"{self.path}/claiming", f"{self.path}/claim")
            for name in folder.names(STAGING):
                if f"{STAGING}/{name}" != self.path and not name.startswith(f"{run_id}-work"):
                    with suppress(FileNotFoundError):  # its run has only just begun, or has just ended
                        self._clear_if_dead(f"{STAGING}/{name}")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        """Delete the folder."""
        self.folder.remove(self.path)
        if self._release:
            self._release()

    def _clear_if_dead(self, other: str) -> None:
        claim = json.loads(Path(self.folder.fetch(f"{other}/claim")).read_bytes())
        models, days = self.models.intersection(claim["models"]), self.days.intersection(claim["days"])
        if not (models and days):
            return
        if release := self.folder.lock(f"{other}/claim"):
            self.folder.remove(other)
            release()
        elif self.publishing and claim["publishing"]:
            when = days_text(map(datetime.date.fromisoformat, days))
            raise RuntimeError(f"Another run is writing {min(models)!r} for {when}. Try again when it has ended.")
