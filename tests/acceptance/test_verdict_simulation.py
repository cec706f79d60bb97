"""A small seeded run of the scenarios of benchmarks/intervals.py, which detects gross failures of the verdict."""

import pytest
from intervals_simulation import forecast_scenarios, loss_scenarios, verdict_scenarios
from intervals_simulation.verdicts import simulate_verdicts

SCENARIOS = verdict_scenarios.SCENARIOS + loss_scenarios.SCENARIOS + forecast_scenarios.SCENARIOS
TRIAL_COUNT = 6


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: f"{scenario.name} {scenario.loss}")
def test_only_the_skilled_model_passes_regularly(scenario):
    rates = simulate_verdicts(scenario, "plain", TRIAL_COUNT // scenario.trial_divisor, seed=0)
    assert rates.false_positive_rate <= 1 / TRIAL_COUNT
    assert rates.power >= scenario.min_power
