"""`evalcli decide`: rows of probabilities to the action of minimum expected cost."""

from collections.abc import Sequence

import numpy as np

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list, quote_value, suggest_choice
from evalcli.config.models import ModelConfig
from evalcli.config.target import TargetConfig
from evalcli.config.task import TaskConfig
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import ProbabilityPrediction
from evalcli.core.target_type import CLASSIFICATION_TYPES
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.options import FileSet
from evalcli.io.reading import ReadRequest, TableReader
from evalcli.io.source import ReadHints
from evalcli.io.source_factory import SourceFactory
from evalcli.io.table import Column
from evalcli.metrics.conversion import convert_prediction
from evalcli.metrics.costs import choose_row_actions, compute_expected_costs
from evalcli.metrics.registry import get_metric
from evalcli.pipeline.models import decode_model
from evalcli.pipeline.row_ids import list_id_columns
from evalcli.targets.classification import ClassificationDecoder
from evalcli.targets.costs import check_row_costs
from evalcli.targets.inference import PendingType


def compute_decision_columns(
    config: TaskConfig, files: FileSet, model_name: str | None, factory: SourceFactory
) -> list[tuple[str, ArrowArray]]:
    """Return the id, if `files` have one, the decision and its expected cost, for each row of `files`."""
    model = _select_model(config.models, model_name, config.data.locations.get("models", config.data.locations[""]))
    decoder = _create_decoder(config.target, factory)
    names = tuple(column.name for column in decoder.get_model_columns(model))
    sources = factory.open(files, ReadHints(names), model.derive_dialect(factory.dialect, names))
    model = decoder.resolve_model_columns(model, sources[0].columns)
    id_columns = list_id_columns(config.rows.id or ("id",), sources)
    cost_columns = [Column(name, "number") for name in config.target.numeric_columns]
    request = ReadRequest(sources, [*decoder.get_model_columns(model), *id_columns, *cost_columns])
    [table] = TableReader(factory.dialect.decimal, factory.options).read([request])
    probabilities, costs = decode_model(decoder, model, table), decoder.space.costs
    assert isinstance(probabilities, ProbabilityPrediction) and costs is not None
    row_arrays = {column.name: table.get_numbers(column) for column in cost_columns}
    check_row_costs(decoder.space, row_arrays, table)
    metric = get_metric("cost", decoder.space)
    actions, expected_costs = np.empty(table.row_count, np.int32), np.empty(table.row_count)

    def decide_chunk(rows: slice) -> None:
        chunk = probabilities.take(rows)
        chunk_arrays = {name: values[rows] for name, values in row_arrays.items()}
        decision = choose_row_actions(convert_prediction(chunk, metric), metric, chunk_arrays, len(chunk.entries))
        actions[rows] = decision.entries
        expected_costs[rows] = compute_expected_costs(chunk.entries, actions[rows], costs, chunk_arrays)

    list(Dataset(expected_costs, parallel=factory.options.parallel).map_chunks(decide_chunk))
    return [
        *((column.name, arrow.trim_text(table.get_text(column))) for column in id_columns),
        ("decision", arrow.make_dictionary_array(arrow.from_strings(decoder.space.actions), actions)),
        ("expected_cost", arrow.from_numpy(expected_costs)),
    ]


def _select_model(models: Sequence[ModelConfig], name: str | None, location: str) -> ModelConfig:
    candidates = {model.name: model for model in models if model.kind in ("probability", "probabilities")}
    if not candidates:
        hint = "For example: models: {m: {probability: p}}"
        raise InputError(location, "decide needs a model of probabilities", hint)
    if name is None and len(candidates) > 1:
        raise InputError(location, "there are several models", f"Choose one with --model: {format_list(candidates)}.")
    if name is not None and name not in candidates:
        message = f"no model of probabilities is named {quote_value(name)}"
        raise InputError(location, message, suggest_choice(name, candidates, "models"))
    return candidates[name or next(iter(candidates))]


def _create_decoder(config: TargetConfig, factory: SourceFactory) -> ClassificationDecoder:
    if not config.cost_matrix or not (config.labels or (config.has_labeled_costs and config.cost_default is None)):
        hint = "For example: labels: [no, yes] and cost_matrix: {no: {yes: 1}, yes: {no: 20}}"
        raise config.make_error("cost_matrix", "decide needs labels and a cost_matrix", hint)
    target_type = config.target_space if config.target_space in CLASSIFICATION_TYPES else PendingType.BINARY_OR_NOMINAL
    decoder = ClassificationDecoder(config, target_type, [], factory)
    decoder.decode([], None)
    return decoder
