"""How often `evalcli.evaluate` calls a model better, without skill and with it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import evalcli
from intervals_simulation.sampling import Design, Sampler, create_rng

Spec = dict[str, Any]
Report = dict[str, Any]

# The columns, and the models, that every scenario has. The first has no information beyond that of its baseline.
MODEL_NAMES = ("unskilled", "skilled")
DESIGNS = {"plain": Design(), "weights": Design(is_weighted=True), "clusters": Design(cluster_size=5)}


def is_called_better(report: Report, model_name: str) -> bool:
    """Return whether the model is better than its baseline on the report's only metric."""
    (comparison,) = report["models"][model_name]["versus_baseline"].values()
    return comparison["verdict"] == "better"


class VerdictScenario(NamedTuple):
    """`generate_spec` returns a spec with DataFrames, whose `test` or `data` has the sampler's rows."""

    name: str
    loss: str
    row_count: int
    generate_spec: Callable[[Sampler], Spec]
    has_passed: Callable[[Report, str], bool] = is_called_better
    designs: tuple[str, ...] = tuple(DESIGNS)
    autocorrelation: float = 0.0
    min_power: float = 0.5  # without weights or clusters
    trial_divisor: int = 1  # slow scenarios run this many times fewer trials


class PassRates(NamedTuple):
    false_positive_rate: float
    power: float


def simulate_verdicts(scenario: VerdictScenario, design_name: str, trial_count: int, seed: int) -> PassRates:
    """Return the fraction of `trial_count` samples on which each model passes. A refused input does not pass."""
    rng = create_rng(seed, scenario.name, scenario.loss, scenario.row_count, design_name)
    design = DESIGNS[design_name]._replace(autocorrelation=scenario.autocorrelation)
    pass_counts = np.zeros(len(MODEL_NAMES))
    for _ in range(trial_count):
        spec = _build_spec(scenario, Sampler(rng, scenario.row_count, design))
        try:
            report = evalcli.evaluate(spec).to_dict()
        except evalcli.InputError as error:
            if "allow_overlap" not in str(error):
                raise
            continue
        pass_counts += [scenario.has_passed(report, name) for name in MODEL_NAMES]
    return PassRates(*(pass_counts / trial_count).tolist())


def declare_models(key: str, suffix: str = "") -> Spec:
    """Return the `models` of a spec, which read the columns named `MODEL_NAMES` + `suffix` with the model key `key`."""
    return {name: {key: name + suffix} for name in MODEL_NAMES}


def _build_spec(scenario: VerdictScenario, sampler: Sampler) -> Spec:
    spec = {"target": "y", "loss": scenario.loss, "metrics": scenario.loss, "models": declare_models("prediction")}
    spec |= scenario.generate_spec(sampler)
    scored_key = "data" if "data" in spec else "test"
    frames = {key: dict(spec[key]) for key in ("train", scored_key) if key in spec}
    if sampler.sample_weight is not None:
        frames[scored_key]["weight"] = sampler.sample_weight
        spec["weight"] = "weight"
        if "train" in frames:
            frames["train"]["weight"] = 1.0
    if sampler.cluster_indices is not None:
        spec["cluster"] = "cluster"
        frames[scored_key]["cluster"] = sampler.cluster_indices
    return spec | {key: pd.DataFrame(columns) for key, columns in frames.items()}
