"""Confidence intervals, and the influences and quantiles on which they are based."""

from dataclasses import replace
from itertools import cycle, product
from unittest.mock import Mock

import numpy as np
import pytest
from scipy import stats

from evalcli._utils.arrays import compute_offsets
from evalcli.core.costs import CostTable
from evalcli.core.dataset import Dataset
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import (
    BinaryScorePrediction,
    LabelPrediction,
    LabelProbabilityPrediction,
    NormalPrediction,
    OrderPrediction,
    PointPrediction,
    PredictionType,
    ProbabilityPrediction,
)
from evalcli.core.ragged import RaggedArray
from evalcli.core.series_history import SERIES, TIME_STEP
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.metrics.conversion import convert_prediction
from evalcli.metrics.definition import Metric, UndefinedMetricError
from evalcli.metrics.registry import DEFINITIONS, get_metric
from evalcli.statistics.intervals import (
    PairedIntervals,
    compute_paired_intervals,
    compute_value_interval,
)
from evalcli.statistics.multiplicity import reject_with_holm
from evalcli.statistics.student_t import compute_t_p_value, compute_t_quantile


def make_costs(matrix):
    return CostTable(*matrix.shape, dict(np.ndenumerate(matrix)))


LABELS = tuple("abcd")
SPACES = {
    "continuous": TargetSpace(TargetType.CONTINUOUS),
    "binary": TargetSpace(TargetType.BINARY, LABELS[:2], costs=make_costs(np.array([[0.1, 1], [5, 0.3]]))),
    "nominal": TargetSpace(TargetType.NOMINAL, LABELS, costs=make_costs(np.arange(16.0).reshape(4, 4) % 5)),
    "ordinal": TargetSpace(TargetType.ORDINAL, LABELS, costs=make_costs(np.arange(16.0).reshape(4, 4) % 5)),
    "set": TargetSpace(TargetType.SET, LABELS),
    "ranking": TargetSpace(TargetType.RANKING, LABELS),
}
METRICS = [
    Metric(
        definition,
        SPACES[space],
        definition.usage,
        float(min(definition.parameter.example, 2)) if definition.parameter else 0,
    )
    for definition in DEFINITIONS
    for space in definition.target_types
    if definition.required_key != "time"  # test_serial_dependence.py covers these
]
parametrize_metrics = pytest.mark.parametrize(
    "metric", METRICS, ids=lambda metric: f"{metric.space.target_type} {metric.key}"
)


def get_test_metric(space, name):
    return get_metric(name, SPACES[space])


def generate_task(metric, row_count=60, seed=0):
    """Return y_true and two models. Rounding produces tied predictions."""
    rng, space, count = np.random.default_rng(seed), metric.space.target_type, len(metric.space.labels) or 1
    latent = rng.normal(size=(row_count, count))

    def make_model(noise):
        observed = np.round(latent + noise * rng.normal(size=latent.shape))
        if space == "continuous":
            return NormalPrediction(np.column_stack([20 + observed, np.full(row_count, noise)]))
        if space == "ranking":
            return OrderPrediction(RaggedArray.from_scores(observed))
        if space == "set":
            return LabelProbabilityPrediction(RaggedArray.from_scores(1 / (1 + np.exp(-observed))))
        if metric.definition.prediction_types == (PredictionType.SCORE,):
            return BinaryScorePrediction(observed[:, 1] - observed[:, 0])
        return ProbabilityPrediction(np.exp(observed) / np.exp(observed).sum(axis=1, keepdims=True))

    y_true = {
        "continuous": 20 + latent[:, 0],
        "set": RaggedArray.from_mask(latent > 0.3),
        "ranking": RaggedArray.from_mask((latent[:, :, None] > latent[:, None, :] + 1).reshape(row_count, -1)),
    }.get(space, latent.argmax(axis=1).astype(np.int8))
    return y_true, convert_prediction(make_model(0.7), metric), convert_prediction(make_model(1.5), metric)


def generate_weights(row_count):
    return np.random.default_rng(1).uniform(0.3, 3, row_count)


