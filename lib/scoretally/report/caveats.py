"""The sentences that say what the numbers take for granted, and what was not done. Page and terminal share them."""

from collections import defaultdict
from collections.abc import Callable

from scoretally.errors import format_count
from scoretally.excerpt import Excerpt
from scoretally.spec import Spec
from scoretally.tables import Run


def about_intervals(excerpt: Excerpt) -> str:
    """Say what the ranges are, and what the intervals and tests take to be independent."""

    def sentence(spec: Spec, run: Run) -> str:
        ranges, days = f"Ranges are {100 * spec.confidence:g}% confidence intervals", run["rolled_up_days"] or []
        if spec.unit:
            return f"{ranges}, which allow for several rows of one {spec.unit}."
        if run["independent_days"] is False and days[1:]:
            return (
                f"{ranges}, which allow for each customer coming once on every day. "
                "If each day has other customers, --independent-days narrows them."
            )
        if not run["has_labels"]:
            return f"{ranges}."
        advice = "evaluate the days with" if days else "give"
        return f"{ranges}. They take the rows as independent; if a customer has many, {advice} --unit."

    return _of_each_model(excerpt, sentence)


def about_rows(excerpt: Excerpt) -> str:
    """Say how the rows were filtered and weighted, if they were."""

    def sentence(spec: Spec, _: Run) -> str:
        parts = spec.where and f"Only rows where {spec.where}.", spec.weight and f"Weighted by {spec.weight}."
        return " ".join(filter(None, parts))

    return _of_each_model(excerpt, sentence)


def about_withholding(excerpt: Excerpt) -> str:
    """Say which segments are withheld, if any are."""

    def sentence(spec: Spec, _: Run) -> str:
        return f"Segments with fewer than {format_count(spec.min_rows, 'row')} are withheld." if spec.min_rows else ""

    return _of_each_model(excerpt, sentence)


def why_not_compared(excerpt: Excerpt) -> str | None:
    """Given that the models have no comparison, say why. It is None for one model, and for a day with no labels."""
    spec, run = excerpt.spec, excerpt.runs[0]
    if not excerpt.models[1:] or not run["has_labels"]:
        return None
    champion, tested = spec.models[spec.champion_position], excerpt.task.compared_on
    if run["rolled_up_days"]:
        reason = "a rollup does not know how they differ on the same row. Evaluate the days' rows in one run for that"
    elif len({each["run_id"] for each in excerpt.runs}) > 1:
        reason = "they were evaluated in separate runs"
    elif not spec.compare:
        reason = "the run had --no-compare"
    elif champion not in excerpt.models:
        reason = f"challengers are tested only against their champion, {champion}"
    elif spec.unit:
        reason = f"none shares a metric that has a paired test with the champion, {champion}"
    elif tested:
        reason = f"without --unit, each must share one of {', '.join(tested)} with the champion, {champion}"
    else:
        reason = f"{run['task']} models are compared only with --unit"
    return f"The models were not tested against each other: {reason}."


def _of_each_model(excerpt: Excerpt, sentence: Callable[[Spec, Run], str]) -> str:
    """Say a sentence once if it holds for all the models, and otherwise name the models that each is about."""
    models = defaultdict(list)
    for run in excerpt.runs:
        models[sentence(excerpt.specs[run["model"]], run)].append(run["model"])
    if len(models) == 1:
        return next(iter(models))
    return " ".join(f"For {', '.join(names)}: {text}" for text, names in models.items() if text)
