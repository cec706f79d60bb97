"""A model given as arrays or as an estimator to a table and ordinary model keys."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa

from evalcli._utils.errors import InputError
from evalcli.api import arrays
from evalcli.api.arrays import ArrayColumn
from evalcli.api.estimators import predict_with_estimator

_PER_LABEL_KEYS = ("probabilities", "scores")
_VECTOR_KEYS = (*_PER_LABEL_KEYS, "samples", "ranked")  # each row has several values
_ARRAY_KEYS = (*_VECTOR_KEYS, "prediction", "probability", "score", "mean", "std", "quantiles")


class ScoredRows(NamedTuple):
    """The argument `name`, which has the rows that models predict. `tables` has all data that is in memory."""

    name: str
    value: Any
    target_columns: Sequence[str]
    tables: Sequence[Any] = ()
    labels: Any = None

    def list_labels(self) -> list[Any]:
        """Return the declared labels, or else the distinct values of a single target column."""
        if arrays.is_array(self.labels):
            return list(self.labels)
        return arrays.list_distinct_labels(self.tables, self.target_columns[0]) if len(self.target_columns) == 1 else []

    @property
    def shape(self) -> tuple[int, ...] | None:
        """None for a file or a stream."""
        if hasattr(self.value, "shape"):
            return tuple(self.value.shape)
        return (len(self.value),) if arrays.is_data_array(self.value) else None


def infer_target_space(models: Mapping[str, Mapping[str, Any]]) -> str | None:
    """Return whether `models` predict classes or quantities, for a target whose integers could be either."""
    target_spaces = set()
    for model in filter(None, models.values()):
        if model.get("estimator") is not None:
            target_spaces.add("nominal" if hasattr(model["estimator"], "classes_") else "continuous")
        if model.keys() & set(_PER_LABEL_KEYS):
            target_spaces.add("nominal")
        if model.keys() & {"mean", "quantiles", "samples"}:
            target_spaces.add("continuous")
    return target_spaces.pop() if len(target_spaces) == 1 else None


def convert_model(name: str, model: Any, rows: ScoredRows, location: str) -> Any:
    """Return the entry `name` of `models` with its arrays, or its estimator's predictions, in a table under `file`."""
    if not isinstance(model, Mapping):
        if isinstance(model, str | None):
            return model
        hint = 'Write {"prediction": array}, {"probabilities": matrix} or {"estimator": fitted}.'
        raise InputError(location, f"{name} must be a mapping, not a {type(model).__name__}", hint)
    fields = {key: value for key, value in model.items() if value is not None}
    if "estimator" in fields:
        predictions = predict_with_estimator(
            fields.pop("estimator"), rows.value, rows.target_columns, rows.list_labels, name, location
        )
        if conflicts := [key for key in fields if key in (*_ARRAY_KEYS, "file", "constant")]:
            raise InputError(location, f"{name} has both estimator and {conflicts[0]}", "Keep one of them.")
        fields |= predictions
    if arrays.is_data_array(fields.get("file")):
        keys = [key for key in fields if key in _ARRAY_KEYS] or ["prediction"]
        fields[keys[0]] = fields.pop("file")
    array_keys = [key for key in _ARRAY_KEYS if _has_arrays(fields.get(key))]
    if not array_keys:
        return model
    if conflicts := [key for key in fields if key in (*_ARRAY_KEYS, "file") and key not in array_keys]:
        message = f"{name}.{array_keys[0]} is an array, but {name}.{conflicts[0]} refers to a table"
        raise InputError(location, message, "Give only arrays, or only column names.")
    builder = _ModelTableBuilder(name, rows, location, checks_index="align" not in fields)
    column_keys = {key: builder.add_field(key, fields[key]) for key in array_keys}
    return {"align": "position"} | fields | column_keys | {"file": builder.build_table()}


