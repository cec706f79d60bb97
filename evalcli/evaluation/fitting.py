"""Fitting of baselines on the train rows, and their predictions for the scored rows."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from evalcli._utils.arrays import IntArray, argsort_codes, renumber_codes
from evalcli.baselines.base import Baseline, FittedBaseline
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import Prediction
from evalcli.core.ragged import RaggedArray
from evalcli.core.ranked_lists import FilteredListPrediction
from evalcli.evaluation.predictors import PredictorKey
from evalcli.splitting.splitters import Splitter


class BaselineFit(NamedTuple):
    """A baseline fitted on all train rows.

    Attributes
    ----------
    test_prediction
        The prediction for the scored rows. Under cross-validation, each row's comes from the fit of its split.
    fallback_count
        The number of scored rows for which a simpler baseline was substituted.
    """

    fitted: FittedBaseline
    test_prediction: Prediction
    fallback_count: int


def fit_baselines(
    baselines: Mapping[PredictorKey, Baseline], train: Dataset[Any], test: Dataset[Any], splitter: Splitter | None
) -> dict[PredictorKey, BaselineFit]:
    """Fit `baselines` on `train` and predict `test`.

    With a `splitter` of `train`, the rows of `test` are the test rows of all its splits, in the order of `train`,
    and `test.fold_indices` has the split of each.
    """
    fitted = {key: baseline.fit(train) for key, baseline in baselines.items()}
    if splitter is None:
        return {key: BaselineFit(fit, fit.predict(test), fit.count_fallbacks(test)) for key, fit in fitted.items()}
    assert test.fold_indices is not None
    predictions, fallback_counts = predict_folds(baselines, train, splitter, test.fold_indices)
    return {key: BaselineFit(fit, predictions[key], fallback_counts[key]) for key, fit in fitted.items()}


def predict_folds(
    baselines: Mapping[PredictorKey, Baseline], dataset: Dataset[Any], splitter: Splitter, fold_indices: IntArray
) -> tuple[dict[PredictorKey, Prediction], Counter[PredictorKey]]:
    """Return each baseline's prediction for the test rows of all splits of `dataset`, and its fallback count."""
    fold_predictions: dict[PredictorKey, list[Prediction]] = {key: [] for key in baselines}
    fallback_counts: Counter[PredictorKey] = Counter()
    # Folds are the outer loop, so that each is copied and sorted once for all baselines.
    for train_rows, test_rows in splitter.split():
        train, test = dataset[train_rows], dataset[test_rows]
        for key, baseline in baselines.items():
            fitted = baseline.fit(train)
            fold_predictions[key].append(_drop_unused_entries(fitted.predict(test)))
            fallback_counts[key] += fitted.count_fallbacks(test)
    predictions = {key: combine_fold_predictions(parts, fold_indices) for key, parts in fold_predictions.items()}
    return predictions, fallback_counts


def combine_fold_predictions(predictions: list[Prediction], fold_indices: IntArray) -> Prediction:
    """Return the prediction for all n rows, given `predictions[f]` for the rows where `fold_indices` (n,) is f."""
    combined = Prediction.concatenate(predictions, _combine_entry_indices(predictions, fold_indices))
    if not isinstance(combined, FilteredListPrediction):
        return combined
    excluded = RaggedArray.concatenate([part.excluded for part in predictions if isinstance(part, type(combined))])
    return replace(combined, excluded=excluded[argsort_codes(argsort_codes(fold_indices))])


def _combine_entry_indices(predictions: list[Prediction], fold_indices: IntArray) -> IntArray:
    if all(prediction.is_constant for prediction in predictions):
        return fold_indices
    entry_indices = np.empty(len(fold_indices), dtype=np.int64)
    entry_offset = 0
    for fold, prediction in enumerate(predictions):
        rows = np.flatnonzero(fold_indices == fold)
        entry_indices[rows] = entry_offset + prediction.get_entry_indices(len(rows))
        entry_offset += len(prediction.entries)
    return entry_indices


def _drop_unused_entries(prediction: Prediction) -> Prediction:
    if prediction.entry_indices is None:
        return prediction
    entry_indices, used_entries = renumber_codes(prediction.entry_indices, len(prediction.entries))
    return prediction.with_entries(prediction.entries[used_entries], entry_indices)
