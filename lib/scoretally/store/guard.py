"""What a run may not replace."""

import datetime
from collections import defaultdict
from typing import Any

from scoretally.errors import InputError, days_text
from scoretally.spec import Spec
from scoretally.spec.identity import differences, identity
from scoretally.store.folders import Folder
from scoretally.store.reading import Store


def check_replaceable(folder: Folder, spec: Spec, rollup_from: datetime.date | None = None) -> None:
    """Refuse to write over another job's results, or into a store of a newer format. `rollup_from` marks a rollup."""
    folder.require_writable("out")
    store = Store(folder)
    days = store.days()
    ends = store.records({*days[:1], *days[-1:]})
    replaced = store.records(sorted(set(days).intersection(spec.days)), spec.models)
    if any(bool(run["rolled_up_days"]) != bool(rollup_from) for run in (*ends, *replaced)):
        held = "daily results" if rollup_from else "rollups"
        raise InputError(
            f"{folder.location!r} holds {held}. Daily results and rollups each need an --out of their own."
        )
    if spec.replace:
        return

    changes = defaultdict(list)
    for run in replaced:
        stored_from = run["date_from"] if run["rolled_up_days"] else None
        stored, new = (
            _job(Spec.from_json(run["spec"]), run["model"], stored_from),
            _job(spec, run["model"], rollup_from),
        )
        if lines := differences(stored, new, ("stored", "now")):
            changes[run["model"], "\n".join(lines)].append(run["date"])
    if changes:
        (model, changed), dates = next(iter(changes.items()))
        raise InputError(
            f"{folder.location!r} holds other results for {model!r} on {days_text(dates)}:\n{changed}\n"
            "Add --replace to overwrite them, or keep both with another model name (NAME=COL) or another --out."
        )


def _job(spec: Spec, model: str, rollup_from: datetime.date | None) -> dict[str, Any]:
    return identity(spec, model) | {"from": rollup_from}
