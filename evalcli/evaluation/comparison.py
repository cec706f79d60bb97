"""Paired comparisons of two predictors on the same rows, and the verdict of a model against its baselines."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import NamedTuple

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray
from evalcli.core.predictions import Prediction
from evalcli.core.ragged import RaggedArray
from evalcli.evaluation.predictors import OPPONENT_KINDS, RANDOM_KINDS, PredictorKey, PredictorKind
from evalcli.evaluation.results import Comparison, Interval, Verdict
from evalcli.evaluation.scoring import ScoreCache
from evalcli.metrics.definition import Metric, UndefinedMetricError
from evalcli.statistics.intervals import (
    PairedIntervals,
    compute_paired_intervals,
    compute_value_interval,
    score_with_influence,
)
from evalcli.statistics.multiplicity import reject_with_holm


class ComparisonOptions(NamedTuple):
    """`assume_independent` disables the correction for serial dependence. `reference` is the production model."""

    confidence: float = 0.95
    assume_independent: bool = False
    reference: str | None = None


class Comparator:
    """Memoized comparisons between the predictors of `scores`.

    `null_permutation` is that of `evalcli.evaluation.refit.find_null_permutation`.
    """

    def __init__(
        self, scores: ScoreCache, options: ComparisonOptions, null_permutation: IntArray | None = None
    ) -> None:
        self.scores = scores
        self.options = options
        self._null_permutation = null_permutation
        self._comparisons: dict[tuple[PredictorKey, PredictorKey, str], Comparison] = {}
        self._baseline_comparisons: dict[tuple[PredictorKey, str], Comparison] = {}

    def take_slices(self, slice_rows: Sequence[IntArray], thread_count: int | None = None) -> list["Comparator"]:
        """Return the comparator of each slice of a batch. In a slice, the test constant is no condition."""
        return [Comparator(scores, self.options) for scores in self.scores.take_slices(slice_rows, thread_count)]

    def find_strongest_baseline(self, metric: Metric) -> PredictorKey:
        """Return the baseline of `metric` with the best value on these rows. Of equals, the simplest."""
        opponents = (PredictorKey(kind, metric.key) for kind in OPPONENT_KINDS)
        candidates = [opponent for opponent in opponents if self.scores.has_predictor(opponent, metric)]
        return self.scores.find_strongest([PredictorKey(PredictorKind.CONSTANT, metric.key), *candidates], metric)

    def compare_with_baseline(self, model: PredictorKey, metric: Metric) -> Comparison:
        """Compare `model` with the strongest baseline. `better` also requires a win over the test constant."""
        if (model, metric.key) not in self._baseline_comparisons:
            self._baseline_comparisons[model, metric.key] = self._compute_baseline_comparison(model, metric)
        return self._baseline_comparisons[model, metric.key]

    def compare_predictors(self, model: PredictorKey, reference: PredictorKey, metric: Metric) -> Comparison:
        """Return the gain and skill of `model` over `reference`, with their intervals and the verdict."""
        key = model, reference, metric.key
        if key not in self._comparisons:
            self._comparisons[key] = self._compute_comparison(model, reference, metric)
        return self._comparisons[key]

    def compute_value_interval(self, predictor: PredictorKey, metric: Metric) -> Interval | None:
        """Return the confidence interval of the value itself, or None if the value is undefined or infinite."""
        if not _is_finite(self.scores.get_score(predictor, metric, precedes_interval=True)):
            return None
        prediction = self.scores.get_prediction(predictor, metric)
        options = self.options
        return compute_value_interval(
            metric, self.scores.dataset, prediction, options.confidence, options.assume_independent
        )

    def _compute_baseline_comparison(self, model: PredictorKey, metric: Metric) -> Comparison:
        baseline = self.find_strongest_baseline(metric)
        comparison = self.compare_predictors(model, baseline, metric)
        test_constant = PredictorKey(PredictorKind.TEST_CONSTANT, metric.key)
        if not self.scores.has_predictor(test_constant, metric):
            return comparison
        if comparison.baseline in (math.inf, -math.inf) and _is_finite(self.scores.get_score(model, metric)):
            # The test constant is fitted with hindsight, so losing to it proves nothing.
            baseline, comparison = test_constant, self.compare_predictors(model, test_constant, metric)
            if comparison.verdict is Verdict.WORSE:
                return comparison._replace(verdict=Verdict.UNCLEAR)
        if comparison.verdict is not Verdict.BETTER or self._beats_test_constant(model, baseline, metric):
            return comparison
        return comparison._replace(verdict=Verdict.UNCLEAR, blocked_by=PredictorKind.TEST_CONSTANT)

    def _beats_test_constant(self, model: PredictorKey, beaten_baseline: PredictorKey, metric: Metric) -> bool:
        test_constant = PredictorKey(PredictorKind.TEST_CONSTANT, metric.key)
        score = self.scores.get_score(test_constant, metric)
        if score is None:
            return False
        baseline_score = self.scores.get_score(beaten_baseline, metric)
        is_naive = beaten_baseline.kind in (PredictorKind.NAIVE, PredictorKind.SEASONAL_NAIVE)
        if is_naive and baseline_score is not None and metric.compute_gain(baseline_score, score) > 0:
            # The model has beaten a stronger predictor. On a random walk, a test against a constant has no power.
            return True
        is_same_test = beaten_baseline.kind is PredictorKind.CONSTANT and score == baseline_score
        needs_test = math.isfinite(score) and not is_same_test
        if needs_test and self.compare_predictors(model, test_constant, metric).verdict is not Verdict.BETTER:
            return False
        if self._null_permutation is None:
            return True
        prediction = self.scores.get_prediction(model, metric)
        permuted = prediction.take(self._null_permutation)
        try:
            if math.isinf(score_with_influence(metric, self.scores.dataset, permuted).get_value()):
                return True
        except UndefinedMetricError:  # the permutation left a fold without a positive prediction
            return True
        return get_verdict(self._compute_intervals(metric, prediction, permuted)[0].gain) is Verdict.BETTER

    def _compute_comparison(self, model: PredictorKey, reference: PredictorKey, metric: Metric) -> Comparison:
        scores = self.scores
        model_score = scores.get_score(model, metric, precedes_interval=True)
        reference_score = scores.get_score(reference, metric, precedes_interval=True)
        comparison = Comparison(reference.kind, reference_score)
        if model_score is None or reference_score is None:
            return comparison
        if math.isinf(reference_score):
            if math.isinf(model_score) or reference.kind is not PredictorKind.MODEL:
                return comparison
            return comparison._replace(gain=math.inf, verdict=Verdict.BETTER, p_value=0.0)
        if math.isinf(model_score):
            return comparison._replace(gain=-math.inf, skill=-math.inf, verdict=Verdict.WORSE, p_value=0.0)
        gain = metric.compute_gain(model_score, reference_score)
        is_tied_model = reference.kind is PredictorKind.MODEL and gain == 0
        predictions = (scores.select_segment(scores.get_prediction(key, metric)) for key in (model, reference))
        if is_tied_model and _has_equal_rows(*predictions):
            intervals = PairedIntervals(gain=(0.0, 0.0), skill=(0.0, 0.0))
        else:
            intervals = self._get_intervals(model, reference, metric)
        for diagnostic in intervals.diagnostics:
            scores.add_diagnostic(diagnostic.with_parameters(metric=metric.key), model)
        perfect_score = float(metric.compute_perfect_scores(scores.dataset)[scores.segment])
        max_gain = metric.compute_max_gain(perfect_score, reference_score)
        return comparison._replace(
            gain=gain,
            gain_interval=intervals.gain,
            skill=gain / max_gain if max_gain > 0 else None,
            skill_interval=intervals.skill if max_gain > 0 else None,
            verdict=get_verdict(intervals.gain),
            p_value=None if intervals.gain is None else intervals.p_value,
        )

    def _get_intervals(self, model: PredictorKey, reference: PredictorKey, metric: Metric) -> PairedIntervals:
        scores = self.scores

        def compute_batch_intervals() -> list[PairedIntervals]:
            prediction = scores.get_prediction(model, metric)
            if reference.kind in RANDOM_KINDS:
                return self._compute_intervals(metric, prediction, scores.score_segments(reference, metric).values)
            return self._compute_intervals(metric, prediction, scores.get_prediction(reference, metric))

        return scores.get_batch_result((model, reference, metric.key), compute_batch_intervals)[scores.segment]

    def _compute_intervals(
        self, metric: Metric, model: Prediction, opponent: Prediction | FloatArray
    ) -> list[PairedIntervals]:
        confidence, assume_independent, _ = self.options
        return compute_paired_intervals(metric, self.scores.dataset, model, opponent, confidence, assume_independent)


def get_verdict(gain_interval: Interval | None) -> Verdict:
    """Return the side of 0 on which the whole `gain_interval` lies."""
    if gain_interval is None or gain_interval[0] <= 0 <= gain_interval[1]:
        return Verdict.UNCLEAR
    return Verdict.BETTER if gain_interval[0] > 0 else Verdict.WORSE


def adjust_verdicts(comparisons: Sequence[Comparison], confidence: float) -> list[Comparison]:
    """Return a family of `comparisons`, with the verdict `unclear` for each that Holm's procedure does not reject."""
    p_values = {index: item.p_value for index, item in enumerate(comparisons) if item.p_value is not None}
    is_rejected = dict(zip(p_values, reject_with_holm(list(p_values.values()), 1 - confidence), strict=True))
    return [
        comparison if is_rejected.get(index) else comparison._replace(verdict=Verdict.UNCLEAR)
        for index, comparison in enumerate(comparisons)
    ]


def _has_equal_rows(first: Prediction, second: Prediction) -> bool:
    """Return whether two predictions have the same type, the same parameters and the same entry on every row."""
    if type(first) is not type(second):
        return False
    parameter_names = [field.name for field in fields(first) if field.name not in ("entries", "entry_indices")]
    if not all(np.array_equal(getattr(first, name), getattr(second, name)) for name in parameter_names):
        return False
    row_count = max(len(item.entries if item.entry_indices is None else item.entry_indices) for item in (first, second))
    first_rows, second_rows = (item.entries[item.get_entry_indices(row_count)] for item in (first, second))
    if isinstance(first_rows, RaggedArray) or isinstance(second_rows, RaggedArray):
        array_names = "offsets", "codes", "values", "fill_values"
        return all(np.array_equal(getattr(first_rows, name), getattr(second_rows, name)) for name in array_names)
    return np.array_equal(first_rows, second_rows)


def _is_finite(score: float | None) -> bool:
    return score is not None and math.isfinite(score)
