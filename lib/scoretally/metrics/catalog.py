"""Every metric, by name. An entry here puts a metric in the tables."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from scoretally.metrics import counts, losses, population, ranking
from scoretally.metrics.counts import Counts
from scoretally.metrics.estimate import Estimate
from scoretally.metrics.losses import Losses
from scoretally.metrics.population import Population
from scoretally.metrics.ranking import Ranking


@dataclass(frozen=True)
class Metric:
    """A metric is computed for every model that has the state that it `reads`."""

    name: str
    reads: type
    compute: Callable[[Any], Estimate]


_FORMULAS = (counts.precision, counts.recall, counts.f1)

METRICS = (
    Metric("coverage", Population, population.coverage),
    Metric("prevalence", Population, population.prevalence),
    Metric("positive_rows", Population, population.positive_rows),
    Metric("baseline_accuracy", Population, population.baseline_accuracy),
    Metric("accuracy", Counts, counts.accuracy),
    Metric("balanced_accuracy", Counts, counts.balanced_accuracy),
    *(Metric(formula.__name__, Counts, partial(counts.of_positive, formula)) for formula in _FORMULAS),
    Metric("specificity", Counts, counts.specificity),
    Metric("fpr", Counts, counts.fpr),
    Metric("npv", Counts, counts.npv),
    Metric("mcc", Counts, counts.mcc),
    Metric("cohen_kappa", Counts, counts.cohen_kappa),
    *(
        Metric(f"{formula.__name__}_{mean.__name__}", Counts, partial(mean, formula))
        for mean in (counts.macro, counts.weighted, counts.micro)
        for formula in _FORMULAS
    ),
    Metric("roc_auc", Ranking, ranking.roc_auc),
    Metric("average_precision", Ranking, ranking.average_precision),
    Metric("log_loss", Losses, losses.log_loss),
    Metric("brier", Losses, losses.brier),
)

CLASS_METRICS = (
    Metric("support", Population, population.support),
    *(Metric(formula.__name__, Counts, partial(counts.by_class, formula)) for formula in _FORMULAS),
    Metric("roc_auc", Ranking, ranking.roc_auc_by_class),
    Metric("average_precision", Ranking, ranking.average_precision_by_class),
)
