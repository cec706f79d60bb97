"""Small random tasks for every metric and target type, and the candidate constants for a brute-force search."""

from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest

from evalcli import evaluate
from evalcli.metrics.registry import DEFINITIONS

LABELS = ["a", "b", "c", "d"]
PARAMETERS = {"k": 2, "q": 0.3, "δ": 1.5, "β": 2, "ε": 1.5}


def list_metric_names(definition):
    parameter = definition.parameter
    bare_names = [definition.name] if not parameter or (parameter.is_optional and not definition.required_key) else []
    return bare_names + (
        [f"{definition.name}@{PARAMETERS.get(parameter.symbol, parameter.example)}"] if parameter else []
    )


LOSSES = [
    pytest.param(target_type, name, definition, id=f"{target_type}-{name}")
    for definition in DEFINITIONS
    for target_type in definition.target_types
    for name in list_metric_names(definition)
    if definition.fit_constant and definition.required_key != "time"
]


def get_labels(target_type):
    return LABELS[:2] if target_type == "binary" else LABELS


def generate_ranking(rng):
    order = list(rng.permutation(LABELS))
    chains = ([item for item in order if rng.random() < 0.7] or order[:1] for _ in range(rng.integers(1, 3)))
    return "; ".join("".join(f"{rng.choice(list('>>>='))}{item}" for item in chain)[1:] for chain in chains)


def generate_targets(target_type, rng, row_count):
    if target_type == "continuous":
        return rng.choice([0.5, 1, 2, 3, 4.5, 7, 12, 30], row_count)
    if target_type == "set":
        return [
            [
                label
                for label, probability in zip(LABELS, (0.6, 0.5, 0.3, 0.2), strict=True)
                if rng.random() < probability
            ]
            for _ in range(row_count)
        ]
    if target_type == "ranking":
        return [generate_ranking(rng) for _ in range(row_count)]
    return rng.choice(get_labels(target_type), row_count)


def generate_task(target_type, seed, row_count=14):
    """Return a spec without a loss, and a DataFrame with the target y, the weight w and the group g."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "y": generate_targets(target_type, rng, row_count),
            "w": rng.integers(1, 4, row_count),
            "g": rng.choice(["p", "q", "r"], row_count),
        }
    )
    spec = {"target": "y", "target_space": target_type}
    if target_type != "continuous":
        spec["labels"] = get_labels(target_type)
    if target_type in ("binary", "nominal", "ordinal"):
        actions = [*spec["labels"], "wait"]
        spec["cost_matrix"] = {
            label: dict(zip(actions, rng.uniform(-1, 9, 5), strict=False)) for label in spec["labels"]
        }
        spec["positive"] = "b"
    return spec, frame


def evaluate_loss(spec, frame, loss, **keys):
    return evaluate(spec, train=frame, loss=loss, metrics=loss, **keys).to_dict()


def get_loss_value(entry, loss, split_name="train"):
    return entry[split_name]["nll" if loss.startswith("nll") else loss]


def list_candidate_constants(target_type, prediction_type, frame):
    """Return all constants of `prediction_type` or, if they are continuous, a grid."""
    labels = get_labels(target_type)
    if prediction_type == "number":
        return np.linspace(0.25, 31, 124).tolist()
    if prediction_type == "normal density":
        return [{"mean": mean, "std": std} for mean in np.linspace(2, 14, 13) for std in np.linspace(2, 14, 13)]
    if prediction_type == "uniform density":
        return [{"low": low, "high": high} for low in (0, 0.5, 1, 2) for high in (7, 12, 30, 31)]
    if prediction_type == "quantiles":
        levels = [f"0.{index}" for index in range(1, 10)]
        samples = np.sort(np.random.default_rng(0).choice(frame["y"], (60, 9)))
        return [{"quantiles": dict(zip(levels, values, strict=True))} for values in samples.tolist()]
    if prediction_type == "empirical distribution":
        return np.random.default_rng(0).choice(frame["y"], (60, 30)).tolist()
    if prediction_type == "label":
        return [*labels, "wait"]
    if prediction_type == "score":
        return np.linspace(-2, 2, 81).tolist()
    rng = np.random.default_rng(0)
    if prediction_type == "probabilities":
        return [
            dict(zip(labels, probabilities, strict=True)) for probabilities in rng.dirichlet([4] * len(labels), 150)
        ]
    if prediction_type == "label probabilities":
        return [
            dict(zip(labels, probabilities, strict=True)) for probabilities in rng.uniform(0.1, 0.7, (150, len(labels)))
        ]
    if prediction_type == "set":
        return [list(chosen) for size in range(len(labels) + 1) for chosen in combinations(labels, size)]
    return [list(order) for order in permutations(labels)] + (list(frame["y"]) if target_type == "ranking" else [])
