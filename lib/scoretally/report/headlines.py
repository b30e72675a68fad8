"""Which metrics a summary leads with, for each task."""

from scoretally.excerpt import Excerpt

_LAST = ("log_loss", "brier", "ece", "score_psi")
HEADLINES = {
    "binary": ("roc_auc", "average_precision", "accuracy", "precision", "recall", "f1", "mcc", *_LAST),
    "multiclass": ("accuracy", "top_k_accuracy", "f1_macro", "mcc", "roc_auc_ovr", "roc_auc_ovo", *_LAST),
    "multilabel": ("accuracy", "hamming_loss", "f1_micro", "f1_macro", "roc_auc_macro", "average_precision_macro"),
    "regression": ("mae", "rmse", "r2", "bias"),
}
BY_SEGMENT = {
    "binary": ("roc_auc", "precision", "recall", "f1", "prevalence"),
    "multiclass": ("accuracy", "f1_macro", "roc_auc_ovr", "log_loss"),
    "multilabel": ("accuracy", "f1_micro", "f1_macro", "roc_auc_macro"),
    "regression": HEADLINES["regression"],
}


def leading(excerpt: Excerpt) -> str:
    """The one metric that is followed over the days."""
    known = set(excerpt.in_focus("metrics")["metric"])
    return next(
        name for name in (*excerpt.spec.metrics, *HEADLINES[excerpt.runs[0]["task"]], "coverage") if name in known
    )
