"""`get_metric`, `make_metric` and the scikit-learn estimators."""

import math
from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

from evalcli import InputError, evaluate, get_metric, make_metric
from evalcli.sklearn import OptimalConstantClassifier, OptimalConstantRegressor

GENERATOR = np.random.default_rng(1)
ROW_COUNT = 60
NUMBERS = GENERATOR.lognormal(size=(2, ROW_COUNT))
BINARY = GENERATOR.integers(0, 2, (2, ROW_COUNT))
CLASSES = GENERATOR.choice([2, 10, 33], (2, ROW_COUNT))
NAMES = GENERATOR.choice(["None", "cat", "Cat"], (2, ROW_COUNT))
INDICATORS = GENERATOR.integers(0, 2, (2, ROW_COUNT, 4)) | [1, 0, 0, 0]
PROBABILITIES = GENERATOR.dirichlet(np.ones(3), ROW_COUNT)
LABEL_SCORES = GENERATOR.random((ROW_COUNT, 4))
WEIGHTS = GENERATOR.random(ROW_COUNT)
FEATURES = np.zeros((ROW_COUNT, 1))


@pytest.mark.parametrize("weights", [None, WEIGHTS, WEIGHTS.round()], ids=["unweighted", "weighted", "zero weights"])
@pytest.mark.parametrize(
    ("name", "reference", "y_true", "y_pred"),
    [
        ("mae", metrics.mean_absolute_error, *NUMBERS),
        ("mae", metrics.mean_absolute_error, *CLASSES),
        ("rmse", metrics.root_mean_squared_error, *NUMBERS.tolist()),
        ("r2", metrics.r2_score, *NUMBERS),
        ("pinball@0.9", partial(metrics.mean_pinball_loss, alpha=0.9), *NUMBERS),
        ("poisson", metrics.mean_poisson_deviance, *NUMBERS),
        ("accuracy", metrics.accuracy_score, *NAMES),
        ("accuracy", metrics.accuracy_score, BINARY[0], BINARY[0] * 2),
        ("f1", metrics.f1_score, *BINARY),
        ("f1", metrics.f1_score, *(2 * BINARY - 1).astype(np.int8)),
        ("f1", metrics.f1_score, *BINARY.astype(bool)),
        ("f1", partial(metrics.f1_score, average="macro"), *CLASSES),
        ("mcc", metrics.matthews_corrcoef, *CLASSES.astype(float)),
        ("nll", metrics.log_loss, CLASSES[0], PROBABILITIES),
        ("nll", metrics.log_loss, CLASSES[0].astype(str), PROBABILITIES),
        ("nll", metrics.log_loss, NAMES[0], PROBABILITIES.tolist()),
        ("nll", metrics.log_loss, BINARY[0], PROBABILITIES[:, 0]),
        ("brier", metrics.brier_score_loss, BINARY[0], PROBABILITIES[:, 0]),
        ("auc", metrics.roc_auc_score, BINARY[0], NUMBERS[0]),
        ("average_precision", metrics.average_precision_score, BINARY[0], NUMBERS[0]),
        ("accuracy@2", metrics.top_k_accuracy_score, CLASSES[0], PROBABILITIES),
        ("f1", partial(metrics.f1_score, average="samples", zero_division=0), *INDICATORS),
        ("ndcg", metrics.ndcg_score, INDICATORS[0], LABEL_SCORES),
    ],
)
def test_metric_matches_scikit_learn(name, reference, y_true, y_pred, weights):
    assert get_metric(name)(y_true, y_pred, weights) == pytest.approx(reference(y_true, y_pred, sample_weight=weights))


def test_metric_takes_lists_of_labels_and_model_keys():
    assert get_metric("f1")([["a", "b"], ["c"]], [["a"], ["c"]]) == pytest.approx(5 / 6)
    assert get_metric("ndcg@1")([[1, 2], [3]], [[2, 3], [2, 3]]) == 0.5
    normal = {"mean": [1, 2], "std": [1, 1]}
    assert get_metric("nll")([1, 2], normal) == pytest.approx(math.log(2 * math.pi) / 2)


@pytest.mark.parametrize(
    ("name", "y_true", "prediction", "optimal_range", "value"),
    [
        ("mae", [1, 2, 4, 9], 3, (2, 4), 2.5),
        ("mae_eps@1", [0, 1, 10], 1.5, (1, 2), 8 / 3),
        ("nll", [-0.5, -2.5], {"mean": -1.5, "std": 1}, None, 1.418939),
        ("accuracy", [7, 7, 3, 5], 7, None, 0.5),
        ("brier", [True, False, False, False], {False: 0.75, True: 0.25}, None, 0.1875),
        ("f1", [[1], [1], [1, 2]], [1], None, 8 / 9),
        ("auc", ["a>b>c", "a>c>b", "a>b>c"], ["a", "b", "c"], None, 8 / 9),
    ],
)
def test_fitted_constant_is_valid_prediction(name, y_true, prediction, optimal_range, value):
    metric = get_metric(name, target_space="ranking" if name == "auc" else None)
    fit = metric.fit_constant(y_true)
    assert fit == (prediction, optimal_range, True)
    assert metric(y_true, fit.prediction) == pytest.approx(value)


