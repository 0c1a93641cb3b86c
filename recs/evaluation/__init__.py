"""Scoring a model on held-out cases, over the whole catalog."""

from recs.evaluation.intervals import Difference
from recs.evaluation.metrics import METRICS
from recs.evaluation.scoring import Evaluation, compare, evaluate

__all__ = ["METRICS", "Difference", "Evaluation", "compare", "evaluate"]