def iter_references(metric, y_true, second_model):
    """Yield another model and, if the metric has them, its constant and a baseline of three groups."""
    yield second_model
    if metric.definition.fit_constant and metric.key != "nll@uniform":
        groups = np.arange(len(y_true)) % 3
        smoothed = metric._replace(space=metric.space._replace(smoothing=1.0))
        yield convert_prediction(metric.definition.fit_constant(Dataset(y_true), smoothed).prediction, metric)
        fit = metric.definition.fit_constant(Dataset(y_true, None, groups, 3), smoothed)
        yield convert_prediction(fit.prediction.with_entries(fit.prediction.entries, groups), metric)


def compute_intervals(metric, dataset, model, reference, clusters=None, confidence=0.95):
    return compute_paired_intervals(metric, replace(dataset, cluster_indices=clusters), model, reference, confidence)[0]


def make_labels(*codes):
    return LabelPrediction(np.array(codes))


def make_points(values):
    return PointPrediction(np.atleast_1d(values).astype(float))


def make_probabilities(positive):
    return ProbabilityPrediction(np.column_stack([1 - np.asarray(positive), positive]))


def assert_intervals_equal(result, expected):
    assert result.gain == (expected.gain and pytest.approx(expected.gain, rel=1e-7, abs=1e-10))
    assert result.skill == (expected.skill and pytest.approx(expected.skill, rel=1e-7, abs=1e-10))


@parametrize_metrics
@pytest.mark.parametrize("folds", [1, 2])
def test_influence_is_the_derivative_of_the_score(metric, folds):
    (y_true, model, second_model), scorer, weights = (
        generate_task(metric, 40),
        metric.definition.scorer,
        generate_weights(40),
    )
    groups = np.arange(40) % 2 if folds > 1 else None
    for prediction in (model, *iter_references(metric, y_true, second_model)) if folds == 1 else (model,):
        scores, influence = scorer.compute_influence(
            metric, Dataset(y_true, weights, fold_indices=groups, fold_count=folds), prediction
        )
        assert scores.get_value() == pytest.approx(
            metric.score(Dataset(y_true, weights, fold_indices=groups, fold_count=folds), prediction)
        )
        for step in np.random.default_rng(2).normal(scale=1e-5, size=(3, 40)):
            up, down = (
                metric.score(Dataset(y_true, weights + change, fold_indices=groups, fold_count=folds), prediction)
                for change in (step, -step)
            )
            assert influence @ step == pytest.approx((up - down) / 2, rel=1e-5, abs=1e-13)


@pytest.mark.parametrize("confidence", [0.5, 0.9, 0.95, 0.999])
def test_t_quantile_matches_scipy(confidence):
    for degrees in (1, 2, 3, 4, 9, 30, 99, 100, 1000, 10**7):
        assert compute_t_quantile(confidence, degrees) == pytest.approx(
            stats.t.ppf((1 + confidence) / 2, degrees), rel=1e-6
        )


@parametrize_metrics
def test_intervals_contain_their_estimates_and_have_equal_signs(metric):
    y_true, model, second_model = generate_task(metric)
    dataset, score = Dataset(y_true, generate_weights(60)), metric.score
    for reference in iter_references(metric, y_true, second_model):
        result, baseline = compute_intervals(metric, dataset, model, reference), score(dataset, reference)
        gain = metric.sign * (score(dataset, model) - baseline)
        assert np.isfinite(result.gain).all() and result.gain[0] < gain < result.gain[1]
        if np.isnan(perfect := metric.compute_perfect_values(dataset)).all():
            assert result.skill is None
        elif result.skill:
            max_gain = metric.sign * (
                np.average(np.broadcast_to(perfect, 60), weights=dataset.sample_weight) - baseline
            )
            assert result.skill[0] <= gain / max_gain <= result.skill[1] <= 1
            assert np.array_equal(np.sign(result.skill), np.sign(result.gain))


@parametrize_metrics
def test_interval_is_invariant_to_row_order_and_weight_scale(metric):
    y_true, model, second_model = generate_task(metric)
    weights, clusters, order = generate_weights(60), np.arange(60) // 3 * 7, np.random.default_rng(3).permutation(60)
    for reference in iter_references(metric, y_true, second_model):
        expected = compute_intervals(metric, Dataset(y_true, weights), model, reference, clusters)
        shuffled = Dataset(y_true[order], weights[order] * 1e-200)
        assert_intervals_equal(
            compute_intervals(metric, shuffled, model.take(order), reference.take(order), clusters[order]), expected
        )


