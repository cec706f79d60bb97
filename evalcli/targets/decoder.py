"""The interface that the decoder of every target type implements."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from evalcli._utils.arrays import Array, BoolArray, FloatArray, IntArray
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_count, format_list, quote_value
from evalcli._utils.parallel import ParallelOptions
from evalcli._utils.text import format_number, get_label_sort_key, parse_number
from evalcli.config.constants import ConstantConfig
from evalcli.config.models import MISSING_KIND_HINT, MISSING_KIND_MESSAGE, RUN_KIND, ModelConfig
from evalcli.config.target import TargetConfig
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import Prediction
from evalcli.core.ragged import RaggedArray
from evalcli.core.target_space import TargetSpace
from evalcli.core.target_type import TargetType
from evalcli.io.table import Column, Table
from evalcli.targets.labels import LabelEncoder
from evalcli.targets.patterns import LABEL_PLACEHOLDER, match_label_columns
from evalcli.targets.vectors import parse_vector_column

_PROBABILITY_TOLERANCE = 1e-4  # approximations in model libraries exceed [0, 1] by up to this much


class DecodedTarget(NamedTuple):
    """The true value of each of a table's n rows, and a mask (n,) of the rows that have none."""

    y_true: Array | RaggedArray
    is_missing: BoolArray


class TargetDecoder(ABC):
    """Converts the columns of the target and of the models to arrays.

    Attributes
    ----------
    model_kinds
        The model keys, besides `constant`, that this target type accepts.
    prediction_column_kind
        How the column of a `prediction` model is read.
    is_collapsible
        Whether identical rows can be merged while they are read.
    space, label_encoder
        Complete after `decode`. A continuous target has no `label_encoder`.
    columns
        The target columns to read.
    """

    model_kinds: ClassVar[tuple[str, ...]]
    prediction_column_kind: ClassVar[Literal["number", "label", "text"]] = "text"
    is_collapsible: ClassVar[bool] = False
    label_encoder: LabelEncoder

    def __init__(
        self, config: TargetConfig, target_type: TargetType, names: Sequence[str], parallel: ParallelOptions
    ) -> None:
        self.config = config
        self.parallel = parallel
        self.space = TargetSpace(target_type, smoothing=config.smoothing)
        self.diagnostics: list[Diagnostic] = []
        self.columns = [self.make_target_column(name, is_only_column=len(names) == 1) for name in names]

    @abstractmethod
    def make_target_column(self, name: str, is_only_column: bool) -> Column:
        """Return how the target column `name` is read."""

    @abstractmethod
    def decode(self, tables: Sequence[Table], train_weights: FloatArray | None) -> list[DecodedTarget]:
        """Determine the labels, and return the true values of each of `tables`. The first is the train table."""

    def decode_known_target(self, table: Table) -> DecodedTarget:
        """Return the true values of another table, which has no label that `decode` has not seen."""
        return self.decode([table], None)[0]

    @abstractmethod
    def decode_predictions(self, model: ModelConfig, table: Table) -> Prediction:
        """Return the prediction of `model` for each row of `table`, which has `get_model_columns(model)`."""

    @abstractmethod
    def decode_constant(self, constant: ConstantConfig) -> Prediction:
        """Return the prediction with one entry that `constant` describes."""

    @abstractmethod
    def serialize_prediction(self, prediction: Prediction, entry: int) -> Any:
        """Return the JSON value of one entry of `prediction`. This is the inverse of `decode_constant`."""

    def sum_label_weights(self, y_true: Any, weights: FloatArray | IntArray | None) -> FloatArray:
        """Return the total of `weights` (n,) over the rows that have each label, shape (label_count,)."""
        return np.zeros(0)

    def check_model(self, model: ModelConfig) -> None:
        """Raise InputError if this target type does not accept the kind of `model`."""
        if model.kind == RUN_KIND and RUN_KIND not in self.model_kinds:
            if model.columns:
                raise model.make_error("is a run in long format", "Name the query column of all files with query.")
            raise model.make_error(MISSING_KIND_MESSAGE, MISSING_KIND_HINT)
        if model.kind not in ("constant", *self.model_kinds):
            message = f"has {model.kind}, which a {self.space.target_type} target does not take"
            raise model.make_error(message, f"Use one of: {', '.join(self.model_kinds)}.")

    def get_model_columns(self, model: ModelConfig) -> list[Column]:
        """Return the columns of `model`. An unresolved pattern is filled in with each label."""
        if model.pattern and not model.columns:
            return [Column(model.pattern.replace(LABEL_PLACEHOLDER, label), "number") for label in self.space.labels]
        if model.has_vector_column:
            return [Column(model.columns[0], "vector")]
        if model.kind == "prediction":
            return [Column(name, self.prediction_column_kind) for name in model.columns]
        return [Column(name, "text" if model.kind == "ranked" else "number") for name in model.columns]

    def resolve_model_columns(self, model: ModelConfig, column_names: Sequence[str]) -> ModelConfig:
        """Return `model` with the columns that its pattern matches among the `column_names` of its file."""
        if not model.pattern:
            return model
        names, unknown_labels = match_label_columns(model.pattern, self.label_encoder, column_names)
        if unknown_labels and not self.config.labels and len(self.columns) == 1:
            names += self.select_unknown_label_columns(model, list(unknown_labels))
        if not names:
            raise model.make_error("has no column to read, since no row has a label", "List them under labels.")
        return model._replace(columns=tuple(names))

    def select_unknown_label_columns(self, model: ModelConfig, names: list[str]) -> list[str]:
        """Return the columns to read among `names`, which match the pattern of `model` with a label of no row."""
        return []

    def get_model_numbers(self, model: ModelConfig, table: Table) -> FloatArray:
        """Return the validated numeric columns of `model`, shape (row_count, column_count)."""
        columns = self.get_model_columns(model)
        if model.has_vector_column:
            return _validate_numbers(model, table, columns[0], self._decode_vectors(model, table, columns[0]))
        arrays = [_validate_numbers(model, table, column, table.get_numbers(column)[:, None]) for column in columns]
        return np.hstack(arrays) if len(arrays) > 1 else arrays[0]

    def _decode_vectors(self, model: ModelConfig, table: Table, column: Column) -> FloatArray:
        """Return one column per label, in code order. Vectors follow `labels`, the target columns, or sort order."""
        labels = self.space.labels
        written_order = self.config.labels or labels
        if not self.config.labels and len(self.columns) == 1:
            written_order = tuple(sorted(labels, key=get_label_sort_key))
        offsets, values = parse_vector_column(table, column)
        sizes = np.diff(offsets)
        if not sizes.all():
            raise make_missing_prediction_error(model, table, column, sizes == 0)
        if (sizes != len(labels)).any():
            row = table.find_first_row(sizes != len(labels))
            raise table.make_error(row, *_describe_vector_size(column, sizes, row, written_order))
        if not self.config.labels and len(self.columns) == 1 and None in map(parse_number, labels):
            self.diagnostics.append(Diagnostic("vector_order_inferred", model=model.name, labels=written_order))
        vectors = values.reshape(len(sizes), len(labels))
        return vectors if written_order == labels else vectors[:, np.argsort([*map(labels.index, written_order)])]


