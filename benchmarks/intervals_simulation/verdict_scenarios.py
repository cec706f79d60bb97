"""Situations in which a model without skill can appear to beat its baseline."""

from functools import partial

import numpy as np
from scipy.special import expit, ndtr, ndtri, softmax

from evalcli._utils.arrays import FloatArray
from intervals_simulation.sampling import Sampler
from intervals_simulation.verdicts import MODEL_NAMES, Report, Spec, VerdictScenario, declare_models

BINARY = {"target_space": "binary", "labels": [0, 1]}
CONTINUOUS = {"target_space": "continuous"}
TRAIN_ROW_COUNT = 300


def generate_random_guess(sampler: Sampler, frequencies: tuple[float, ...]) -> Spec:
    """The guess has the class frequencies. The skilled model copies the label on a third of the rows."""
    thresholds = ndtri(np.cumsum(frequencies)[:-1])
    y_true, guess = np.searchsorted(thresholds, sampler.generate_noise(2)).T
    skilled = np.where(sampler.generate_noise() > ndtri(2 / 3), y_true, guess)
    return {
        "target_space": "nominal",
        "labels": list(range(len(frequencies))),
        "train": {"y": sampler.rng.choice(len(frequencies), TRAIN_ROW_COUNT, p=frequencies)},
        "test": {"y": y_true, "unskilled": guess, "skilled": skilled},
    }


def generate_regression_columns(sampler: Sampler, jitter: float = 0.02) -> dict[str, FloatArray]:
    """The target has mean 0 and variance 1, half of which the skilled model explains."""
    y_true, noise, unrelated = sampler.generate_noise(3).T
    return {"y": y_true, "unskilled": jitter * unrelated, "skilled": (y_true + noise) / 2}


def generate_mean_shift(sampler: Sampler, shift: float, train_row_count: int = TRAIN_ROW_COUNT) -> Spec:
    """Both models know the test mean, from which the train mean differs by `shift`."""
    train = {"y": shift + sampler.rng.standard_normal(train_row_count)}
    return CONTINUOUS | {"train": train, "test": generate_regression_columns(sampler)}


def generate_trend(sampler: Sampler) -> Spec:
    """The target rises by 1 over the test rows, after the same rise in train. One model knows only the test mean."""
    trend = np.linspace(-0.5, 0.5, sampler.row_count)
    test = generate_regression_columns(sampler)
    test |= {"y": test["y"] + trend, "skilled": test["skilled"] + trend}
    return CONTINUOUS | {"train": {"y": trend - 1 + sampler.rng.standard_normal(sampler.row_count)}, "test": test}


def generate_binary_columns(sampler: Sampler, log_odds: FloatArray | float, jitter: float) -> dict[str, FloatArray]:
    """The skilled model is calibrated, and has an AUC of 0.86 if `log_odds` is constant."""
    latent, noise, unrelated = sampler.generate_noise(3).T
    y_true = (ndtr(latent) < expit(log_odds)).astype(int)
    skilled = expit(log_odds + 1.5 * (noise + 1.5 * (y_true - 0.5)))
    return {"y": y_true, "unskilled": expit(log_odds + jitter * unrelated), "skilled": skilled}


def generate_prevalence_shift(sampler: Sampler) -> Spec:
    """10% of the train rows are positive, and 27% of the test rows."""
    train = {"y": (sampler.rng.random(TRAIN_ROW_COUNT) < 0.1).astype(int)}
    test = generate_binary_columns(sampler, -1.0, jitter=0.05)
    return BINARY | {"train": train, "test": test, "models": declare_models("probability")}


def generate_coin_flip(sampler: Sampler, fold_count: int) -> Spec:
    """Under cross-validation, the majority label of the other folds tends to be the minority label of a fold."""
    data = generate_binary_columns(sampler, 0.0, jitter=1)
    return BINARY | {"data": data, "folds": fold_count, "models": declare_models("probability")}


def generate_group_function(sampler: Sampler, group_count: int) -> Spec:
    """One model predicts the best labels given the group, and the other also has a feature."""
    log_odds = np.linspace(-3.5, 0, group_count)
    train_groups = sampler.rng.integers(group_count, size=TRAIN_ROW_COUNT)
    train = {"y": (sampler.rng.random(TRAIN_ROW_COUNT) < expit(log_odds[train_groups])).astype(int)}
    groups = sampler.rng.integers(group_count, size=sampler.row_count)
    test = generate_binary_columns(sampler, log_odds[groups], jitter=0)
    models = {name: {"probability": name, "threshold": 0.26} for name in MODEL_NAMES}
    return BINARY | {"train": train | {"g": train_groups}, "test": test | {"g": groups}, "by": "g", "models": models}


def generate_unrelated_model(sampler: Sampler) -> Spec:
    """Without `train`, the baseline is the test constant."""
    return CONTINUOUS | {"test": generate_regression_columns(sampler, jitter=0.15)}


def generate_random_scores(sampler: Sampler) -> Spec:
    return BINARY | {"test": generate_binary_columns(sampler, -0.5, jitter=1), "models": declare_models("probability")}


