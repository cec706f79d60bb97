"""Continuous targets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli._utils.formatting import quote_value
from evalcli._utils.text import format_number, normalize_keyword
from evalcli.config.constants import ConstantConfig, ListConstant, MappingConstant, ScalarConstant
from evalcli.config.models import ModelConfig
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.distributions import DECILES, EmpiricalPrediction, EnsemblePrediction, QuantilePrediction
from evalcli.core.predictions import (
    DensePrediction,
    NormalPrediction,
    PointPrediction,
    Prediction,
    PredictionType,
    UniformPrediction,
)
from evalcli.io.table import Column, Table
from evalcli.targets.decoder import DecodedTarget, TargetDecoder
from evalcli.targets.distributions import decode_sample_lists, has_sample_list_column, match_distribution_columns

_DENSITY_PARAMETERS = {PredictionType.NORMAL: ("mean", "std"), PredictionType.UNIFORM: ("low", "high")}


class RegressionDecoder(TargetDecoder):
    """Decodes one float per row. NaN is missing."""

    model_kinds = ("prediction", "mean", "quantiles", "samples")
    prediction_column_kind = "number"

    def make_target_column(self, name: str, is_only_column: bool) -> Column:
        return Column(name, "number", self.config.na_values or (), self.config.relabel, is_target=True)

    def decode(self, tables: Sequence[Table], train_weights: FloatArray | None) -> list[DecodedTarget]:
        if self.config.bounds:
            self.space = self.space._replace(bounds=self.config.bounds)
        targets = []
        for table in tables:
            y_true = table.get_numbers(self.columns[0])
            if self.config.bounds:
                _check_bounds(table, y_true, *self.config.bounds)
            targets.append(DecodedTarget(y_true, np.isnan(y_true)))
        return targets

    def get_model_columns(self, model: ModelConfig) -> list[Column]:
        return [Column(name, "vector" if has_sample_list_column(model) else "number") for name in model.columns]

    def resolve_model_columns(self, model: ModelConfig, column_names: Sequence[str]) -> ModelConfig:
        return match_distribution_columns(model, column_names) if model.pattern else model

    def decode_predictions(self, model: ModelConfig, table: Table) -> Prediction:
        if has_sample_list_column(model):
            return decode_sample_lists(model, table, self.parallel)
        values = self.get_model_numbers(model, table)
        if model.kind == "samples":
            return EnsemblePrediction(np.sort(values, axis=1))
        if model.kind == "quantiles":
            return self._make_quantile_prediction(model, values)
        if model.kind == "prediction":
            return PointPrediction(values[:, 0])
        is_negative = values[:, 1] < 0
        if is_negative.any():
            row = table.find_first_row(is_negative)
            message = f"{quote_value(model.columns[1])} has {format_number(values[row, 1])}"
            raise table.make_error(row, message, "A standard deviation cannot be negative.")
        return NormalPrediction(values)

    def decode_constant(self, constant: ConstantConfig) -> Prediction:
        if isinstance(constant, ScalarConstant):
            return PointPrediction(np.array([constant.parse_number()]))
        if isinstance(constant, MappingConstant) and constant.quantiles:
            levels, values = zip(*constant.quantiles, strict=True)
            return QuantilePrediction(np.array([values]), levels=levels)
        if isinstance(constant, ListConstant) and constant.items:
            samples = [ScalarConstant(constant.location, constant.key, item).parse_number() for item in constant.items]
            return EnsemblePrediction(np.sort([samples]))
        if isinstance(constant, MappingConstant) and len(constant.entries) == 2:
            fields = {normalize_keyword(name): value for name, value in constant.entries.items()}
            if fields.keys() == {"mean", "std"}:
                mean = fields["mean"].parse_number()
                return NormalPrediction(np.array([[mean, fields["std"].parse_number(minimum=0)]]))
            if fields.keys() == {"low", "high"}:
                low = fields["low"].parse_number()
                return UniformPrediction(np.array([[low, fields["high"].parse_number(minimum=low)]]))
        forms = "{mean: .., std: ..}, {low: .., high: ..} or {quantiles: {0.1: .., 0.9: ..}}"
        raise constant.make_error(f"must be a number, a list of samples, {forms}")

    def serialize_prediction(self, prediction: Prediction, entry: int) -> Any:
        assert isinstance(prediction, DensePrediction)
        values = prediction.entries[entry]
        levels = prediction.levels if isinstance(prediction, QuantilePrediction) else ()
        if isinstance(prediction, EmpiricalPrediction):
            levels, values = DECILES, prediction.deciles[entry]
        value = (values + 0.0).tolist()  # adding 0.0 turns -0.0 into 0.0
        if levels:
            return {"quantiles": dict(zip(map(format_number, levels), value, strict=True))}
        parameter_names = _DENSITY_PARAMETERS.get(prediction.prediction_type)
        return dict(zip(parameter_names, value, strict=True)) if parameter_names else value

    def _make_quantile_prediction(self, model: ModelConfig, values: FloatArray) -> QuantilePrediction:
        crossing_count = int(np.count_nonzero((values[:, 1:] < values[:, :-1]).any(axis=1)))
        if crossing_count:
            self.diagnostics.append(Diagnostic("quantiles_cross", model=model.name, row_count=crossing_count))
        return QuantilePrediction(values, levels=model.levels)


def _check_bounds(table: Table, values: FloatArray, low: float, high: float) -> None:
    is_outside = (values < low) | (values > high)
    if is_outside.any():
        row = table.find_first_row(is_outside)
        message = f"{format_number(values[row])} is outside the bounds [{low:g}, {high:g}]"
        hint = "Correct it, widen bounds or, if it means missing, list it under na_values."
        raise table.make_error(row, message, hint)