def make_missing_prediction_error(
    model: ModelConfig, table: Table, column: Column, is_missing: BoolArray
) -> InputError:
    """Return an error at the first row of `table` where `is_missing` is true."""
    message = f"model {quote_value(model.name)} has no prediction in column {quote_value(column.name)}"
    return table.make_error(table.find_first_row(is_missing), message, "Give one for every scored row.")


def _describe_vector_size(column: Column, sizes: IntArray, row: int, labels: Sequence[str]) -> tuple[str, str]:
    """Return the message and the hint for a vector in `row` that does not have one element per label."""
    expected = f"{format_count(len(labels), 'label')} ({format_list(labels, 6)})"
    if np.ptp(sizes):
        message = f"has {format_count(sizes[row], 'element')} for {expected}"
    else:
        rows = format_count(len(sizes), "row")
        message = (
            f"has shape ({len(sizes)}, {sizes[row]}), but {rows} and {expected} need ({len(sizes)}, {len(labels)})"
        )
    hint = "List the label of each element under labels. For one column per label, write a pattern with {label}."
    return f"column {quote_value(column.name)} {message}", hint


def _validate_numbers(model: ModelConfig, table: Table, column: Column, values: FloatArray) -> FloatArray:
    """Return `values` (n, k) from `column`, with probabilities clipped to [0, 1]."""
    min_value, max_value = values.min(initial=0), values.max(initial=0)
    if np.isnan(min_value):
        raise make_missing_prediction_error(model, table, column, np.isnan(values[:, 0]))
    if model.kind not in ("probability", "probabilities") or (min_value >= 0 and max_value <= 1):
        return values
    is_out_of_range = (values < -_PROBABILITY_TOLERANCE) | (values > 1 + _PROBABILITY_TOLERANCE)
    if is_out_of_range.any():
        row = table.find_first_row(np.logical_or.reduce(is_out_of_range, axis=1))
        value = format_number(values[row, is_out_of_range[row].argmax()])
        hint = "If these are percentages, divide them by 100; if they are scores, use score or scores."
        raise table.make_error(row, f"{quote_value(column.name)} has {value}, not a probability", hint)
    return values.clip(0, 1)
