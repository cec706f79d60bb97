"""Memoized metric values of several predictors on one set of rows."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from evalcli._utils.arrays import IntArray, compute_offsets
from evalcli.core.dataset import Dataset
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import Prediction
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.evaluation.results import MetricValues
from evalcli.evaluation.thresholds import TunedDecision
from evalcli.metrics.conversion import convert_prediction, get_decision_threshold
from evalcli.metrics.definition import Metric, Scores, UndefinedMetricError
from evalcli.metrics.scorers import PointwiseScorer
from evalcli.statistics.intervals import score_with_influence

Result = TypeVar("Result")


class ScoreCache:
    """Scores `predictions` on `dataset`, which is the split named `split_name` or a batch of its slices.

    Attributes
    ----------
    segment
        The segment of `dataset` that this cache describes. The caches of a batch compute their values together.
    tuned_decisions
        By predictor and metric key: what replaces the predictor's own decisions under that metric.
    pooled_constants
        Under cross-validation, the constants that are fitted on all rows. A slice pools its folds, and there the
        differences between the constants of the folds would look like a signal to a non-decomposable metric.
    """

    def __init__(self, split_name: str, dataset: Dataset[Any], predictions: dict[PredictorKey, Prediction]) -> None:
        self.split_name = split_name
        self.dataset = dataset.ungrouped
        self.predictions = predictions
        self.is_slice = False
        self.segment = 0
        self.tuned_decisions: dict[tuple[PredictorKey, str], TunedDecision] = {}
        self.pooled_constants: dict[PredictorKey, Prediction] = {}
        self._scores: dict[tuple[PredictorKey, str], float | None] = {}
        self._batch_results: dict[Hashable, Any] = {}
        self._diagnostics: list[tuple[Diagnostic, dict[PredictorKey, None]]] = []

    def take_slices(self, slice_rows: Sequence[IntArray], thread_count: int | None = None) -> list["ScoreCache"]:
        """Return an empty cache for each slice of a batch. A slice pools the folds, and has no test constant."""
        rows, offsets = slice_rows[0], None
        if len(slice_rows) > 1:
            rows, offsets = np.concatenate(slice_rows), compute_offsets(np.array(list(map(len, slice_rows))))
        parallel = replace(self.dataset.parallel, thread_count=thread_count or self.dataset.parallel.thread_count)
        dataset = replace(
            self.dataset[rows], fold_indices=None, fold_count=1, segment_offsets=offsets, parallel=parallel
        )
        predictions = {
            key: prediction.take(rows)
            for key, prediction in self.predictions.items()
            if key.kind is not PredictorKind.TEST_CONSTANT
        }
        tuned_decisions = {
            key: decision._replace(prediction=decision.prediction.take(rows))
            for key, decision in self.tuned_decisions.items()
        }
        caches = [ScoreCache(self.split_name, dataset, predictions) for _ in slice_rows]
        for segment, scores in enumerate(caches):
            scores.is_slice, scores.segment, scores._batch_results = True, segment, caches[0]._batch_results
            scores.pooled_constants, scores.tuned_decisions = self.pooled_constants, tuned_decisions
        return caches

    def get_batch_result(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Return `compute()`, evaluated once per `key` for all segments of `dataset`."""
        if key not in self._batch_results:
            self._batch_results[key] = compute()
        result: Result = self._batch_results[key]
        return result

    def count_rows(self) -> int:
        """Return the number of input rows in this segment."""
        return self.dataset.select_segment(self.segment).count_rows()

    def select_segment(self, prediction: Prediction) -> Prediction:
        """Return the part of `prediction` that is for this segment."""
        segments = self.dataset.segments
        return prediction if segments.count == 1 else prediction.take(segments.get_rows(self.segment))

    def has_predictor(self, predictor: PredictorKey, metric: Metric) -> bool:
        """Return whether `predictor` exists. A random guess does if it can beat every constant on `metric`."""
        if predictor.kind is PredictorKind.RANDOM:
            return self.get_score(predictor, metric) is not None
        return predictor in self.predictions

    def get_prediction(self, predictor: PredictorKey, metric: Metric) -> Prediction:
        """Return the prediction of `predictor` in a type that `metric` scores."""
        if decision := self.tuned_decisions.get((predictor, metric.key)):
            return decision.prediction
        prediction = self.predictions[predictor]
        if self.is_slice and not metric.is_decomposable and metric.space.labels:
            prediction = self.pooled_constants.get(predictor, prediction)
        if prediction.prediction_type in metric.definition.prediction_types:
            return prediction
        # One object per conversion lets the intervals of several comparisons share their intermediate results.
        return self.dataset.get_cached(
            ("converted", prediction, metric.key), lambda: convert_prediction(prediction, metric)
        )

    def get_threshold(self, predictor: PredictorKey, metric: Metric) -> float | None:
        """Return the probability or score above which `predictor` predicts a label, if `metric` needs one."""
        if decision := self.tuned_decisions.get((predictor, metric.key)):
            return decision.threshold
        return get_decision_threshold(self.predictions[predictor], metric)

    def get_score(self, predictor: PredictorKey, metric: Metric, precedes_interval: bool = False) -> float | None:
        """Return the value of `metric`, or None if it is undefined. With `precedes_interval`, both share one pass."""
        if (predictor, metric.key) not in self._scores:
            scores = self.score_segments(predictor, metric, precedes_interval)
            self._scores[predictor, metric.key] = self._select_score(scores, predictor, metric)
        return self._scores[predictor, metric.key]

    def get_scores(self, predictor: PredictorKey, metrics: Iterable[Metric]) -> MetricValues:
        """Return the value of each of `metrics` by key."""
        return {metric.key: self.get_score(predictor, metric) for metric in metrics}

    def find_strongest(self, candidates: Sequence[PredictorKey], metric: Metric) -> PredictorKey:
        """Return the one of `candidates` with the best value of `metric`. Of equals, the first."""
        strongest = candidates[0]
        for candidate in candidates:
            score, best_score = self.get_score(candidate, metric), self.get_score(strongest, metric)
            if score is not None and (best_score is None or metric.compute_gain(score, best_score) > 0):
                strongest = candidate
        return strongest

    def add_diagnostic(self, diagnostic: Diagnostic, predictor: PredictorKey) -> None:
        """Record that `diagnostic` applies to `predictor`. Equal diagnostics are merged."""
        for recorded, predictors in self._diagnostics:
            if recorded == diagnostic:
                predictors[predictor] = None
                return
        self._diagnostics.append((diagnostic, {predictor: None}))

    def list_diagnostics(self) -> list[Diagnostic]:
        """Return the recorded diagnostics, each with the parameter `predictors`."""
        return [diagnostic.with_parameters(predictors=list(keys)) for diagnostic, keys in self._diagnostics]

    def score_segments(self, predictor: PredictorKey, metric: Metric, precedes_interval: bool = False) -> Scores:
        """Return the values of all segments of `dataset`. That of a random guess is NaN where it does not exist."""

        def compute_scores() -> Scores:
            if predictor.kind is not PredictorKind.RANDOM:
                score = score_with_influence if precedes_interval else Metric.score_segments
                return score(metric, self.dataset, self.get_prediction(predictor, metric))
            if compute_chance_value := metric.definition.compute_chance_value:
                return Scores(compute_chance_value(self.dataset, metric))
            return Scores(np.full(self.dataset.segments.count, np.nan))

        return self.get_batch_result((predictor, metric.key), compute_scores)

    def _select_score(self, scores: Scores, predictor: PredictorKey, metric: Metric) -> float | None:
        """Return the value of this segment, and record why it is undefined or infinite."""
        try:
            value = scores.get_value(self.segment)
        except UndefinedMetricError as error:
            diagnostic = Diagnostic(
                "undefined_value",
                split_name=self.split_name,
                metric=metric.key,
                reason=error.reason,
                is_in_fold=error.is_in_fold,
            )
            self.add_diagnostic(diagnostic, predictor)
            return None
        if predictor.kind is PredictorKind.RANDOM:
            return None if math.isnan(value) else value
        scorer = metric.definition.scorer
        if math.isinf(value) and isinstance(scorer, PointwiseScorer):
            rows = self.dataset.select_segment(self.segment)
            prediction = self.select_segment(self.get_prediction(predictor, metric))
            is_infinite = np.isinf(scorer.compute_row_values(metric, rows, prediction))
            diagnostic = Diagnostic(
                "infinite_value",
                split_name=self.split_name,
                metric=metric.key,
                row_count=rows.count_rows(is_infinite),
                can_smooth=predictor.kind is not PredictorKind.MODEL and bool(metric.space.labels),
                can_clip=predictor.kind is PredictorKind.MODEL and bool(metric.space.labels),
            )
            self.add_diagnostic(diagnostic, predictor)
        return value