class _ModelTableBuilder:
    """Collects the arrays of one model as columns."""

    def __init__(self, name: str, rows: ScoredRows, location: str, checks_index: bool) -> None:
        self._name = name
        self._rows = rows
        self._location = location
        self._checks_index = checks_index
        self._columns: dict[str, ArrayColumn] = {}

    def add_field(self, key: str, value: Any) -> str | dict[Any, str]:
        """Add the arrays of the model key `key`, and return its value in terms of column names."""
        self._check_index(key, value)
        if key in (*_PER_LABEL_KEYS, "quantiles") and arrays.is_table(value) and not _has_default_columns(value):
            value = {name: value[name] for name in arrays.list_column_names(value)}
        elif key in _PER_LABEL_KEYS and self._rows.labels is None and not isinstance(value, Mapping):
            value = self._assign_labels(key, arrays.convert_nested_lists(value))
        if not isinstance(value, Mapping):
            self._add_column(key, value)
            return key
        for label, array in value.items():
            self._check_index(key, array)
            self._add_column(f"{key}.{label}", array)
        return f"{key}.{{label}}" if key in _PER_LABEL_KEYS else {label: f"{key}.{label}" for label in value}

    def build_table(self) -> pa.Table:
        return pa.table({name: column.cells for name, column in self._columns.items()})

    def _assign_labels(self, key: str, value: Any) -> Any:
        """Return a matrix by label, in the order of scikit-learn's `classes_`, if evalcli's own order may differ."""
        labels = self._rows.list_labels()
        name = f"{self._name}.{key}"
        column = arrays.convert_to_column(value, name, self._location, keep_matrix=True)
        if column.shape[1:] != (len(labels),) or len({isinstance(label, str) for label in labels}) > 1:
            return value
        labels.sort()
        for table in self._rows.tables:
            is_present = self._rows.target_columns[0] in arrays.list_column_names(table)
            order = arrays.get_category_order(table[self._rows.target_columns[0]]) if is_present else []
            if order != sorted(order):
                message = f"the columns of {name} may be in sorted order or in that of the target's ordered categories"
                hint = "Name them: pd.DataFrame(matrix, columns=estimator.classes_)."
                raise InputError(self._location, message, hint)
        return dict(zip(labels, column.to_matrix().T, strict=True)) if isinstance(labels[0], str) else value

    def _add_column(self, key: str, value: Any) -> None:
        name, rows = f"{self._name}.{key}".lstrip("."), self._rows
        column = arrays.convert_to_column(value, name, self._location, keep_matrix=key in _VECTOR_KEYS)
        if rows.shape:
            arrays.check_length(column.shape, rows.shape, name, rows.name, self._location)
        for other_key, other in self._columns.items():
            arrays.check_length(column.shape, other.shape, name, other_key, self._location)
        if column.is_matrix and key == "prediction" and len(rows.target_columns) > 1:
            column = arrays.convert_indicators(column, rows.target_columns, name, self._location)
        elif column.is_matrix and key not in _VECTOR_KEYS:
            message = f"{name} has shape {column.shape}, but must have shape {column.shape[:1]}"
            hint = "Give a matrix as probabilities, scores, samples or ranked, and quantiles as {level: array}."
            raise InputError(self._location, message, hint)
        self._columns[key] = column

    def _check_index(self, key: str, value: Any) -> None:
        """Reject a pandas object that has the index of the scored rows in another order."""
        if not (self._checks_index and arrays.has_pandas_index(value) and arrays.has_pandas_index(self._rows.value)):
            return
        index, expected = value.index, self._rows.value.index
        if len(index) == len(expected) and not index.equals(expected) and index.isin(expected).all():
            name = f"{self._name}.{key}".lstrip(".")
            message = f"{name} has the index of {self._rows.name} in another order"
            hint = f"Align it with .reindex({self._rows.name}.index) or, to match rows by position, use .to_numpy()."
            raise InputError(self._location, message, hint)


def _has_arrays(value: Any) -> bool:
    if isinstance(value, Mapping):
        return any(map(arrays.is_array, value.values()))
    return arrays.is_array(value) or arrays.is_table(value)


def _has_default_columns(table: Any) -> bool:
    return type(getattr(table, "columns", None)).__name__ == "RangeIndex"