@parametrize_metrics
def test_interval_is_invariant_to_duplicates_within_clusters(metric):
    y_true, model, second_model = generate_task(metric)
    copies = np.repeat(np.arange(60), 4)
    for reference in iter_references(metric, y_true, second_model):
        result = compute_intervals(metric, Dataset(y_true[copies]), model.take(copies), reference.take(copies), copies)
        assert_intervals_equal(result, compute_intervals(metric, Dataset(y_true), model, reference))


@parametrize_metrics
def test_interval_contains_zero_for_identical_predictions(metric):
    y_true, model, _ = generate_task(metric)
    low, high = compute_intervals(
        metric, Dataset(y_true, fold_indices=np.arange(60) % 2, fold_count=2), model, model
    ).gain
    assert low <= 0 <= high


def test_large_sample_matches_paired_t_interval():
    metric = get_test_metric("continuous", "mae")
    y_true, model, reference = generate_task(metric, 20_000)
    low, high = stats.ttest_rel(abs(y_true - reference.entries), abs(y_true - model.entries)).confidence_interval(0.9)
    result = compute_intervals(metric, Dataset(y_true), model, reference, confidence=0.9)
    assert result.gain == pytest.approx((low, high), abs=0.005 * (high - low))


@pytest.mark.parametrize("row_count", [1500, 3000])
def test_large_sample_matches_delong_interval(row_count):
    metric = get_test_metric("binary", "auc")
    y_true, model, reference = generate_task(metric, row_count)

    def compare_pairs(prediction):
        scores = prediction.entries[:, 1]
        return (1 + np.sign(scores[y_true == 1, None] - scores[y_true == 0])) / 2

    pairs = compare_pairs(model) - compare_pairs(reference)
    error = np.sqrt(sum(np.var(means, ddof=1) / len(means) for means in (pairs.mean(axis=0), pairs.mean(axis=1))))
    expected = stats.norm.interval(0.95, pairs.mean(), error)
    assert compute_intervals(metric, Dataset(y_true), model, reference).gain == pytest.approx(expected, abs=0.1 * error)


def test_large_sample_matches_ratio_interval():
    metric = get_test_metric("continuous", "mae")
    y_true, model, reference = generate_task(metric, 20_000)
    model_values, reference_values = abs(y_true - model.entries), abs(y_true - reference.entries)
    ratio = model_values.mean() / reference_values.mean()
    error = stats.sem(model_values - ratio * reference_values) / reference_values.mean()
    expected = stats.norm.interval(0.95, 1 - ratio, error)
    assert compute_intervals(metric, Dataset(y_true), model, reference).skill == pytest.approx(
        expected, abs=0.05 * error
    )


@parametrize_metrics
def test_interval_contains_zero_for_three_rows(metric):
    y_true, model, second_model = generate_task(metric)
    if metric.space.target_type in ("binary", "nominal", "ordinal"):
        agreement_mask = (
            model.entries == second_model.entries if model.prediction_type == PredictionType.LABEL else True
        )
        rows = np.append(np.flatnonzero((y_true == 1) & agreement_mask)[:2], np.flatnonzero(y_true == 0)[0])
    else:
        rows = np.arange(3)
    for reference in iter_references(metric, y_true, second_model):
        assert compute_intervals(metric, Dataset(y_true[rows]), model.take(rows), reference.take(rows)).gain[0] <= 0


@pytest.mark.parametrize("count", [2, 3, 1000])
def test_perfect_accuracy_is_significant_on_twenty_rows_but_not_on_three(count):
    metric = get_metric(
        "mr", TargetSpace(TargetType.BINARY if count == 2 else TargetType.NOMINAL, tuple(map(str, range(count))))
    )
    few, many = (
        compute_intervals(metric, Dataset(np.ones(n, dtype=int)), make_labels(*[1] * n), make_labels(0)).gain
        for n in (3, 20)
    )
    assert few[0] < 0 < many[0]
    assert few[1] == many[1] == 1


