"""Number formatting, CSV chunks and the curves of the HTML report."""

import math

import numpy as np
import pyarrow as pa
import pytest
from sklearn import isotonic, metrics

from evalcli._utils.parallel import ParallelOptions
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import LabelProbabilityPrediction, ProbabilityPrediction
from evalcli.core.ragged import RaggedArray
from evalcli.evaluation.model_curves import compute_model_curves
from evalcli.reporting.csv_writer import iter_csv_chunks
from evalcli.reporting.precision import format_column


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0.375, 0.0588], ["0.3750", "0.0588"]),
        ([27515.838, 99.1234], ["27,515.84", "99.12"]),
        ([0.5, 0.0, None, math.inf], ["0.500", "0.000", "undefined", "inf"]),
        ([1000.0, 1e-5], ["1,000.0000", "0.0000100"]),
    ],
)
def test_column_has_one_precision_and_rounds_nothing_to_zero(values, expected):
    assert format_column(values) == expected


def test_csv_does_not_depend_on_chunk_size():
    texts = pa.array(["a", "b", '"q"', "=1", "-1.5", "x,y", "c"], pa.large_string())
    columns = [("text", texts), ("index", pa.array(range(7)))]
    expected = b'text,index\na,0\nb,1\n"""q""",2\n\'=1,3\n-1.5,4\n"x,y",5\nc,6\n'
    for chunk_size in 1, 2, 100:
        assert b"".join(iter_csv_chunks(columns, ParallelOptions(2, chunk_size))) == expected


@pytest.mark.parametrize("label_count", [2, 4])
@pytest.mark.parametrize("decimals", [1, 9])
def test_curve_areas_match_scikit_learn(label_count, decimals):
    generator = np.random.default_rng(label_count)
    y_true, weights = generator.integers(label_count, size=3000), generator.uniform(0.5, 2, 3000)
    indicators = np.eye(label_count)[y_true]
    scores = np.exp(np.round(indicators + generator.normal(size=indicators.shape), decimals))
    probabilities = scores / scores.sum(axis=1, keepdims=True)
    curves = compute_model_curves(Dataset(y_true, weights), ProbabilityPrediction(probabilities))
    columns = slice(1 if label_count == 2 else 0, None)
    arguments = {"y_true": indicators[:, columns], "y_score": probabilities[:, columns], "sample_weight": weights}
    assert metrics.auc(*curves.roc) == pytest.approx(metrics.roc_auc_score(**arguments), abs=0.003)
    assert metrics.auc(*curves.precision_recall) == pytest.approx(
        metrics.average_precision_score(**arguments), abs=0.003
    )


def test_reliability_curve_is_the_isotonic_fit():
    generator = np.random.default_rng(0)
    probabilities = generator.random((400, 3))
    is_true = generator.random((400, 3)) < probabilities**2
    multilabel = (
        Dataset(RaggedArray.from_mask(is_true)),
        LabelProbabilityPrediction(RaggedArray.from_scores(probabilities)),
    )
    flat = probabilities.ravel()
    binary = Dataset(is_true.ravel().astype(int)), ProbabilityPrediction(np.column_stack([1 - flat, flat]))
    expected = isotonic.IsotonicRegression().fit(flat, is_true.ravel())
    for dataset, prediction in multilabel, binary:
        curve = compute_model_curves(dataset, prediction).reliability
        assert len(curve.x) > 10 and curve.y == pytest.approx(expected.predict(curve.x))
