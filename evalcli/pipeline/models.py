"""The models of a spec to a prediction for each scored row."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

from evalcli.config.models import ModelConfig
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import (
    LabelProbabilityPrediction,
    Prediction,
    PredictionType,
    ProbabilityPrediction,
    RaggedPrediction,
)
from evalcli.core.target_type import TargetType
from evalcli.io.reading import ReadRequest
from evalcli.io.source import ReadHints
from evalcli.io.source_factory import SourceFactory
from evalcli.io.table import Column, Table
from evalcli.pipeline.absent_classes import check_absent_classes
from evalcli.pipeline.alignment import read_aligned_table, select_scored_rows
from evalcli.pipeline.loading import LoadedData
from evalcli.targets.decoder import TargetDecoder
from evalcli.targets.probabilities import ProbabilitySumError


def read_models(
    models: Sequence[ModelConfig], id_names: Sequence[str], data: LoadedData, test: Table, factory: SourceFactory
) -> dict[str, Prediction]:
    """Return each model's prediction for the rows of `test`. Models that share a file are read in one pass."""
    models_by_file: dict[Hashable, list[ModelConfig]] = {}
    predictions = {}
    for model in models:
        if model.file or model.pattern:
            file_key = model.file and (model.file.patterns or id(model.file.frame), model.csv, model.align)
            models_by_file.setdefault(file_key, []).append(model)
        else:
            predictions[model.name] = decode_model(data.decoder, model, test)
    for file_models in models_by_file.values():
        predictions |= _read_file_models(file_models, id_names, data, test, factory)
    return {model.name: predictions[model.name] for model in models}


def decode_model(decoder: TargetDecoder, model: ModelConfig, table: Table) -> Prediction:
    """Return the prediction of `model` for the rows of `table`, with its clip and threshold."""
    prediction = decoder.decode_constant(model.constant) if model.constant else decoder.decode_predictions(model, table)
    labels = decoder.space.labels
    if isinstance(prediction, RaggedPrediction) and prediction.entries.item_count:
        code_count = len(labels) ** 2 if prediction.prediction_type is PredictionType.RELATION else len(labels)
        if prediction.entries.codes.min() >= code_count:
            decoder.diagnostics.append(Diagnostic("no_known_label_predicted", model=model.name, labels=labels))
    if model.clip is not None:
        prediction = _clip_probabilities(model, prediction, model.clip)
    if model.threshold is None and not model.tunes_threshold:
        return prediction
    _check_threshold(model, prediction.prediction_type, decoder.space.target_type)
    return replace(prediction, threshold=model.threshold)


def _read_file_models(
    models: Sequence[ModelConfig], id_names: Sequence[str], data: LoadedData, test: Table, factory: SourceFactory
) -> dict[str, Prediction]:
    """Return the predictions of `models`, which share a file, a dialect and an alignment."""
    decoder, files = data.decoder, models[0].file
    sources = data.scored_sources
    if files:
        names = tuple(column.name for model in models for column in decoder.get_model_columns(model))
        hints = ReadHints(names, decoder.space.actions, decoder.space.target_type == TargetType.SET)
        sources = factory.open(files, hints, models[0].derive_dialect(factory.dialect, names))

    def read_columns(columns: list[Column]) -> Table:
        if files:
            return read_aligned_table(id_names, data, sources, columns, test, models[0].align == "position")
        [table] = data.reader.read([ReadRequest(sources, columns)])
        return select_scored_rows(table, test)

    resolved_models = [decoder.resolve_model_columns(model, sources[0].columns) for model in models]
    table = read_columns([column for model in resolved_models for column in decoder.get_model_columns(model)])
    predictions = {}
    for model in resolved_models:
        try:
            predictions[model.name] = decode_model(decoder, model, table)
        except ProbabilitySumError:
            check_absent_classes(decoder, model, table, sources[0].columns, read_columns)
            raise
    return predictions


def _clip_probabilities(model: ModelConfig, prediction: Prediction, clip: float) -> Prediction:
    """Limit probabilities to [clip, 1 − clip]. Those of three or more classes are then rescaled to sum to 1."""
    if isinstance(prediction, LabelProbabilityPrediction):
        rows = prediction.entries
        values, fill_values = rows.values.clip(clip, 1 - clip), rows.fill_values.clip(clip, 1 - clip)
        return prediction.with_entries(rows.with_values(values, fill_values))
    if not isinstance(prediction, ProbabilityPrediction):
        raise model.make_error("has a clip, but no probabilities", "Remove clip.")
    clipped = prediction.entries.clip(clip, 1 - clip)
    if clipped.shape[1] > 2:
        is_changed = (clipped != prediction.entries).any(axis=1)
        clipped[is_changed] /= clipped[is_changed].sum(axis=1, keepdims=True)
    return prediction.with_entries(clipped)


def _check_threshold(model: ModelConfig, prediction_type: PredictionType, target_type: TargetType) -> None:
    is_probability = prediction_type is PredictionType.LABEL_PROBABILITIES or (
        prediction_type is PredictionType.PROBABILITIES and target_type == TargetType.BINARY
    )
    if not is_probability and prediction_type not in (PredictionType.SCORE, PredictionType.LABEL_SCORES):
        raise model.make_error(
            "has a threshold", "That requires the probabilities or scores of a binary or set target."
        )
    threshold = model.threshold
    if is_probability and threshold is not None and not 0 <= threshold <= 1:
        raise model.make_error(f"has the threshold {threshold:g}, which is not a probability", "Write 20% as 0.2.")