def test_one_row_or_cluster_gives_no_interval():
    metric = get_test_metric("continuous", "mae")
    one_row = compute_intervals(metric, Dataset(np.ones(1)), make_points(1), make_points(2))
    one_cluster = compute_intervals(metric, Dataset(np.arange(9.0)), make_points(1), make_points(2), np.full(9, 5))
    assert one_row == PairedIntervals(None, None, (Diagnostic("interval_too_few_units", unit="rows"),))
    assert one_cluster == PairedIntervals(None, None, (Diagnostic("interval_too_few_units", unit="clusters"),))


def test_losses_too_large_to_square_give_no_interval():
    result = compute_intervals(
        get_test_metric("continuous", "mse"), Dataset(np.arange(9.0) * 1e120), make_points(0), make_points(1e120)
    )
    assert result.gain is None and result.diagnostics == (Diagnostic("interval_overflow"),)


@pytest.mark.parametrize("name", ["nll", "brier", "auc", "average_precision"])
def test_probabilities_of_zero_and_one_stay_finite(name):
    y_true = np.arange(400) % 2
    result = compute_intervals(
        get_test_metric("binary", name), Dataset(y_true), make_probabilities(y_true * 1.0), make_probabilities([0.5])
    )
    assert 0 < result.gain[0] < result.gain[1] < 1
    assert 0 < result.skill[0] < result.skill[1] == 1


def test_heavy_tails_produce_a_diagnostic():
    metric, rng = get_test_metric("continuous", "rmse"), np.random.default_rng(4)
    for row_count in (5, 50, 5000):
        assert not compute_intervals(
            metric, Dataset(rng.normal(size=row_count)), make_points(0.1), make_points(0)
        ).diagnostics
    assert (
        Diagnostic("interval_heavy_tails")
        in compute_intervals(metric, Dataset(rng.standard_cauchy(500)), make_points(0.1), make_points(0)).diagnostics
    )


def test_macro_f1_with_sparse_labels_produces_a_diagnostic():
    metric = get_metric("f1", TargetSpace(TargetType.NOMINAL, tuple(map(str, range(30)))))
    sparse, dense = (np.arange(row_count) % 30 for row_count in (60, 600))
    assert (
        Diagnostic("interval_biased")
        in compute_intervals(metric, Dataset(sparse), make_labels(*sparse), make_labels(0)).diagnostics
    )
    assert not compute_intervals(metric, Dataset(dense), make_labels(*dense), make_labels(0)).diagnostics


@pytest.mark.parametrize("name", ["auc", "balanced_accuracy", "cost"])
def test_false_positive_rate_is_bounded_with_rare_positives(name):
    # Both actions cost 0.95 on average, so that guessing gains nothing.
    metric = get_metric(
        name, TargetSpace(TargetType.BINARY, LABELS[:2], costs=make_costs(np.array([[0.0, 1], [19, 0]])))
    )
    rng, constant, gain_intervals = np.random.default_rng(5), convert_prediction(make_probabilities([0.06]), metric), []
    while len(gain_intervals) < 400:
        if (y_true := (rng.random(50) < 0.05).astype(int)).any():
            gain_intervals.append(
                compute_intervals(
                    metric,
                    Dataset(y_true),
                    convert_prediction(make_probabilities(rng.beta(0.2, 2, 50)), metric),
                    constant,
                ).gain
            )
    low, high = np.transpose(gain_intervals)
    assert np.mean((low <= 0) & (high >= 0)) >= 0.92
    assert np.mean(low > 0) <= 0.04


@pytest.mark.parametrize(("space", "name"), [("continuous", "rmse"), ("binary", "auc"), ("set", "f1")])
def test_real_skill_is_significant(space, name):
    metric = get_test_metric(space, name)
    for seed in range(10):
        y_true, model, _ = generate_task(metric, 300, seed)
        constant = convert_prediction(metric.definition.fit_constant(Dataset(y_true), metric).prediction, metric)
        assert compute_intervals(metric, Dataset(y_true), model, constant).gain[0] > 0


