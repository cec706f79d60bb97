"""Point metrics and scoring rules of a continuous target, against independent libraries and brute force."""

import numpy as np
import pytest
import scoringrules
from groups import iter_groups
from scipy import stats
from sklearn import metrics

from evalcli.core.dataset import Dataset
from evalcli.core.distributions import EnsemblePrediction, QuantilePrediction
from evalcli.core.predictions import NormalPrediction, PointPrediction, Prediction, UniformPrediction
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.metrics.conversion import convert_prediction
from evalcli.metrics.registry import find_definitions, get_metric

SPACE = TargetSpace(TargetType.CONTINUOUS)
RNG = np.random.default_rng(0)
Y_TRUE, Y_PRED, WEIGHTS = RNG.gamma(2, 3, 50), RNG.gamma(2, 3, 50), RNG.integers(1, 4, 50)
SAMPLES = np.sort(RNG.gamma(2, 3, (50, 7)).round())
GROUPS = RNG.binomial(3, 0.4, 50)


def compute_score(name, prediction, y_true=Y_TRUE):
    metric = get_metric(name, SPACE)
    return metric.score(Dataset(y_true, WEIGHTS / 10), convert_prediction(prediction, metric))


def approx_mean(values):
    return pytest.approx(np.average(values, weights=WEIGHTS), rel=1e-10)


def fit_empirical(y_true=Y_PRED):
    return get_metric("crps", SPACE).fit_constant(Dataset(y_true, WEIGHTS / 10, GROUPS, 4)).prediction


@pytest.mark.parametrize(
    "name",
    [
        *("mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "mean_absolute_percentage_error"),
        *("mean_squared_log_error", "root_mean_squared_log_error", "mean_poisson_deviance", "mean_gamma_deviance"),
        "r2_score",
    ],
)
def test_scikit_learn_name_gives_its_value(name):
    expected = getattr(metrics, name)(Y_TRUE, Y_PRED, sample_weight=WEIGHTS)
    assert compute_score(name, PointPrediction(Y_PRED)) == pytest.approx(expected)


@pytest.mark.parametrize("power", [-2, -0.5, 0, 1, 1.01, 1.5, 1.99, 2, 3, 10])
def test_tweedie_deviance_matches_scikit_learn(power):
    y_true = Y_TRUE - 3 if power <= 0 else np.floor(Y_TRUE) + (power >= 2)
    expected = metrics.mean_tweedie_deviance(y_true, Y_PRED, sample_weight=WEIGHTS, power=power)
    assert compute_score(f"tweedie@{power}", PointPrediction(Y_PRED), y_true) == pytest.approx(expected)


def test_tweedie_deviance_of_zero_prediction():
    zero = PointPrediction(np.zeros(1))
    assert compute_score("tweedie@1.5", zero, np.zeros(50)) == 0
    assert compute_score("tweedie@1.5", zero) == np.inf
    assert compute_score("tweedie@-1", zero) == approx_mean(Y_TRUE**3 / 3)


def test_wape_influence_matches_finite_difference():
    metric, prediction = get_metric("wape", SPACE), PointPrediction(Y_PRED)
    scores, influence = metric.definition.scorer.compute_influence(metric, Dataset(Y_TRUE - 3, WEIGHTS), prediction)
    value = scores.get_value()
    assert value == pytest.approx(WEIGHTS @ abs(Y_TRUE - 3 - Y_PRED) / (WEIGHTS @ abs(Y_TRUE - 3)))
    values = np.array([metric.score(Dataset(Y_TRUE - 3, WEIGHTS + step), prediction) for step in 1e-6 * np.eye(50)])
    assert influence == pytest.approx((values - value) / 1e-6, abs=1e-7)


@pytest.mark.parametrize("level", [0.01, 0.5, 0.8])
def test_expectile_matches_scipy(level):
    result = get_metric(f"expectile@{level}", SPACE).fit_constant(Dataset(Y_TRUE, WEIGHTS / 1, GROUPS, 4))
    expected = [stats.expectile(Y_TRUE[group == GROUPS], level, weights=WEIGHTS[group == GROUPS]) for group in range(4)]
    assert result.prediction.entries == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(12))
def test_smape_fit_matches_brute_force(seed):
    rng, metric = np.random.default_rng(seed), get_metric("smape", SPACE)
    y_true = (rng.lognormal(0, 1 + seed % 4, 400) * rng.choice([-1, 0, 1], 400, p=rng.dirichlet([2, 1, 2]))).round(2)
    groups = np.append(np.arange(9), rng.binomial(8, 0.2, 391))
    dataset = Dataset(y_true, rng.random(400) if seed % 2 else None, groups, 9)
    for group, constant in zip(iter_groups(dataset), metric.fit_constant(dataset).prediction.entries, strict=True):
        candidates = np.r_[constant, group.y_true, np.linspace(-9, 9, 901)][:, None]
        errors = 2 * abs(group.y_true - candidates) / np.maximum(abs(group.y_true) + abs(candidates), 1e-300)
        values = np.average(errors, axis=1, weights=group.sample_weight)
        assert metric.score(group, PointPrediction(candidates[0])) == pytest.approx(values.min(), abs=1e-12)


