"""Fit the provably best constant prediction for a loss, and test whether a model beats it."""

from evalcli._utils.errors import InputError
from evalcli.api.evaluation import evaluate
from evalcli.api.metrics import ConstantFit, Metric, get_metric, make_metric
from evalcli.api.report import Report

__all__ = ["ConstantFit", "InputError", "Metric", "Report", "__version__", "evaluate", "get_metric", "make_metric"]
__version__ = "0.2.0"