@pytest.mark.parametrize(("level", "side"), [(0.99, 1), (0.01, -1)])
def test_extreme_quantile_gain_is_not_significant_without_exceedances(level, side):
    metric, dataset = (
        get_metric(f"pinball@{level}", TargetSpace(TargetType.CONTINUOUS)),
        Dataset(np.linspace(-1, 1, 50)),
    )
    underestimate, overestimate = (PointPrediction(np.array([side * value])) for value in (1.5, 2.3))
    low, high = compute_paired_intervals(metric, dataset, underestimate, overestimate, 0.95)[0].gain
    assert low < 0 < high


@pytest.mark.parametrize("name", ["mae", "rmse", "pinball@0.99", "huber@1"])
def test_interval_is_invariant_to_translation(name):
    metric, (y, model_values) = get_test_metric("continuous", name), np.random.default_rng(0).normal(size=(2, 50))
    result = [
        compute_intervals(metric, Dataset(y + shift), make_points(model_values + shift), make_points(shift))
        for shift in (0, 100)
    ]
    assert_intervals_equal(*result)


def test_intervals_match_snapshot(snapshot):
    """Pseudo-observations have no reference implementation. If the snapshot changes, rerun the simulation."""
    lines = []
    for space, names in (
        ("continuous", "mae pinball@0.99"),
        ("binary", "cost nll brier hinge auc average_precision f1"),
        ("nominal", "mr nll f1 auc"),
        ("set", "f1"),
    ):
        for metric in (get_test_metric(space, name) for name in names.split()):
            y_true, model, second_model = generate_task(metric, row_count=25)
            for reference, weights in product(
                iter_references(metric, y_true, second_model), (None, generate_weights(25))
            ):
                low, high = compute_intervals(metric, Dataset(y_true, weights), model, reference).gain
                lines.append(f"{low:.4f} {high:.4f}")
            lines[-6:] = [f"{space} {metric.key}: {', '.join(lines[-6:])}\n"]
    snapshot("intervals.txt", "".join(lines))


def test_t_p_value_matches_scipy():
    for degrees, statistic in product((1, 2, 5, 99, 100, 10**6), (0, -0.5, 2, 5)):
        assert compute_t_p_value(statistic, degrees) == pytest.approx(2 * stats.t.sf(abs(statistic), degrees), rel=1e-4)


def test_holm_stops_at_the_first_accepted_hypothesis():
    assert reject_with_holm([0.04, 0.012, 0.03, 0.016], 0.05) == [False, True, False, True]
    assert reject_with_holm([0.04, 0.02], 0.05) == [True, True]
    assert reject_with_holm([], 0.05) == []


@parametrize_metrics
def test_p_value_is_consistent_with_the_gain_interval(metric):
    y_true, model, second_model = generate_task(metric)
    for reference, confidence in product(iter_references(metric, y_true, second_model), (0.8, 0.99)):
        result = compute_intervals(metric, Dataset(y_true), model, reference, confidence=confidence)
        assert (result.p_value < 1 - confidence) == (result.gain[0] > 0 or result.gain[1] < 0)


@parametrize_metrics
def test_value_interval_contains_the_value_within_the_range_of_the_metric(metric):
    y_true, model, _ = generate_task(metric, 20)
    dataset = Dataset(y_true, generate_weights(20))
    low, high = compute_value_interval(metric, dataset, model, 0.95)
    assert low <= metric.score(dataset, model) <= high
    if metric.definition.interval.max_gain == 1:
        assert low >= -1e-12 and high <= 1 + 1e-12


def test_large_sample_value_interval_matches_t_interval():
    metric = get_test_metric("continuous", "mae")
    y_true, model, _ = generate_task(metric, 20_000)
    dataset = Dataset(y_true)
    low, high = stats.ttest_1samp(abs(y_true - model.entries), 0).confidence_interval(0.9)
    tolerance = 0.005 * (high - low)
    assert compute_value_interval(metric, dataset, model, 0.9) == pytest.approx((low, high), abs=2 * tolerance)
    gain = compute_paired_intervals(metric, dataset, model, np.ones(1), 0.9)[0].gain
    assert gain == pytest.approx((1 - high, 1 - low), abs=tolerance)


