"""Histograms of the target."""

import math
from collections.abc import Mapping

import numpy as np

from evalcli._utils.arrays import FloatArray, sum_by_group
from evalcli._utils.tolerance import argsort_descending_with_tolerance
from evalcli.core.dataset import Dataset
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.evaluation.chart_data import TargetDistribution

_MAX_BIN_COUNT = 16
_MAX_LABEL_COUNT = 20
_ROW_UNIT = "fraction of rows"


def compute_histogram(datasets: Mapping[str, Dataset[FloatArray]]) -> TargetDistribution:
    """Return the weight fractions of each ungrouped split in common bins, whose width is 1, 2 or 5 times 10ᵏ."""
    low = min(dataset.y_true.min() for dataset in datasets.values())
    high = max(dataset.y_true.max() for dataset in datasets.values())
    bin_width = _choose_bin_width(low, high)
    first_bin = math.floor(low / bin_width)
    bin_count = math.floor(high / bin_width) - first_bin + 1
    fractions = {}
    for split_name, dataset in datasets.items():
        bins = (np.floor(dataset.y_true / bin_width) - first_bin).astype(np.int32)
        fractions[split_name] = (sum_by_group(bins, dataset.sample_weight, bin_count) / dataset.group_weights).tolist()
    edges = (first_bin + np.arange(bin_count + 1)) * bin_width
    return TargetDistribution(_ROW_UNIT, fractions, edges.tolist(), [])


def _choose_bin_width(low: float, high: float) -> float:
    if high > low:
        min_width = max((high - low) / _MAX_BIN_COUNT, abs(high) * 1e-12)
    else:
        min_width = abs(high) / _MAX_BIN_COUNT or 1.0
    power = 10.0 ** math.floor(math.log10(max(min_width, 1e-300)))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= min_width)


def select_frequent_labels(fractions: Mapping[str, FloatArray], space: TargetSpace) -> TargetDistribution:
    """Return the labels with the largest `fractions` (label_count,) in the first split. Ordered labels keep order."""
    codes = argsort_descending_with_tolerance(next(iter(fractions.values())))[:_MAX_LABEL_COUNT]
    if space.target_type in (TargetType.BINARY, TargetType.ORDINAL):
        codes = np.sort(codes)
    return TargetDistribution(
        unit="fraction of its pairs that each item wins" if space.target_type is TargetType.RANKING else _ROW_UNIT,
        fractions={split_name: values[codes].tolist() for split_name, values in fractions.items()},
        edges=[],
        labels=[space.labels[code] for code in codes],
        omitted_label_count=len(space.labels) - len(codes),
    )
