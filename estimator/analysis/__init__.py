"""What is winning, why, and whether the bandit earns anything."""

from estimator.analysis.evaluation import Evaluation, evaluate
from estimator.analysis.serving import serving_check
from estimator.analysis.sums import keep_daily_sums

__all__ = ["Evaluation", "evaluate", "keep_daily_sums", "serving_check"]
