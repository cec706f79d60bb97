"""The coverage of the 95% confidence intervals, where the true gain is known from a large sample."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from evalcli.core.dataset import Dataset
from evalcli.core.predictions import Prediction
from evalcli.core.target_type import TargetType
from evalcli.metrics.conversion import convert_prediction
from evalcli.metrics.definition import Metric, UndefinedMetricError
from evalcli.metrics.registry import get_metric
from evalcli.statistics.intervals import compute_paired_intervals, compute_value_interval
from intervals_simulation.populations import (
    Population,
    make_classification,
    make_multilabel,
    make_ranking,
    make_regression,
)
from intervals_simulation.sampling import Design, Sampler, create_rng

POPULATION_SIZE = 400_000


class Scenario(NamedTuple):
    """`metric_names` are separated by spaces. The targets do not apply unless `is_guaranteed`."""

    name: str
    population: Population
    metric_names: str
    row_count: int = 50
    design: Design = Design()
    fold_count: int = 0
    is_guaranteed: bool = True

    def generate_task(self, rng: np.random.Generator) -> tuple[Dataset[Any], list[Prediction]]:
        """Return a dataset and the three models of a `Sample`."""
        sampler = Sampler(rng, self.row_count, self.design)
        y_true, *models = self.population.generate_sample(sampler.generate_noise)
        dataset = Dataset(
            y_true,
            sampler.sample_weight,
            fold_indices=np.arange(self.row_count) % self.fold_count if self.fold_count else None,
            fold_count=self.fold_count or 1,
            cluster_indices=sampler.cluster_indices,
        )
        return dataset, models


RARE = make_classification([0.95, 0.05], 1.2)
BALANCED = make_classification([0.5, 0.5], 0.8)
ORDINAL = make_classification([0.7, 0.25, 0.05], 1.5, TargetType.ORDINAL)
TWENTY_LABELS = make_classification([0.05] * 20, 2)
MAIN_METRICS = "auc nll cost f1"
BINARY_METRICS = f"{MAIN_METRICS} mr mcc balanced_accuracy brier average_precision"
SCENARIOS = [
    Scenario("5% positives", RARE, BINARY_METRICS),
    Scenario("5% positives", RARE, BINARY_METRICS, 200),
    Scenario("5% positives", RARE, MAIN_METRICS, 1000),
    Scenario("5% positives, weights", RARE, MAIN_METRICS, design=Design(is_weighted=True)),
    Scenario("5% positives, weights", RARE, MAIN_METRICS, 400, design=Design(is_weighted=True)),
    Scenario("5% positives, clusters of 5", RARE, MAIN_METRICS, design=Design(cluster_size=5)),
    Scenario("5% positives, clusters of 10", RARE, MAIN_METRICS, 400, design=Design(cluster_size=10)),
    Scenario("5% positives, 5 folds", RARE, "auc f1", 300, fold_count=5),
    Scenario("5% positives, strong model", make_classification([0.95, 0.05], 2.5), "auc f1 nll brier"),
    Scenario("5% positives, overconfident", make_classification([0.95, 0.05], 1.2, sharpness=3), "brier nll"),
    Scenario("5% positives, overconfident", make_classification([0.95, 0.05], 1.2, sharpness=2.5), "brier nll", 200),
    Scenario("50% positives", BALANCED, "auc nll mr f1 mcc average_precision"),
    Scenario("3 ordered labels, one of 5%", ORDINAL, f"{MAIN_METRICS} mae balanced_accuracy"),
    Scenario("20 labels", TWENTY_LABELS, "mr nll f1 balanced_accuracy accuracy@3", 100),
    Scenario("normal numbers", make_regression(), "rmse mae mse pinball@0.9"),
    Scenario("normal numbers, weights", make_regression(), "rmse mae", design=Design(is_weighted=True)),
    Scenario("normal numbers, clusters of 5", make_regression(), "rmse mae", design=Design(cluster_size=5)),
    Scenario("normal numbers, 99th percentile", make_regression(level=0.99), "pinball@0.99"),
    Scenario("normal numbers, 99th percentile", make_regression(level=0.99), "pinball@0.99", 1000),
    Scenario("normal numbers, AR(1) 0.7", make_regression(), "rmse mae", 200, Design(autocorrelation=0.7)),
    Scenario("5% positives, AR(1) 0.9", RARE, MAIN_METRICS, 1000, Design(autocorrelation=0.9), is_guaranteed=False),
    Scenario("sets", make_multilabel(), "f1 ndcg@3 mr"),
    Scenario("rankings", make_ranking(), "auc mr"),
    Scenario("lognormal numbers", make_regression(np.exp), "rmse mse", is_guaranteed=False),
    Scenario("20 labels", TWENTY_LABELS, "f1 balanced_accuracy", is_guaranteed=False),
    Scenario("50% positives, 5 folds", BALANCED, "average_precision", fold_count=5, is_guaranteed=False),
]


class Result(NamedTuple):
    """`coverage` and `false_positive_rate` are the worst over the comparisons of an `Experiment`."""

    metric_name: str
    coverage: float
    value_coverage: float
    false_positive_rate: float
    power: float
    skill: float
    diagnostic_rate: float


class Experiment:
    """Compares the skilled model with the constant and its replica, and the uninformative model with the constant."""

    def __init__(self, metric: Metric, population: Dataset[Any], models: list[Prediction]) -> None:
        self.metric = metric
        self.constant = convert_prediction(metric.fit_constant(population).prediction, metric)
        (skilled, constant), _, (uninformative, _) = self._list_pairs(models)
        skilled_score, baseline_score, uninformative_score = (
            metric.score(population, prediction) for prediction in (skilled, constant, uninformative)
        )
        self.gains = metric.sign * np.array([skilled_score - baseline_score, 0, uninformative_score - baseline_score])
        self.value = skilled_score
        self.value_outcomes: list[bool] = []
        self.max_gain = abs(metric.definition.greater_is_better - baseline_score)
        self.outcomes: list[list[tuple[bool, bool, bool]]] = [[], [], []]

    def run_trial(self, dataset: Dataset[Any], models: list[Prediction]) -> None:
        """Record the outcome of each comparison on one sample, unless the metric is undefined on it."""
        pairs = self._list_pairs(models)
        if self._is_defined(dataset, pairs[0][:1]):
            interval = compute_value_interval(self.metric, dataset, pairs[0][0], 0.95)
            assert interval
            self.value_outcomes.append(interval[0] <= self.value <= interval[1])
        for pair, gain, outcomes in zip(pairs, self.gains, self.outcomes, strict=True):
            if self._is_defined(dataset, pair):
                [intervals] = compute_paired_intervals(self.metric, dataset, *pair, 0.95)
                assert intervals.gain
                low, high = intervals.gain
                outcomes.append((low <= gain <= high, low > 0, bool(intervals.diagnostics)))

    def _is_defined(self, dataset: Dataset[Any], predictions: Sequence[Prediction]) -> bool:
        try:
            for prediction in predictions:
                self.metric.score(dataset, prediction)
        except UndefinedMetricError:
            return False
        return True

    def summarize_trials(self) -> Result:
        coverage, better_rates, diagnostic_rates = np.array([np.mean(trials, axis=0) for trials in self.outcomes]).T
        skills = self.gains / self.max_gain
        # On macro f1, random guessing has a positive gain over every constant, so its interval may exclude 0.
        false_positive_rate = better_rates[1:][skills[1:] < 0.01].max()
        return Result(
            self.metric.key,
            coverage.min(),
            float(np.mean(self.value_outcomes)),
            false_positive_rate,
            better_rates[0],
            skills[0],
            diagnostic_rates[0],
        )

    def _list_pairs(self, models: list[Prediction]) -> list[tuple[Prediction, Prediction]]:
        skilled, replica, uninformative = (convert_prediction(model, self.metric) for model in models)
        return [(skilled, self.constant), (skilled, replica), (uninformative, self.constant)]


def simulate_scenario(scenario: Scenario, trial_count: int, seed: int) -> list[Result]:
    """Return the result of each metric of `scenario` over `trial_count` samples."""
    rng = create_rng(seed, scenario.name, scenario.row_count)
    population, models = Scenario("", scenario.population, "", POPULATION_SIZE).generate_task(rng)
    metrics = [get_metric(name, scenario.population.space) for name in scenario.metric_names.split()]
    experiments = [Experiment(metric, population, models) for metric in metrics]
    for _ in range(trial_count):
        task = scenario.generate_task(rng)
        for experiment in experiments:
            experiment.run_trial(*task)
    return [experiment.summarize_trials() for experiment in experiments]