def test_undefined_metric_is_nan():
    assert math.isnan(get_metric("auc")([1, 1], [0.2, 0.4]))


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("mae", (np.zeros(3), np.zeros(2)), r"\(2,\).*\(3,\)"),
        ("mae", (np.zeros(3), np.zeros((3, 2))), r"\(3, 2\).*\(3,\)"),
        ("mae", (np.zeros(3), np.zeros(3), np.ones(2)), r"sample_weight has shape \(2,\).*\(3,\)"),
        ("mae", (np.array([1, np.nan]), np.zeros(2)), "missing"),
        ("mae", (np.zeros(2), np.array([1, np.nan])), "y_pred has a missing value at index 1"),
        ("mae", (np.zeros(2), np.zeros(2), np.array([1, -1])), "weight"),
        ("mae", (pd.Series([1.0, 2.0]), pd.Series([2.0, 1.0], index=[1, 0])), "another order"),
        ("mae", (np.zeros((3, 2)), np.zeros((3, 2))), r"\(3, 2\).*\(3,\)"),
        ("mae", (np.zeros(0), np.zeros(0)), "no rows"),
        ("poisson", (np.array([-1.0]), np.ones(1)), "poisson"),
        ("accuracy", (["a", None], ["a", "a"]), "missing"),
        ("accuracy", ([0, 1], [0.2, 0.9]), "probabilities"),
        ("auc", (INDICATORS[0], LABEL_SCORES), r"must have shape \(60,\)"),
        ("rsme", (), "rmse"),
        ("pinball@2", (), "pinball@0"),
    ],
)
def test_invalid_input_raises_input_error(name, arguments, expected):
    with pytest.raises(InputError, match=expected):
        get_metric(name)(*arguments)


@pytest.mark.parametrize("convex", [False, True])
def test_custom_metric_matches_built_in(convex):
    def compute_pinball(y_true, y_pred):
        return np.maximum(0.9 * (y_true - y_pred), 0.1 * (y_pred - y_true))

    custom, built_in = make_metric(compute_pinball, convex=convex), get_metric("pinball@0.9")
    assert custom(*NUMBERS, WEIGHTS) == pytest.approx(built_in(*NUMBERS, WEIGHTS))
    fit = custom.fit_constant(NUMBERS[0], WEIGHTS)
    assert (fit.prediction, fit.optimal) == (
        pytest.approx(built_in.fit_constant(NUMBERS[0], WEIGHTS).prediction),
        convex,
    )


@pytest.mark.parametrize(
    "estimator", [OptimalConstantRegressor(), OptimalConstantRegressor("mae"), OptimalConstantClassifier()], ids=repr
)
def test_estimator_passes_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 25


@pytest.mark.parametrize(
    ("estimator", "dummy", "y_true", "scoring"),
    [
        (OptimalConstantRegressor(), DummyRegressor(), NUMBERS.T, "r2"),
        (OptimalConstantRegressor("mae"), DummyRegressor(strategy="median"), NUMBERS[0], "neg_mean_absolute_error"),
        (OptimalConstantClassifier(), DummyClassifier(), NAMES[0], "neg_log_loss"),
        (OptimalConstantClassifier("mr"), DummyClassifier(), CLASSES[0], metrics.make_scorer(get_metric("accuracy"))),
    ],
)
def test_estimator_matches_dummy_in_cross_validation(estimator, dummy, y_true, scoring):
    score = partial(cross_val_score, X=FEATURES, y=y_true, scoring=scoring, cv=3, error_score="raise")
    assert score(estimator) == pytest.approx(score(dummy))


@pytest.mark.parametrize("cost_matrix", [[[0, 1], [20, 0]], {"no": {"yes": 1}, "yes": {"no": 20}}])
def test_classifier_minimizes_expected_cost(cost_matrix):
    labels = ["no"] * 54 + ["yes"] * 6
    assert set(OptimalConstantClassifier(cost_matrix=cost_matrix).fit(FEATURES, labels).predict(FEATURES)) == {"yes"}
    with pytest.raises(InputError, match="cost_matrix has"):
        OptimalConstantClassifier(cost_matrix=cost_matrix).fit(FEATURES, NAMES[0])


@pytest.mark.parametrize("convert", [list, np.array, pd.Series])
def test_arrays_have_no_summary_rows(convert):
    values = convert([1111.5, 2222.25, 3000, 400, 50, 6783.75])  # the last value is the sum of the others
    expected = np.median(values)
    assert get_metric("mae").fit_constant(values).prediction == expected
    assert OptimalConstantRegressor(loss="mae").fit(FEATURES[:6], values).predict(FEATURES[:1]) == [expected]
    assert evaluate(train=values, loss="mae").to_dict()["baselines"]["mae"]["prediction"] == expected
    with pytest.raises(InputError, match="summary row"):
        evaluate(train=values, loss="mae", summary_rows="error")
