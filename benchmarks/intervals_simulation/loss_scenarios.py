"""Formulas, per-row costs, exposure, distributions and agreement metrics.

In each, the model without skill is close to the best prediction that its baseline could make.
"""

from functools import partial

import numpy as np
from scipy.special import expit, ndtr, ndtri, softmax
from scipy.stats import poisson

from intervals_simulation.sampling import Sampler
from intervals_simulation.verdict_scenarios import (
    BINARY,
    CONTINUOUS,
    TRAIN_ROW_COUNT,
    generate_binary_columns,
    generate_random_guess,
    generate_regression_columns,
)
from intervals_simulation.verdicts import MODEL_NAMES, Spec, VerdictScenario, declare_models

ROW_COUNT = 200


def generate_positive_target(sampler: Sampler, offset: float = 0.0) -> Spec:
    """The logarithm of the target is normal with σ = ½. The models predict `offset` standard deviations too high."""
    columns = generate_regression_columns(sampler)
    columns["unskilled"] += offset
    columns["skilled"] += offset / np.sqrt(2)
    train = {"y": sampler.rng.lognormal(sigma=0.5, size=TRAIN_ROW_COUNT)}
    return CONTINUOUS | {"train": train, "test": {name: np.exp(column / 2) for name, column in columns.items()}}


def generate_newsvendor(sampler: Sampler) -> Spec:
    spec = generate_positive_target(sampler, offset=1.0)
    spec["train"]["margin"] = sampler.rng.lognormal(sigma=0.5, size=TRAIN_ROW_COUNT)
    spec["test"]["margin"] = np.exp(sampler.generate_noise() / 2)
    return spec | {"custom_losses": {"stock_cost": "margin * max(y_true - y_pred, 0) + 0.2 * max(y_pred - y_true, 0)"}}


def generate_normal_densities(sampler: Sampler) -> Spec:
    """The model without skill predicts the true marginal distribution."""
    test = generate_regression_columns(sampler) | {"unskilled_std": 1.0, "skilled_std": np.sqrt(0.5)}
    models = {name: {"mean": name, "std": f"{name}_std"} for name in MODEL_NAMES}
    return CONTINUOUS | {"train": {"y": sampler.rng.standard_normal(TRAIN_ROW_COUNT)}, "test": test, "models": models}


def generate_claim_counts(sampler: Sampler) -> Spec:
    """Poisson counts over unequal exposures. The model without skill is a flat rate."""
    risk, latent, exposure_noise, unrelated = sampler.generate_noise(4).T
    exposure = np.exp(exposure_noise / 2)
    expected_counts = exposure * np.exp(0.6 * risk - 0.18)
    test = {
        "y": poisson.ppf(ndtr(latent), expected_counts),
        "years": exposure,
        "unskilled": exposure * np.exp(0.02 * unrelated),
        "skilled": expected_counts,
    }
    train = {"y": sampler.rng.poisson(size=TRAIN_ROW_COUNT), "years": 1.0}
    return CONTINUOUS | {"train": train, "test": test, "exposure": "years"}


def generate_fraud_costs(sampler: Sampler) -> Spec:
    """A missed positive costs a lognormal amount. The model without skill knows only the positive rate of 12%."""
    test = generate_binary_columns(sampler, -2.0, jitter=0.05) | {"amount": np.exp(2 + sampler.generate_noise())}
    train = {
        "y": (sampler.rng.random(TRAIN_ROW_COUNT) < expit(-2.0)).astype(int),
        "amount": sampler.rng.lognormal(2, size=TRAIN_ROW_COUNT),
    }
    costs = {0: {1: 1}, 1: {0: "amount"}}
    return BINARY | {"train": train, "test": test, "cost_matrix": costs, "models": declare_models("probability")}


def generate_ordinal_probabilities(sampler: Sampler) -> Spec:
    """Four ordered labels. The model without skill is close to the class frequencies."""
    frequencies = np.array([0.4, 0.3, 0.2, 0.1])
    y_true = np.searchsorted(ndtri(np.cumsum(frequencies)[:-1]), sampler.generate_noise())
    evidence = {
        "unskilled": 0.05 * sampler.generate_noise(4),
        "skilled": sampler.generate_noise(4) + (y_true[:, None] == np.arange(4)),
    }
    test = {"y": y_true}
    for name, log_likelihoods in evidence.items():
        probabilities = softmax(np.log(frequencies) + log_likelihoods, axis=1)
        test |= {f"{name}_{label}": column for label, column in enumerate(probabilities.T)}
    train = {"y": sampler.rng.choice(4, TRAIN_ROW_COUNT, p=frequencies)}
    return {
        "target_space": "ordinal",
        "train": train,
        "test": test,
        "models": declare_models("probabilities", "_{label}"),
    }


def generate_ordinal_guess(sampler: Sampler) -> Spec:
    return generate_random_guess(sampler, (0.6, 0.3, 0.1)) | {"target_space": "ordinal"}


SCENARIOS = [
    *(
        VerdictScenario("lognormal target", loss, ROW_COUNT, partial(generate_positive_target, offset=offset))
        for loss, offset in [("gamma", 0.25), ("tweedie@1.5", 0.25), ("expectile@0.9", 1.2), ("wape", 0), ("smape", 0)]
    ),
    VerdictScenario("formula with a margin per row", "stock_cost", ROW_COUNT, generate_newsvendor),
    *(
        VerdictScenario("normal densities", loss, ROW_COUNT, generate_normal_densities)
        for loss in ("crps", "wis", "interval_score@0.8")
    ),
    VerdictScenario("flat rate over exposure", "poisson", ROW_COUNT, generate_claim_counts),
    VerdictScenario("cost per row", "cost", 1000, generate_fraud_costs),
    VerdictScenario("class frequencies", "rps", ROW_COUNT, generate_ordinal_probabilities),
    *(
        VerdictScenario("random guess", loss, ROW_COUNT, generate_ordinal_guess)
        for loss in ("kappa", "qwk", "f1_weighted")
    ),
]
