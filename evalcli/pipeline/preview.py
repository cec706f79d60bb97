"""`--show rows`: the first scored rows beside their predictions."""

from typing import Any

import numpy as np

from evalcli.core.predictions import (
    DensePrediction,
    LabelPrediction,
    PartialOrderPrediction,
    PointPrediction,
    Prediction,
    SetPrediction,
)
from evalcli.core.target_type import TargetType
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.evaluation.results import RowPreview
from evalcli.pipeline.task import Task

PREVIEW_ROW_COUNT = 10


def build_preview(task: Task) -> RowPreview:
    """Return the first rows of a task that was prepared with `keep_rows`."""
    dataset = task.split.test.dataset
    rows = np.arange(min(PREVIEW_ROW_COUNT, len(dataset)))

    def serialize_rows(prediction: Prediction) -> list[Any]:
        entries = prediction.get_entry_indices(len(dataset))[rows]
        return [task.decoder.serialize_prediction(prediction, entry) for entry in entries.tolist()]

    predictions = {key: fit.test_prediction for key, fit in task.listed_baselines.items()}
    for name, prediction in task.models.items():
        if isinstance(prediction, DensePrediction):  # a list may have items that are not labels
            predictions[PredictorKey(PredictorKind.MODEL, name)] = prediction
    y_true = _convert_to_prediction(dataset.y_true, task.decoder.space.target_type)
    return RowPreview(serialize_rows(y_true), {key: serialize_rows(value) for key, value in predictions.items()})


def _convert_to_prediction(y_true: Any, target_type: TargetType) -> Prediction:
    if target_type is TargetType.CONTINUOUS:
        return PointPrediction(y_true)
    if target_type.is_classification:
        return LabelPrediction(y_true)
    return SetPrediction(y_true) if target_type is TargetType.SET else PartialOrderPrediction(y_true)
