"""Evaluating SQL expressions on batches of rows."""

from towpath.data.evaluation.compiler import constant_of, evaluate, holds
from towpath.data.evaluation.faults import Fault, Outcome, reject

__all__ = ["Fault", "Outcome", "constant_of", "evaluate", "holds", "reject"]
