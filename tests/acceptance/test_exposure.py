"""Targets and predictions that are totals over an exposure."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_poisson_deviance

from evalcli import evaluate


@pytest.fixture
def policies():
    rng = np.random.default_rng(0)
    years = rng.uniform(0.05, 1, 1000)
    return pd.DataFrame(
        {"claims": rng.poisson(2 * years), "years": years, "flat": 2 * years, "w": rng.uniform(1, 2, 1000)}
    )


def test_values_are_those_of_weighted_rates(policies):
    models = {"flat": {"prediction": "flat"}, "rate": {"constant": 2}}
    report = evaluate(
        test=policies, target="claims", loss="poisson", exposure="years", weight="w", models=models
    ).to_dict()
    rates, weights = policies["claims"] / policies["years"], policies["w"] * policies["years"]
    expected = mean_poisson_deviance(rates, np.full(1000, 2), sample_weight=weights)
    assert report["baselines"]["poisson"]["prediction"] == pytest.approx(np.average(rates, weights=weights))
    assert [model["test"]["poisson"] for model in report["models"].values()] == pytest.approx([expected] * 2)


@pytest.mark.parametrize(("exposure", "passed"), [(None, True), ("years", False)])
def test_flat_tariff_has_no_skill_given_exposure(policies, exposure, passed):
    gates = [{"model": "flat", "metric": "poisson", "beats": "baseline"}]
    models = {"flat": {"prediction": "flat"}}
    report = evaluate(test=policies, target="claims", loss="poisson", exposure=exposure, models=models, gates=gates)
    assert report.passed == passed


def test_predictions_file_has_totals_and_omits_zero_exposure(shell):
    spec = "target: y\nloss: mse\nexposure: e"
    assert shell.run(spec, "--predictions out.csv", test="y,e\n1,1\n0,0\n5,2\n").status == 0
    assert pd.read_csv("out.csv").to_numpy().tolist() == [[1, 1, 2], [3, 5, 4]]


@pytest.mark.parametrize("row", ["1,0", "1,-1", "0,"])
def test_invalid_exposure_is_rejected(shell, row):
    assert "test.csv, line 3: the exposure" in shell.error("target: y\nexposure: e", test=f"y,e\n1,1\n{row}\n")