def test_model_influence_is_computed_once_for_consecutive_comparisons():
    metric = get_test_metric("continuous", "mae")
    y_true, model, second_model = generate_task(metric)
    scorer = metric.definition.scorer
    function = Mock(wraps=scorer.function)
    metric = metric._replace(definition=metric.definition._replace(scorer=scorer._replace(function=function)))
    dataset = Dataset(y_true, generate_weights(60))
    for reference in second_model, make_points(20), make_points(21):
        compute_paired_intervals(metric, dataset, model, reference, 0.95)
    compute_value_interval(metric, dataset, model, 0.95)
    assert function.call_count == 4


SEGMENT_SIZES = [1, 2, 40, 7, 130, 3, 57]


def generate_segment_layouts(y_true):
    """Yield the rows with each kind of dependence. The weights of two segments differ by 60 orders of magnitude."""
    rng, row_count = np.random.default_rng(3), len(y_true)
    weights = generate_weights(row_count) * np.repeat([1, 1, 1e30, 1, 1e-30, 1, 1], SEGMENT_SIZES)
    times = {TIME_STEP: np.arange(row_count) // 5, SERIES: np.arange(row_count) % 5}
    yield Dataset(y_true)
    yield Dataset(y_true, weights, cluster_indices=rng.integers(30, size=row_count))
    yield Dataset(y_true, weights, row_arrays=times)


@parametrize_metrics
def test_segments_have_the_values_and_intervals_of_separate_datasets(metric):
    offsets = compute_offsets(np.array(SEGMENT_SIZES))
    y_true, model, second_model = generate_task(metric, offsets[-1])
    order = np.arange(offsets[-1])
    order[50:180] = 50 + np.arange(130) // 4  # runs of equal rows, which are autocorrelated
    y_true, model, second_model = y_true[order], model.take(order), second_model.take(order)
    references = list(iter_references(metric, y_true, second_model))
    for dataset, reference in zip(generate_segment_layouts(y_true), cycle(references[::-1])):
        batch = replace(dataset, segment_offsets=offsets)
        scores = metric.score_segments(batch, model)
        results = compute_paired_intervals(metric, batch, model, reference, 0.9)
        for segment, rows in enumerate(batch.segments.iter_rows()):
            try:
                value = metric.score(dataset[rows], model.take(rows))
            except UndefinedMetricError as error:
                with pytest.raises(UndefinedMetricError, match=error.reason):
                    scores.get_value(segment)
                continue
            assert scores.get_value(segment) == pytest.approx(value, rel=1e-12, abs=1e-14)
            [expected] = compute_paired_intervals(metric, dataset[rows], model.take(rows), reference.take(rows), 0.9)
            assert_intervals_equal(results[segment], expected)
            assert results[segment].diagnostics == expected.diagnostics
            assert results[segment].p_value == pytest.approx(expected.p_value, rel=1e-6)


@pytest.mark.parametrize(
    ("name", "reason"), [("rmsle", "prediction_not_above_minus_one"), ("gamma", "nonpositive_prediction")]
)
def test_invalid_prediction_leaves_other_segments_defined(name, reason):
    metric, rng = get_test_metric("continuous", name), np.random.default_rng(0)
    batch = Dataset(rng.uniform(1, 9, 40), segment_offsets=np.array([0, 20, 40]))
    model, reference = make_points(np.append(-5, rng.uniform(1, 9, 39))), make_points(4)
    scores = metric.score_segments(batch, model)
    with pytest.raises(UndefinedMetricError, match=reason):
        scores.get_value(0)
    rows = slice(20, 40)
    assert scores.get_value(1) == pytest.approx(metric.score(batch[rows], model.take(rows)))
    expected = compute_intervals(metric, batch[rows], model.take(rows), reference)
    assert_intervals_equal(compute_paired_intervals(metric, batch, model, reference, 0.95)[1], expected)


@pytest.mark.parametrize("seed", range(20))
def test_skill_interval_of_perfect_model_ends_at_one_despite_rounding(seed):
    rng = np.random.default_rng(seed)
    y_true = rng.integers(4, size=50)
    dataset, metric = Dataset(y_true, rng.uniform(0.3, 3, 50)), get_test_metric("nominal", "mcc")
    assert compute_intervals(metric, dataset, LabelPrediction(y_true), make_labels(0)).skill[1] <= 1
