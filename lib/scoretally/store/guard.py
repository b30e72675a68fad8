"""What a run may not replace."""

from collections import defaultdict
from collections.abc import Sequence

from scoretally.errors import InputError, days_text
from scoretally.spec import Spec
from scoretally.spec.identity import differences, identity
from scoretally.store.folders import Folder
from scoretally.store.reading import Store
from scoretally.tables import Run


def check_replaceable(folder: Folder, spec: Spec, rollups: Sequence[Run] = ()) -> None:
    """Refuse to write over another job's results, or into a store of a newer format. A rollup gives its records."""
    folder.require_writable("out")
    store = Store(folder)
    days = store.days()
    ends = store.records({*days[:1], *days[-1:]})
    replaced = store.records(sorted(set(days).intersection(spec.days)), spec.models)
    if any(bool(run["rolled_up_days"]) != bool(rollups) for run in (*ends, *replaced)):
        held = "daily results" if rollups else "rollups"
        raise InputError(
            f"{folder.location!r} holds {held}. Daily results and rollups each need an --out of their own."
        )
    if spec.replace:
        return

    changes, merged = defaultdict(list), {run["model"]: run for run in rollups}
    for run in replaced:
        stored, new = (identity(each, run["model"]) for each in (Spec.from_json(run["spec"]), spec))
        lines = differences(stored, new, ("stored", "now"))
        if now := merged.get(run["model"]):
            lines += differences({"from": run["date_from"]}, {"from": now["date_from"]}, ("stored", "now"))
            if not lines and (lost := set(run["rolled_up_days"]).difference(now["rolled_up_days"])):
                lines = [f"  The stored rollup has {days_text(lost)}, and this one does not."]
        if lines:
            changes[run["model"], "\n".join(lines)].append(run["date"])
    if changes:
        (model, changed), dates = next(iter(changes.items()))
        raise InputError(
            f"{folder.location!r} holds other results for {model!r} on {days_text(dates)}:\n{changed}\n"
            "Add --replace to overwrite them, or keep both with another model name (NAME=COL) or another --out."
        )
