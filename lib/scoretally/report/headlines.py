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
#: What the page's first screen shows, as far as the run has them.
TILES = {
    "binary": ("roc_auc", "accuracy", "precision", "recall"),
    "multiclass": ("accuracy", "f1_macro", "roc_auc_ovr", "log_loss"),
    "multilabel": ("f1_micro", "f1_macro", "roc_auc_macro", "accuracy"),
    "regression": HEADLINES["regression"],
}
#: A metric's name in words, and what it tells someone who does not know it.
IN_WORDS = {
    "roc_auc": ("ROC AUC", "How well the scores rank. 0.5 is chance, 1 is perfect."),
    "roc_auc_ovr": ("ROC AUC", "Each class against the rest. 0.5 is chance."),
    "roc_auc_macro": ("ROC AUC", "The mean over the classes. 0.5 is chance."),
    "accuracy": ("Accuracy", "The share of rows predicted right."),
    "precision": ("Precision", "Of the rows flagged, the share that are positive."),
    "recall": ("Recall", "Of the positive rows, the share that are flagged."),
    "f1_macro": ("Macro F1", "Precision and recall, with every class counting alike."),
    "f1_micro": ("Micro F1", "Precision and recall, over all labels together."),
    "log_loss": ("Log loss", "The price of being sure and wrong. Lower is better."),
    "mae": ("Mean absolute error", "The usual miss, in the label's units."),
    "rmse": ("Root mean squared error", "The same, with large misses counting more."),
    "r2": ("R²", "The share of the labels' spread that is explained."),
    "bias": ("Bias", "The mean of prediction less label. 0 is best."),
}


def leading(excerpt: Excerpt) -> str:
    """The one metric that is followed over the days."""
    known = set(excerpt.in_focus("metrics")["metric"])
    return next(
        name for name in (*excerpt.spec.metrics, *HEADLINES[excerpt.runs[0]["task"]], "coverage") if name in known
    )