def test_crps_matches_scoringrules():
    expected = scoringrules.crps_ensemble(Y_TRUE, SAMPLES, estimator="nrg")
    assert compute_score("crps", EnsemblePrediction(SAMPLES)) == approx_mean(expected)
    normal = NormalPrediction(np.c_[Y_PRED, WEIGHTS])
    assert compute_score("crps", normal) == approx_mean(scoringrules.crps_normal(Y_TRUE, Y_PRED, WEIGHTS))
    uniform = UniformPrediction(np.c_[Y_PRED, Y_PRED + WEIGHTS])
    assert compute_score("crps", uniform) == approx_mean(scoringrules.crps_uniform(Y_TRUE, Y_PRED, Y_PRED + WEIGHTS))


def test_crps_without_spread_is_absolute_error():
    for prediction in (
        PointPrediction(Y_PRED),
        NormalPrediction(np.c_[Y_PRED, np.zeros(50)]),
        UniformPrediction(np.c_[Y_PRED, Y_PRED]),
        EnsemblePrediction(np.c_[Y_PRED]),
    ):
        assert compute_score("crps", prediction) == approx_mean(abs(Y_TRUE - Y_PRED))


@pytest.mark.parametrize("name", ["crps", "wis", "mae", "mse", "pinball@0.25", "coverage@0.5"])
def test_empirical_distribution_equals_ensemble_of_repeated_rows(name):
    prediction = Prediction.concatenate([fit_empirical(Y_TRUE), fit_empirical()], None)
    for group in range(4):
        ensemble = EnsemblePrediction(np.sort(np.repeat(Y_PRED[group == GROUPS], WEIGHTS[group == GROUPS]))[None])
        empirical = prediction.with_entries(prediction.entries, np.full(50, 4 + group))
        assert compute_score(name, empirical) == pytest.approx(compute_score(name, ensemble))


@pytest.mark.parametrize("name", ["wis", "rmse"])
@pytest.mark.parametrize("offsets", [2.5, Y_PRED])
def test_shift_and_scale_is_equivariant(name, offsets):
    empirical = fit_empirical()
    for prediction in (
        PointPrediction(np.array([3.0])),
        NormalPrediction(np.array([[3.0, 2]])),
        UniformPrediction(np.c_[Y_PRED, Y_PRED + 1]),
        EnsemblePrediction(SAMPLES),
        empirical.with_entries(empirical.entries, GROUPS),
    ):
        transformed = prediction.shift_and_scale(offsets, 2).shift_and_scale(1, np.full(50, 1.5))
        for metric_name in name, "crps":
            expected = 3 * compute_score(metric_name, prediction)
            assert compute_score(metric_name, transformed, 1 + 1.5 * (offsets + 2 * Y_TRUE)) == pytest.approx(expected)


def test_quantile_scores_match_references():
    prediction = QuantilePrediction(SAMPLES[:, [1, 3, 5]], levels=(0.05, 0.5, 0.95))
    y_true, low, high = Y_TRUE.round(), SAMPLES[:, 1], SAMPLES[:, 5]
    expected = scoringrules.interval_score(y_true, low, high, 0.1)
    assert compute_score("interval_score@0.9", prediction, y_true) == approx_mean(expected)
    assert compute_score("coverage@0.9", prediction, y_true) == approx_mean((low <= y_true) & (y_true <= high))
    assert compute_score("mse", prediction) == approx_mean((Y_TRUE - SAMPLES[:, 3]) ** 2)
    pinball_losses = [
        metrics.mean_pinball_loss(Y_TRUE, stats.norm.ppf(level, Y_PRED, 2), alpha=level, sample_weight=WEIGHTS)
        for level in np.arange(1, 10) / 10
    ]
    normal = NormalPrediction(np.c_[Y_PRED, np.full(50, 2)])
    assert compute_score("wis", normal) == pytest.approx(2 * np.mean(pinball_losses))


def test_complement_notation_applies_only_to_scores():
    for name in "auc", "f1", "ndcg@5":
        assert find_definitions(f"1-{name}") == find_definitions(f"1 − {name}") == find_definitions(name) != []
    assert find_definitions("1-mae") == find_definitions("1-coverage@0.8") == []
