"""Which task an input is, and which classes it has."""

from collections.abc import Mapping
from dataclasses import dataclass

from scoretally.errors import InputError, listing
from scoretally.rows.census import MAX_CLASSES, Census
from scoretally.rows.classes import (
    Classes,
    as_number,
    binary_classes,
    has_known_positive,
    identity,
    listed_classes,
    seen_classes,
    sorted_classes,
)
from scoretally.rows.columns import Field
from scoretally.rows.fields import Fields
from scoretally.spec import Spec, flag

MAX_SCORED_CLASSES = 1_000

_APPLIES_TO = {
    "positive": {"binary"},
    "threshold": {"binary", "multilabel"},
    "top_k": {"multiclass"},
    "classes": {"binary", "multiclass", "multilabel"},
    "score": {"binary", "multiclass", "multilabel"},
    "missing_label": {"binary", "multiclass", "regression"},
}


@dataclass(frozen=True)
class Task:
    """All that must be decided before the scan. If a fuller census gives an equal task, the scan stands."""

    name: str
    classes: Classes
    #: For each class column, the code of each spelling. An array of 0/1 with a place for each class has no entry.
    codes: Mapping[str, Mapping[str, int]]
    #: For each model with several scores a row, the position of each class's score.
    positions: Mapping[str, tuple[int, ...]]


def decide_task(spec: Spec, fields: Fields, census: Census) -> Task:
    """Follow the spec where it speaks, and the columns otherwise. Raises `InputError` where they leave it open."""
    name = spec.task or _infer(spec, fields, census)
    for option, tasks in _APPLIES_TO.items():
        if getattr(spec, option) not in (None, (), {}) and name not in tasks:
            raise InputError(f"{flag(option)} does not apply to a {name} task. Drop it, or give the right --task.")
    for field in fields.of_classes:
        if field.is_array != (name == "multilabel"):
            needs = "single values" if field.is_array else "arrays"
            raise InputError(f"A {name} task needs {needs}, but {field.name!r} is {field.kind.simpleString()}.")
    if name == "regression":
        return Task(name, Classes(()), {}, {})

    indicators = [field for field in fields.of_classes if _is_indicator(field, fields, census)]
    named = {field.name: census.spellings[field.name] for field in fields.of_classes if field not in indicators}
    seen = seen_classes(spec, list(named.values()) or [{}], binary=name == "binary")
    if census.overflowing or len(seen) > MAX_CLASSES:
        crowded = max(named, key=lambda column: len(named[column]))
        raise InputError(
            f"There are over {MAX_CLASSES:,} classes, which is the limit: {crowded!r} holds "
            f"{listing(named[crowded], most=3)}. Scores go with --score, and numbers with --task regression."
        )

    classes, positions = _classes(name, spec, fields, seen, indicators)
    return Task(name, classes, {column: classes.codes(spellings) for column, spellings in named.items()}, positions)


def _infer(spec: Spec, fields: Fields, census: Census) -> str:
    if fields.label.is_array:
        return "multilabel"
    widths = {fields.width(model) for model in fields.scores}
    if spec.positive is not None or 1 in widths:
        return "binary"
    seen = seen_classes(spec, list(census.spellings.values()), binary=True)
    count = max(widths, default=len(spec.classes or seen))
    if count <= 2 and has_known_positive(seen):
        return "binary"
    if widths or spec.classes:
        return "multiclass"

    labels = seen_classes(spec, [census.spellings[fields.label.name]], binary=True)
    numbers = [number for name in seen.values() if (number := as_number(name)) is not None]
    if 2 * len(numbers) <= len(seen) and not {"0", "1"} <= seen.keys():
        return "binary" if count <= 2 else "multiclass"
    if any(number % 1 for number in numbers) and not labels.keys() <= {"0", "1"}:
        return "regression"
    raise InputError(
        f"The labels and predictions ({listing(seen.values())}) could be classes or amounts. "
        "Give --task binary, multiclass or regression. A column of scores goes with --score."
    )


def _is_indicator(field: Field, fields: Fields, census: Census) -> bool:
    """Whether arrays say 0 or 1 for every class, and do not list classes. Their usual length tells."""
    if not field.is_array or not fields.lengths[field.name]:
        return False
    spellings, lengths = census.spellings[field.name], fields.lengths[field.name]
    marks = sum(rows for text, rows in spellings.items() if identity(text or "") in ("0", "1"))
    ((length, rows),) = lengths.most_common(1)
    # A few strays do not change the reading: they are invalid rows.
    return length >= 2 and rows > 0.5 * lengths.total() and marks > 0.75 * sum(spellings.values())


def _classes(
    task: str, spec: Spec, fields: Fields, seen: Mapping[str, str], indicators: list[Field]
) -> tuple[Classes, dict[str, tuple[int, ...]]]:
    widths = {model: fields.width(model) for model in fields.scores}
    wide = [model for model, width in widths.items() if width > 1 or task != "binary"]
    places = [widths[model] for model in wide] or [fields.lengths[f.name].most_common(1)[0][0] for f in indicators]
    if wide and places[0] > MAX_SCORED_CLASSES:
        raise InputError(f"{wide[0]!r} has {places[0]:,} scores a row. The limit is {MAX_SCORED_CLASSES:,} classes.")

    order = spec.classes
    if places and not order:
        columns = [field.name for field in fields.scores[wide[0]]] if wide else []
        by_name = len(columns) > 1 and (not seen or any(identity(n, binary=task == "binary") in seen for n in columns))
        order = tuple(columns if by_name else map(str, range(places[0])))
    if len(order) > MAX_CLASSES:
        raise InputError(f"There are {len(order):,} classes. The limit is {MAX_CLASSES:,}.")
    for model in wide:
        if widths[model] != (2 if task == "binary" else len(order)) or widths[model] < 2:
            wanted = "one score, or two" if task == "binary" else f"a score for each class ({listing(order)})"
            wanted = "a score for each class, as in --score p_a,p_b,p_c" if len(order) < 2 else wanted
            raise InputError(f"A {task} task needs {wanted}, but {model!r} has {widths[model]} a row.")

    if order and seen and not any(identity(name, binary=task == "binary") in seen for name in order):
        raise InputError(
            f"{spec.label!r} holds {listing(seen.values())}, but the classes are taken to be {listing(order)}. "
            "Give the class of each score's position, in order, with --classes."
        )
    if task != "binary":
        classes = listed_classes(order) if order else sorted_classes(seen)
    elif len(order) not in (0, 2):
        raise InputError(f"A binary task has two classes, not {listing(order)}.")
    else:
        given = {identity(name, binary=True): name for name in listed_classes(order).names}
        classes = binary_classes(spec, {key: seen.get(key, name) for key, name in given.items()} or seen)
    return classes, {model: _positions(spec, fields.scores[model], order, classes) for model in wide}


def _positions(spec: Spec, scores: list[Field], order: tuple[str, ...], classes: Classes) -> tuple[int, ...]:
    """Columns that are named for the classes speak for themselves. Any others are in the given order."""
    code = classes.codes([*order, *(field.name for field in scores)])
    in_order, by_name = [code[name] for name in order], [code.get(field.name) for field in scores]
    if set(by_name) != set(in_order):
        by_name = list(in_order)
    elif spec.classes and by_name != in_order:
        names = listing(field.name for field in scores)
        raise InputError(f"--classes gives the order {listing(order)}, but the score columns are {names}. Drop it.")
    return tuple(sorted(range(len(by_name)), key=lambda position: by_name[position] or 0))
