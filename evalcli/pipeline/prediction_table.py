"""The columns of `--predictions`: each scored row's true value and each baseline's prediction."""

import json

import numpy as np
import pyarrow.compute as pc

from evalcli._utils.arrays import renumber_codes
from evalcli.core.predictions import BinaryScorePrediction, PointPrediction, Prediction
from evalcli.core.target_type import TargetType
from evalcli.evaluation.predictors import PredictorKind
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import ITEM_TERMINATOR
from evalcli.io.table import Column
from evalcli.pipeline.exposure import get_exposures, scale_prediction
from evalcli.pipeline.row_ids import list_id_columns
from evalcli.pipeline.task import Task

_COLUMN_PREFIXES = {PredictorKind.CONSTANT: "baseline", PredictorKind.GROUP: "group_baseline"}


def build_prediction_columns(task: Task) -> list[tuple[str, ArrowArray]]:
    """Return named columns with a row per scored row. `task` must have been prepared with `keep_rows`."""
    table, id_names = task.split.test.table, task.config.rows.id
    has_row_column = "row" in (*id_names, *(column.name for column in task.decoder.columns))
    columns = [("row_number" if has_row_column else "row", arrow.from_numpy(table.get_source_rows() + 1))]
    columns += [(column.name, arrow.trim_text(table.get_text(column))) for column in list_id_columns(id_names)]
    if task.config.queries.is_long_format:
        query_name = task.config.queries.query_column
        columns.append((query_name, table.get_labels(Column(query_name, "label")).to_array()))
    columns += [(column.name, _format_target(task, column)) for column in task.decoder.columns]
    for (kind, loss), fit in task.listed_baselines.items():
        prediction = fit.test_prediction
        if task.config.rows.exposure:  # totals, like the target column
            prediction = scale_prediction(prediction, get_exposures(task.config.rows.exposure, table))
        columns.append((f"{_COLUMN_PREFIXES.get(kind, kind)}_{loss}", _format_prediction(task, prediction)))
    return columns


def _format_target(task: Task, column: Column) -> ArrowArray:
    rows, space = task.split.test, task.decoder.space
    if space.target_type.is_classification:
        return arrow.make_dictionary_array(arrow.from_strings(space.labels), rows.dataset.y_true)
    if column.kind == "text":
        separator = "|" if space.target_type is TargetType.SET else ">"
        cells = arrow.trim_text(rows.table.get_text(column), f"{ITEM_TERMINATOR} ")
        return pc.replace_substring(cells, ITEM_TERMINATOR, separator)
    if column.kind == "label":
        return rows.table.get_labels(column).to_array()
    return arrow.from_numpy(rows.table.get_numbers(column))


def _format_prediction(task: Task, prediction: Prediction) -> ArrowArray:
    entry_indices = prediction.get_entry_indices(task.split.test.table.row_count)
    codes, used_entries = renumber_codes(entry_indices, len(prediction.entries))
    if isinstance(prediction, PointPrediction | BinaryScorePrediction):
        texts = pc.cast(arrow.from_numpy(prediction.entries[used_entries]), arrow.TEXT_TYPE)
    else:
        values = (task.decoder.serialize_prediction(prediction, entry) for entry in used_entries.tolist())
        texts = arrow.from_strings(
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False) for value in values
        )
    return arrow.make_dictionary_array(texts, np.ascontiguousarray(codes))
