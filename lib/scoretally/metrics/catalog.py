"""Every metric, by name. An entry here puts a metric in the tables, in `--metrics` and in the MLlib evaluator."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from scoretally.metrics import counts, drift, losses, population, ranking, regression, sets
from scoretally.metrics.cells import Model
from scoretally.metrics.counts import Counts
from scoretally.metrics.drift import Drift
from scoretally.metrics.estimate import Estimate
from scoretally.metrics.losses import Losses
from scoretally.metrics.population import Population
from scoretally.metrics.ranking import Ranking
from scoretally.metrics.regression import Moments
from scoretally.metrics.sets import Sets


@dataclass(frozen=True)
class Need:
    """Something that a model must have for a metric, and how to tell the user."""

    wording: str
    met_by: Callable[[Model], object]


NOTHING = Need("", lambda _: True)
DECISIONS = Need("a --prediction or a --threshold", lambda model: model.decides or model.thresholds)
SCORES = Need("a --score", lambda model: model.score_type)
PROBABILITIES = Need("a --score that is a probability", lambda model: model.score_type == "probability")
REFERENCE = Need("a --score and --reference-date", lambda model: model.score_type and model.has_reference)
TOP_K = Need("a --score and --top-k", lambda model: model.score_type and model.top_k)


@dataclass(frozen=True)
class Metric:
    """A metric, computed from the state that it `reads`. With more classes than `default_up_to` it is on request."""

    name: str
    tasks: tuple[str, ...]
    needs: Need
    reads: type
    compute: Callable[[Any], Estimate]
    larger_is_better: bool = True
    default_up_to: float = math.inf

    @property
    def states(self) -> tuple[str, ...]:
        """The names of the state that it reads, and of those whose cells that state needs."""
        return (self.reads.__name__, *getattr(self.reads, "BUILT_ON", ()))

    def fits(self, model: Model) -> bool:
        """Whether the model can have this metric."""
        return model.task in self.tasks and bool(self.needs.met_by(model))


BINARY, MULTICLASS, MULTILABEL, REGRESSION = ("binary",), ("multiclass",), ("multilabel",), ("regression",)
ONE_CLASS, MANY_SCORES = BINARY + MULTICLASS, MULTICLASS + MULTILABEL
CLASSIFICATION = ONE_CLASS + MULTILABEL

_FORMULAS = (counts.precision, counts.recall, counts.f1)
_decided = partial(Metric, needs=DECISIONS, reads=Counts)
# Ranking takes a cell for each row and class, and comparing pairs of classes multiplies the tally by their number.
_ranked = partial(Metric, needs=SCORES, reads=Ranking, default_up_to=100)
_paired = partial(_ranked, default_up_to=10)
_error = partial(Metric, tasks=REGRESSION, needs=NOTHING, reads=Moments, larger_is_better=False)

METRICS = (
    Metric("coverage", CLASSIFICATION + REGRESSION, NOTHING, Population, population.coverage),
    Metric("prevalence", BINARY, NOTHING, Population, population.prevalence),
    Metric("positive_rows", BINARY, NOTHING, Population, population.positive_rows),
    Metric("baseline_accuracy", ONE_CLASS, NOTHING, Population, population.baseline_accuracy),
    Metric("top_k_accuracy", MULTICLASS, TOP_K, Population, population.top_k_accuracy),
    _decided("accuracy", ONE_CLASS, compute=counts.accuracy),
    _decided("balanced_accuracy", ONE_CLASS, compute=counts.balanced_accuracy),
    *(_decided(formula.__name__, BINARY, compute=partial(counts.of_positive, formula)) for formula in _FORMULAS),
    _decided("specificity", BINARY, compute=counts.specificity),
    _decided("fpr", BINARY, compute=counts.fpr, larger_is_better=False),
    _decided("npv", BINARY, compute=counts.npv),
    _decided("mcc", ONE_CLASS, compute=counts.mcc),
    _decided("cohen_kappa", ONE_CLASS, compute=counts.cohen_kappa),
    *(
        _decided(f"{formula.__name__}_{mean.__name__}", CLASSIFICATION, compute=partial(mean, formula))
        for mean in (counts.macro, counts.weighted, counts.micro)
        for formula in _FORMULAS
    ),
    Metric("accuracy", MULTILABEL, DECISIONS, Sets, sets.subset_accuracy),
    Metric("hamming_loss", MULTILABEL, DECISIONS, Sets, sets.hamming_loss, larger_is_better=False),
    *(Metric(f"{f.__name__}_samples", MULTILABEL, DECISIONS, Sets, partial(sets.samples, f)) for f in _FORMULAS),
    _ranked("roc_auc", BINARY, compute=ranking.roc_auc),
    _ranked("average_precision", BINARY, compute=ranking.average_precision),
    _ranked("roc_auc_ovr", MULTICLASS, compute=ranking.roc_auc_macro),
    _ranked("roc_auc_ovr_weighted", MULTICLASS, compute=ranking.roc_auc_weighted),
    _paired("roc_auc_ovo", MULTICLASS, compute=partial(ranking.one_vs_one, weighted=False)),
    _paired("roc_auc_ovo_weighted", MULTICLASS, compute=partial(ranking.one_vs_one, weighted=True)),
    _ranked("roc_auc_macro", MULTILABEL, compute=ranking.roc_auc_macro),
    _ranked("roc_auc_micro", MANY_SCORES, compute=ranking.roc_auc_micro),
    _ranked("average_precision_macro", MANY_SCORES, compute=ranking.average_precision_macro),
    Metric("log_loss", ONE_CLASS, PROBABILITIES, Losses, losses.log_loss, larger_is_better=False),
    Metric("brier", ONE_CLASS, PROBABILITIES, Losses, losses.brier, larger_is_better=False),
    Metric("score_psi", CLASSIFICATION, REFERENCE, Drift, drift.score_psi, larger_is_better=False),
    _error("mae", compute=regression.mae),
    _error("mse", compute=regression.mse),
    _error("rmse", compute=regression.rmse),
    _error("r2", compute=regression.r2, larger_is_better=True),
    _error("bias", compute=regression.bias),
)

CLASS_METRICS = (
    Metric("support", CLASSIFICATION, NOTHING, Population, population.support),
    *(_decided(formula.__name__, CLASSIFICATION, compute=partial(counts.by_class, formula)) for formula in _FORMULAS),
    _ranked("roc_auc", CLASSIFICATION, compute=ranking.roc_auc_by_class),
    _ranked("average_precision", CLASSIFICATION, compute=ranking.average_precision_by_class),
)
