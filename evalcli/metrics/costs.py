"""The metric `cost`: its row values, Bayes decisions and optimal constant. Costs may depend on the row."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, argsort_floats, sum_by_group
from evalcli._utils.parallel import ParallelOptions
from evalcli._utils.tolerance import is_greater
from evalcli.core.costs import CostTable, RowArrays
from evalcli.core.dataset import Dataset
from evalcli.core.formula import Expression, Formula
from evalcli.core.predictions import FitResult, LabelPrediction, Prediction
from evalcli.metrics.class_decisions import choose_in_chunks
from evalcli.metrics.class_fits import compute_sparse_class_weights
from evalcli.metrics.definition import Metric
from evalcli.metrics.probability_scores import ClassProbabilities
from evalcli.solvers.bayes import choose_min_cost_action, choose_sparse_min_cost_action, has_few_candidates


def get_cost_table(metric: Metric) -> CostTable:
    """Return the costs of a metric that requires them."""
    assert metric.space.costs is not None
    return metric.space.costs


def compute_costs(
    y_true: IntArray, prediction: LabelPrediction | ClassProbabilities, metric: Metric, *columns: FloatArray
) -> FloatArray:
    """Return the cost of each row's action, shape (n,). `columns` are those of `CostTable.column_names`."""
    table = get_cost_table(metric)
    row_arrays = dict(zip(table.column_names, columns, strict=True))
    actions = choose_row_actions(prediction, metric, row_arrays, len(y_true)).y_pred
    return table.look_up_costs(y_true, actions, row_arrays)


def compute_min_costs(dataset: Dataset[IntArray], metric: Metric) -> FloatArray | None:
    """Return the cost of each row's best action, shape (n,), or None if any cost is negative."""
    return get_cost_table(metric).compute_min_costs(dataset.y_true, dataset.row_arrays)


def choose_entry_actions(probabilities: Prediction, metric: Metric) -> Prediction:
    """Return the Bayes action of each entry, or `probabilities` themselves if the action depends on the row."""
    table = get_cost_table(metric)
    if table.formulas:
        return probabilities
    actions = choose_in_chunks(
        probabilities.entries, table.label_count, lambda weights, _: choose_min_cost_action(weights, table.constants)
    )
    return probabilities.convert_to(LabelPrediction, actions)


def choose_row_actions(
    prediction: Prediction, metric: Metric, row_arrays: RowArrays, row_count: int
) -> LabelPrediction:
    """Return the Bayes action of each row under its own costs. A prediction of actions is returned as it is."""
    if isinstance(prediction, LabelPrediction):
        return prediction
    assert isinstance(prediction, ClassProbabilities)
    table = get_cost_table(metric)
    actions = np.empty(row_count, dtype=np.int32)
    chunk_size = 1 + 2 * ParallelOptions.chunk_size // table.label_count
    for start in range(0, row_count, chunk_size):
        rows = slice(start, start + chunk_size)
        probabilities = np.broadcast_to(prediction.take(rows).y_pred, (len(actions[rows]), table.label_count))
        row_costs = table.iter_row_costs({name: row_arrays[name][rows] for name in table.column_names})
        terms = [(action, probabilities[:, label] * costs) for label, action, costs in row_costs]
        actions[rows] = choose_min_cost_action(probabilities, table.constants, terms)
    return LabelPrediction(actions)


def compute_expected_costs(
    probabilities: FloatArray, actions: IntArray, table: CostTable, row_arrays: RowArrays
) -> FloatArray:
    """Return Σₖ probabilities[i, k] × cost(k, actions[i]) under the costs of each row i, shape (n,)."""
    if table.constants.matrix is None:
        action_costs = table.constants.look_up_costs(np.arange(table.label_count), actions[:, None])
    else:
        action_costs = table.constants.matrix.T.take(actions, axis=0)
    for label, action, row_costs in table.iter_row_costs(row_arrays):
        np.copyto(action_costs[:, label], row_costs, where=actions == action)
    expected_costs: FloatArray = np.einsum("ij,ij->i", probabilities, action_costs)
    return expected_costs + 0.0  # replaces −0.0


def fit_min_cost_action(dataset: Dataset[IntArray], metric: Metric) -> FitResult:
    """Return the action of minimum total cost in each group."""
    table = get_cost_table(metric)
    formula_totals = list(_sum_formula_costs(dataset, table))

    def choose_actions(weights: FloatArray, groups: slice) -> IntArray:
        terms = [(action, totals[groups]) for action, totals in formula_totals]
        return choose_min_cost_action(weights, table.constants, terms)

    class_weights = compute_sparse_class_weights(dataset, metric)
    if not table.formulas and has_few_candidates(class_weights, table.constants):
        return FitResult(LabelPrediction(choose_sparse_min_cost_action(class_weights, table.constants)))
    return FitResult(LabelPrediction(choose_in_chunks(class_weights, table.label_count, choose_actions)))


def _sum_formula_costs(dataset: Dataset[IntArray], table: CostTable) -> Iterable[tuple[int, FloatArray]]:
    """Yield each formula's action, and its weighted sum over the rows of its label in each group."""
    for label, action, row_costs in table.iter_row_costs(dataset.row_arrays):
        terms = np.where(dataset.y_true == label, row_costs * dataset.get_row_weights(), 0)
        yield action, sum_by_group(dataset.get_group_indices(), terms, dataset.group_count)


def find_best_probability(dataset: Dataset[IntArray], table: CostTable) -> float:
    """Return the constant probability of the positive label whose Bayes actions cost least, for a 2 × 2 `table`.

    The difference between a row's two expected costs is linear in the probability, so its action changes at most once.
    """

    def compute_excess_costs(label: int) -> FloatArray:
        labels = np.full(len(dataset), label, dtype=np.int8)
        negative, positive = (table.look_up_costs(labels, np.array([code]), dataset.row_arrays) for code in (0, 1))
        return positive - negative

    if_negative, if_positive = compute_excess_costs(0), compute_excess_costs(1)
    rows = np.flatnonzero((if_negative < 0) != (if_positive < 0))
    thresholds = if_negative[rows] / (if_negative - if_positive)[rows]
    excess_costs = (np.where(dataset.y_true, if_positive, if_negative) * dataset.get_row_weights())[rows]
    changes = np.where(if_positive[rows] < 0, excess_costs, -excess_costs)
    order = argsort_floats(thresholds)
    edges = np.concatenate([[0], thresholds[order], [1]])
    totals = np.where(is_greater(edges[1:], edges[:-1]), np.append(0, np.cumsum(changes[order])), np.inf)
    best = totals.argmin()
    return float(edges[best] + edges[best + 1]) / 2


def prepare_pseudo_observations(
    metric: Metric, dataset: Dataset[IntArray], pair: Sequence[Prediction]
) -> tuple[Metric, list[Prediction], RowArrays]:
    """Replace each formula by a variable, which is its signed root mean square in the segment; `pair` by actions."""
    table, segments = get_cost_table(metric), dataset.segments
    if not table.formulas:
        return metric, list(pair), {}
    cells, variables = dict(table.cells), {}
    for label, action, row_costs in table.iter_row_costs(dataset.row_arrays):
        name = f"cost_{label}_{action}"
        cells[label, action] = Formula(name, Expression("variable", name=name))
        variables[name] = np.copysign(np.sqrt(segments.mean(np.square(row_costs))), segments.mean(row_costs))
    actions: list[Prediction] = [choose_row_actions(side, metric, dataset.row_arrays, len(dataset)) for side in pair]
    return metric._replace(space=metric.space._replace(costs=replace(table, cells=cells))), actions, variables
