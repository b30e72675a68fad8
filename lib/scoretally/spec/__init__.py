"""What to evaluate: one validated, frozen object behind the flags, the YAML file and the Python arguments."""

from scoretally.spec.evaluation import Spec
from scoretally.spec.options import flag

__all__ = ["Spec", "flag"]
