"""What is computed for each model."""

from dataclasses import replace

from scoretally.errors import InputError, suggestion
from scoretally.metrics.catalog import CLASS_METRICS, METRICS, Metric
from scoretally.metrics.cells import Model
from scoretally.rows.task import Task
from scoretally.spec import Spec


def models_of(spec: Spec, task: Task) -> tuple[Model, ...]:
    """The models, each with the metrics asked for that it can have, or else with its default ones."""
    classes = len(task.classes.names)
    if spec.top_k and spec.top_k > classes:
        raise InputError(f"--top-k {spec.top_k} is more than the {classes} classes.")
    models = [
        Model(
            name=name,
            task=task.name,
            classes=task.classes.names,
            score_type=spec.score_type if name in spec.score else None,
            thresholds=() if task.name == "multiclass" else spec.thresholds_of(name),
            decides=name in spec.prediction or task.name == "multiclass",
            top_k=spec.top_k,
            tolerance=spec.tolerance,
            sampled=bool(spec.weight) and spec.weight_type == "sampling",
            has_reference=bool(spec.reference_date),
        )
        for name in spec.models
    ]
    implied = (*(gate.metric for gate in spec.require), *["score_psi"] * bool(spec.reference_date))
    for name in (*spec.metrics, *implied):
        _check_possible(name, task.name, models)
    return tuple(_with_metrics(model, spec.metrics, implied) for model in models)


def _with_metrics(model: Model, asked: tuple[str, ...], implied: tuple[str, ...]) -> Model:
    def wanted(metric: Metric, *, by_class: bool) -> bool:
        if not asked and len(model.classes) <= metric.default_up_to:
            return True
        # An average brings the classes' own values with it.
        return any(name == metric.name or (by_class and name.startswith(f"{metric.name}_")) for name in asked + implied)

    metrics = [m for m in METRICS if m.fits(model) and (wanted(m, by_class=False) or m.name == "coverage")]
    class_metrics = [m for m in CLASS_METRICS if m.fits(model) and (wanted(m, by_class=True) or m.name == "support")]
    return replace(
        model,
        metrics=frozenset(metric.name for metric in metrics),
        class_metrics=frozenset(metric.name for metric in class_metrics),
        reads=frozenset(state for metric in (*metrics, *class_metrics) for state in metric.states),
    )


def _check_possible(name: str, task: str, models: list[Model]) -> None:
    every = (*METRICS, *CLASS_METRICS)
    of_task = [metric for metric in every if task in metric.tasks]
    named = [metric for metric in of_task if metric.name == name]
    if not named:
        elsewhere = sorted({other for metric in every if metric.name == name for other in metric.tasks})
        belongs = f" It belongs to {' and '.join(elsewhere)} tasks." if elsewhere else ""
        raise InputError(
            f"A {task} task has no metric {name!r}.{belongs} {suggestion(name, (m.name for m in of_task))}"
        )
    if not any(metric.fits(model) for metric in named for model in models):
        raise InputError(f"The metric {name!r} needs {named[0].needs.wording}.")
