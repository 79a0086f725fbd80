"""Protocols for judging a method, and the experiments of both papers."""

from graphfill.evaluation.holdout.runner import evaluate
from graphfill.evaluation.papers.runner import benchmark

__all__ = ["benchmark", "evaluate"]
