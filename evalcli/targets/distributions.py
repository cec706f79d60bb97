"""The columns of a model that predicts quantiles or samples."""

import re
from collections.abc import Sequence

import numpy as np

from evalcli._utils.formatting import format_list, quote_value
from evalcli._utils.parallel import ParallelOptions
from evalcli.config.models import ModelConfig
from evalcli.core.distributions import EmpiricalPrediction, EnsemblePrediction
from evalcli.core.sorted_groups import SortedGroups
from evalcli.io.table import Column, Table
from evalcli.targets.decoder import make_missing_prediction_error
from evalcli.targets.vectors import parse_vector_column

_PLACEHOLDERS = {"quantiles": ("{level}", r"[0-9]*\.?[0-9]+(?:e-[0-9]+)?"), "samples": ("{index}", "[0-9]+")}
_MAPPING_HINT = "Name the column of each level instead: quantiles: {0.1: p10, 0.9: p90}."


def has_sample_list_column(model: ModelConfig) -> bool:
    """Return whether each cell of the model's one column has all samples of its row."""
    return model.kind == "samples" and not model.pattern and len(model.columns) == 1


def match_distribution_columns(model: ModelConfig, column_names: Sequence[str]) -> ModelConfig:
    """Return `model` with those of `column_names` that match its pattern and, for quantiles, with their levels."""
    placeholder, number_pattern = _PLACEHOLDERS[model.kind]
    prefix, _, suffix = model.pattern.partition(placeholder)
    expression = re.compile(f"{re.escape(prefix)}({number_pattern}){re.escape(suffix)}", re.IGNORECASE)
    matches = sorted((float(match[1]), match[0]) for match in map(expression.fullmatch, column_names) if match)
    if not matches:
        hint = f"{placeholder} stands for a number. The columns are: {format_list(column_names)}."
        raise model.make_error(f"has no column that matches {quote_value(model.pattern)}", hint)
    numbers, names = zip(*matches, strict=True)
    if model.kind == "samples":
        return model._replace(columns=names)
    for index, (level, name) in enumerate(matches):
        if not 0 < level < 1:
            raise model.make_error(f"matches {quote_value(name)}, whose level is not between 0 and 1", _MAPPING_HINT)
        if index and level == numbers[index - 1]:
            raise model.make_error(f"has two columns of one level: {names[index - 1]} and {name}", _MAPPING_HINT)
    return model._replace(columns=names, levels=numbers)


def decode_sample_lists(
    model: ModelConfig, table: Table, parallel: ParallelOptions
) -> EnsemblePrediction | EmpiricalPrediction:
    """Return the samples in the model's list column. Rows may have different numbers of samples."""
    column = Column(model.columns[0], "vector")
    offsets, samples = parse_vector_column(table, column)
    sizes = np.diff(offsets)
    if not sizes.all():
        raise make_missing_prediction_error(model, table, column, sizes == 0)
    if sizes.min() == sizes.max():
        return EnsemblePrediction(np.sort(samples.reshape(len(sizes), -1), axis=1))
    row_indices = np.repeat(np.arange(len(sizes)), sizes)
    return EmpiricalPrediction.from_groups(SortedGroups(samples, None, row_indices, len(sizes), parallel))
