"""Errors about continuous predictions that only a metric reveals, located at their row."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from evalcli._utils.arrays import BoolArray
from evalcli._utils.formatting import quote_value
from evalcli._utils.text import format_number
from evalcli.core.formula import Y_PRED, Y_TRUE
from evalcli.core.predictions import ContinuousPrediction, PointPrediction, Prediction
from evalcli.evaluation.plan import EvaluationPlan
from evalcli.metrics.continuous import MAX_QUADRATIC_MAGNITUDE
from evalcli.metrics.conversion import convert_prediction, supports_prediction
from evalcli.metrics.custom import InvalidLossError
from evalcli.pipeline.decoded_rows import DecodedRows
from evalcli.pipeline.splits import DataSplit


def check_prediction_magnitudes(split: DataSplit, plan: EvaluationPlan, models: Mapping[str, Prediction]) -> None:
    """Raise InputError at the first row on which a model's prediction would overflow one of its metrics."""
    for name, prediction in models.items():
        if not isinstance(prediction, ContinuousPrediction):
            continue
        if max(prediction.entries.max(initial=0), -prediction.entries.min(initial=0)) <= MAX_QUADRATIC_MAGNITUDE:
            continue
        magnitudes = np.abs(prediction.y_pred.reshape(len(prediction.y_pred), -1)).max(axis=1)
        for metric in plan.model_metrics[name].values():
            if domain := metric.definition.domain:
                overflows = (magnitudes > MAX_QUADRATIC_MAGNITUDE) & ~domain.contains(magnitudes)
                if overflows.any():
                    row = split.test.table.find_first_row(overflows)
                    message = f"model {quote_value(name)} predicts a magnitude of {format_number(magnitudes[row])}"
                    hint = "Correct or rescale the prediction, or use another metric."
                    reason = domain.describe_violation(magnitudes[row])
                    raise split.test.table.make_error(row, f"{message}, but {metric.key} {reason}", hint)


@contextmanager
def locate_loss_errors(split: DataSplit, models: Mapping[str, Prediction]) -> Iterator[None]:
    """Add the file, the line and any model to an InvalidLossError, by finding the row that has its variables."""
    try:
        yield
    except InvalidLossError as error:
        for name, prediction in models.items():
            if not error.is_in_fit and supports_prediction(error.metric, prediction):
                points = convert_prediction(prediction, error.metric)
                assert isinstance(points, PointPrediction)
                is_match = _match_rows(split.test, error) & (points.y_pred == error.variables[Y_PRED])
                _raise_at_first_row(split.test, is_match, error, f"model {quote_value(name)}: ")
        for rows in (split.train, split.test) if error.is_in_fit else (split.test, split.train):
            _raise_at_first_row(rows, _match_rows(rows, error), error)
        raise


def _match_rows(rows: DecodedRows, error: InvalidLossError) -> BoolArray:
    arrays = {**rows.dataset.row_arrays, Y_TRUE: rows.dataset.y_true}
    matches = [arrays[name] == value for name, value in error.variables.items() if name != Y_PRED]
    is_match: BoolArray = np.all(matches, axis=0)
    return is_match


def _raise_at_first_row(rows: DecodedRows, is_match: BoolArray, error: InvalidLossError, prefix: str = "") -> None:
    if is_match.any():
        raise rows.table.make_error(rows.table.find_first_row(is_match), prefix + error.message, error.hint) from None
