"""scoretally in MLlib's tuning loop."""

from scoretally.ml.evaluator import Evaluator
from scoretally.ml.folds import stratified_folds

__all__ = ["Evaluator", "stratified_folds"]