def generate_repeated_ids(sampler: Sampler) -> Spec:
    """Each id has five identical rows."""
    spec = generate_random_scores(sampler)
    ids = np.arange(sampler.row_count) % (sampler.row_count // 5)
    return spec | {"test": {name: column[ids] for name, column in spec["test"].items()} | {"id": ids}, "id": "id"}


def generate_slices(sampler: Sampler) -> Spec:
    spec = generate_random_scores(sampler)
    return spec | {"test": spec["test"] | {"slice": np.arange(sampler.row_count) % 100}, "slices": "slice"}


def has_better_slice(report: Report, model_name: str) -> bool:
    comparisons = (entry["models"][model_name]["versus_baseline"] for entry in report["slices"]["slice"].values())
    return any(comparison["auc"]["verdict"] == "better" for comparison in comparisons)


def generate_skill_gate(sampler: Sampler) -> Spec:
    gates = [{"model": name, "metric": "auc", "min_skill": 0.05} for name in MODEL_NAMES]
    return generate_random_scores(sampler) | {"gates": gates}


def has_passed_gate(report: Report, model_name: str) -> bool:
    return report["gates"][MODEL_NAMES.index(model_name)]["passed"]


def generate_memorizer(sampler: Sampler) -> Spec:
    """5% of the test rows are in train, and the model without skill recalls them. The run must be refused."""
    test = generate_regression_columns(sampler) | {"id": np.arange(sampler.row_count)}
    is_leaked = test["id"] % 20 == 0
    train_target = np.where(is_leaked, test["y"], sampler.rng.standard_normal(sampler.row_count))
    train = {"y": train_target, "id": np.where(is_leaked, test["id"], test["id"] + sampler.row_count)}
    test["unskilled"] = np.where(is_leaked, test["y"], 0)
    return CONTINUOUS | {"train": train, "test": test, "id": "id"}


def generate_heavy_tailed_model(sampler: Sampler) -> Spec:
    """The target and the noise of the model without skill are lognormal."""
    y_true, noise, unrelated = sampler.generate_noise(3).T
    unskilled = np.exp(0.5) + 0.1 * (np.exp(unrelated) - np.exp(0.5))
    test = {"y": np.exp(y_true), "unskilled": unskilled, "skilled": np.exp(0.8 * y_true + 0.4 * noise + 0.1)}
    return CONTINUOUS | {"train": {"y": sampler.rng.lognormal(size=TRAIN_ROW_COUNT)}, "test": test}


def generate_many_labels(sampler: Sampler, label_count: int) -> Spec:
    """One model knows the Zipf class frequencies. The other is calibrated, and gains about 0.3 nats over them."""
    frequencies = 1 / np.arange(10, 10 + label_count)
    frequencies /= frequencies.sum()
    y_true = np.searchsorted(ndtri(np.cumsum(frequencies)[:-1]), sampler.generate_noise())
    features = sampler.generate_noise(label_count) + 0.8 * (y_true[:, None] == np.arange(label_count))
    posterior = softmax(np.log(frequencies) + 0.8 * features, axis=1)
    return {
        "target_space": "nominal",
        "labels": list(range(label_count)),
        "smoothing": 0.5,
        "train": {"y": sampler.rng.choice(label_count, 2000, p=frequencies)},
        "test": {"y": y_true} | {f"p_{label}": column for label, column in enumerate(posterior.T)},
        "models": {
            "unskilled": {"constant": {str(label): value for label, value in enumerate(frequencies.tolist())}},
            "skilled": {"probabilities": "p_{label}"},
        },
    }


_make_serial_scenario = partial(VerdictScenario, designs=("plain", "weights"))

SCENARIOS = [
    VerdictScenario("random guess, 4 equal labels", "f1", 200, partial(generate_random_guess, frequencies=(0.25,) * 4)),
    VerdictScenario(
        "random guess, 3 unequal labels", "f1", 200, partial(generate_random_guess, frequencies=(0.8, 0.15, 0.05))
    ),
    VerdictScenario(
        "near-constant, 5 train rows", "mse", 200, partial(generate_mean_shift, shift=0, train_row_count=5)
    ),
    VerdictScenario("near-constant, mean shift", "mae", 200, partial(generate_mean_shift, shift=1)),
    VerdictScenario("near-constant, prevalence shift", "nll", 200, generate_prevalence_shift),
    VerdictScenario("near-constant, trend", "mse", 200, generate_trend),
    VerdictScenario("coin flip, 10 folds", "mr", 100, partial(generate_coin_flip, fold_count=10)),
    VerdictScenario("coin flip, leave-one-out", "mr", 50, partial(generate_coin_flip, fold_count=50)),
    VerdictScenario("function of 8 `by` groups", "f1", 600, partial(generate_group_function, group_count=8)),
    VerdictScenario(
        "function of 50 `by` groups",
        "nll",
        600,
        lambda sampler: generate_group_function(sampler, 50) | {"smoothing": 0.5},
    ),
    _make_serial_scenario("AR(1) rows, 0.5", "auc", 100, generate_random_scores, autocorrelation=0.5),
    _make_serial_scenario("AR(1) rows, 0.9", "auc", 400, generate_random_scores, autocorrelation=0.9),
    _make_serial_scenario("AR(1) rows, 0.9", "mse", 400, generate_unrelated_model, autocorrelation=0.9),
    _make_serial_scenario("repeated ids", "auc", 300, generate_repeated_ids),
    VerdictScenario("any of 100 slices", "auc", 5000, generate_slices, has_better_slice, trial_divisor=4),
    VerdictScenario("random scores, `min_skill: 0.05`", "auc", 100, generate_skill_gate, has_passed_gate),
    VerdictScenario("memorizer, 5% of test in train", "mse", 400, generate_memorizer, min_power=0),
    VerdictScenario("lognormal target and model noise", "mse", 200, generate_heavy_tailed_model),
    VerdictScenario(
        "class frequencies, 300 labels", "nll", 600, partial(generate_many_labels, label_count=300), trial_divisor=4
    ),
]
