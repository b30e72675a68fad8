"""The four tasks: binary, multiclass and multilabel classification, and regression.

Each has a module with one `Task`, which says what its columns hold, which cells a row adds to, and which metrics are
its headlines (the ones that a summary shows first).

A *cell* holds the count and weighted sums of the rows that share some integer codes, such as a true class and a score
bin. An *entry* is one row's contribution to one cell. `tasks.cells` describes both.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from scoretally.tasks.binary import BINARY
from scoretally.tasks.description import FOR_RARE_EVENTS, WITHOUT_LABELS, Task
from scoretally.tasks.multiclass import MULTICLASS
from scoretally.tasks.multilabel import MULTILABEL
from scoretally.tasks.regression import REGRESSION

TaskName = Literal["binary", "multiclass", "multilabel", "regression"]
TASKS: dict[str, Task] = {task.name: task for task in (BINARY, MULTICLASS, MULTILABEL, REGRESSION)}
_RARE = 0.02


def predicts_amounts(task: str | None) -> bool:
    """Return whether a task is named, and its labels are numbers instead of classes."""
    return task is not None and TASKS[task].outcome == "amount"


def task_of(run: Mapping[str, Any], prevalence: float | None = None, *, has_own_decision: bool = False) -> Task:
    """Return a run's task, with different headline metrics if the day has no labels or positives are rare.

    A threshold of 0.5 says nothing about a rare event, but a threshold or prediction that the user gave does.
    """
    task = TASKS[run["task"]]
    if not run["has_labels"]:
        return replace(task, headlines=WITHOUT_LABELS, segment_headlines=WITHOUT_LABELS[:4], tiles=WITHOUT_LABELS)
    if prevalence is None or not 0 < prevalence < _RARE:
        return task
    at = FOR_RARE_EVENTS.index("prevalence")
    first = (*FOR_RARE_EVENTS[:at], *("precision", "recall", "f1") * has_own_decision, "prevalence")
    names = (*first, *FOR_RARE_EVENTS[at + 1 :])
    return replace(task, headlines=names, segment_headlines=first, tiles=names)
