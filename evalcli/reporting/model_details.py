"""The tables that diagnose a model: calibration, per-class values, the confusion matrix and the first rows."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from evalcli._utils.formatting import format_list, format_metric_value, format_percent
from evalcli.core.predictions import PredictionType
from evalcli.core.target_type import TargetType
from evalcli.evaluation.predictors import PredictorKey, PredictorKind
from evalcli.evaluation.results import ClassResult, TaskResult
from evalcli.reporting.blocks import NOT_APPLICABLE, Block, Cell, Line, Section, Style, Table
from evalcli.reporting.precision import format_column
from evalcli.reporting.predictions import list_prediction_forms, truncate_text
from evalcli.reporting.verdicts import BASELINE_NAMES, list_model_names

_MAX_LISTED_CLASSES = 100
_MAX_MATRIX_SIZE = 12  # with more labels, the confusion matrix is a list of its largest off-diagonal cells


def iter_calibration_sections(result: TaskResult) -> Iterator[Section]:
    """Yield the score decomposition of the models, and what recalibration would gain on the first metric."""
    rows = []
    lines: dict[str, Line] = {}
    for name in list_model_names(result):
        model = result.overall.models[name]
        for key, terms in (model.decomposition or {}).items():
            title, value = result.metrics[key].title, model.values[result.scored_split][key]
            rows.append([Cell(name), Cell(title), *map(Cell, format_column([value, *terms], max_extra_decimals=1))])
            if value and math.isfinite(value) and name not in lines:
                gain = f"{format_metric_value(terms.miscalibration)} ({format_percent(terms.miscalibration / value)})"
                lines[name] = Line(f"Recalibrating {name} would lower its {title} by up to {gain}.")
    if rows:
        header = ["Model", "Metric", "Value", "Miscalibration", "Discrimination", "Uncertainty"]
        yield Section("Calibration", [Table(header, rows, text_column_count=2), *lines.values()])


def iter_class_sections(result: TaskResult) -> Iterator[Section]:
    """Yield the per-class table and the confusion matrix of each classifier."""
    for name in list_model_names(result):
        model = result.overall.models[name]
        if model.per_class and model.confusion is not None:
            blocks = [*_build_class_blocks(model.per_class), *_build_confusion_blocks(model.per_class, model.confusion)]
            yield Section(f"Classes and confusion matrix of {name}", blocks)


def _build_class_blocks(per_class: Mapping[str, ClassResult]) -> list[Block]:
    largest = set(sorted(per_class, key=lambda label: -per_class[label].support)[:_MAX_LISTED_CLASSES])
    labels = [label for label in per_class if label in largest]
    supports = format_column([per_class[label].support for label in labels], trims_integers=True)
    rows = []
    for label, support in zip(labels, supports, strict=True):
        precision, recall, f1, _ = per_class[label]
        ratios = (NOT_APPLICABLE if ratio is None else Cell(f"{ratio:.3f}") for ratio in (precision, recall, f1))
        rows.append([Cell(truncate_text(label)), *ratios, Cell(support)])
    blocks: list[Block] = [Table(["Class", "Precision", "Recall", "F1", "Support"], rows)]
    if len(labels) < len(per_class):
        blocks.append(Line(f"The {len(labels)} largest of {len(per_class):,} classes; JSON has all.", Style.NOTE))
    return blocks


def _build_confusion_blocks(
    per_class: Mapping[str, ClassResult], confusion: Mapping[str, Mapping[str, float]]
) -> list[Block]:
    weights = {(label, action): weight for label, row in confusion.items() for action, weight in row.items()}
    actions = list(dict.fromkeys([*per_class, *(action for _, action in weights)]))
    if len(actions) > _MAX_MATRIX_SIZE:
        errors = sorted((pair for pair in weights if pair[0] != pair[1]), key=lambda pair: -weights[pair])
        listed = errors[:_MAX_MATRIX_SIZE]
        counts = format_column([weights[pair] for pair in listed], trims_integers=True)
        rows = [
            [Cell(truncate_text(label)), Cell(truncate_text(action)), Cell(count)]
            for (label, action), count in zip(listed, counts, strict=True)
        ]
        note = Line(f"The {len(listed)} most frequent of {len(errors):,} confusions.", Style.NOTE)
        return [Table(["True", "Predicted", "Count"], rows, text_column_count=2), note] if rows else []
    texts = dict(zip(weights, format_column(list(weights.values()), trims_integers=True), strict=True))

    def build_cell(label: str, action: str) -> Cell:
        if (label, action) not in texts:
            return Cell("0", Style.NOTE)
        return Cell(texts[label, action], Style.BEST if label == action else Style.PLAIN)

    rows = [[Cell(truncate_text(label)), *(build_cell(label, action) for action in actions)] for label in per_class]
    return [Table(["True \\ predicted", *(truncate_text(action, 24) for action in actions)], rows)]


def iter_preview_sections(result: TaskResult) -> Iterator[Section]:
    """Yield the true value and every prediction of the first scored rows."""
    preview = result.preview
    if preview is None:
        return
    # Models come first, and baselines of one kind with the same predictions share a column.
    predictors_by_column: dict[str, list[PredictorKey]] = {}
    for predictor in sorted(preview.predictions, key=lambda key: key.kind is not PredictorKind.MODEL):
        content = predictor.name if predictor.kind is PredictorKind.MODEL else preview.predictions[predictor]
        predictors_by_column.setdefault(f"{predictor.kind} {content}", []).append(predictor)
    header = [f"y: {truncate_text(', '.join(result.target), 24)}"]
    columns = [_build_preview_cells(result, preview.y_true, "")]
    for predictors in predictors_by_column.values():
        values = preview.predictions[predictors[0]]
        header.append(f"ŷ: {_format_predictors(result, predictors)}")
        columns.append(_build_preview_cells(result, values, _infer_prediction_type(result, predictors[0], values)))
    table = Table(header, [list(row) for row in zip(*columns, strict=True)])
    yield Section(f"The first {result.scored_split} rows", [table])


def _format_predictors(result: TaskResult, predictors: list[PredictorKey]) -> str:
    """All `predictors` have one kind."""
    kind, name = predictors[0]
    if kind is PredictorKind.MODEL:
        return truncate_text(name)
    titles = format_list((result.losses.get(key, key) for _, key in predictors), 3)
    if kind is PredictorKind.CONSTANT:
        return titles
    kind_name = BASELINE_NAMES[kind].removesuffix(" baseline")
    return kind_name if len(predictors) == len(result.losses) else f"{kind_name}, {titles}"


def _infer_prediction_type(result: TaskResult, predictor: PredictorKey, values: list[Any]) -> str:
    """Return the type where the JSON form of `values` alone is ambiguous, otherwise an empty string."""
    is_constant = predictor.kind in (PredictorKind.CONSTANT, PredictorKind.GROUP)
    if is_constant and predictor.name in result.overall.baselines:
        return result.overall.baselines[predictor.name].prediction_type
    keys = values[0].keys() if values and isinstance(values[0], dict) else ()
    if result.target_space == TargetType.CONTINUOUS and "mean" in keys:
        return PredictionType.NORMAL
    if result.target_space == TargetType.CONTINUOUS and "low" in keys:
        return PredictionType.UNIFORM
    if not values or not isinstance(values[0], list) or result.target_space == TargetType.CONTINUOUS:
        return ""
    return PredictionType.SCORES if values[0] and isinstance(values[0][0], float) else PredictionType.ORDER


def _build_preview_cells(result: TaskResult, values: list[Any], prediction_type: str) -> list[Cell]:
    if all(isinstance(value, int | float) for value in values):
        return [Cell(text) for text in format_column(values, trims_integers=True)]
    forms_by_row = (list_prediction_forms(value, prediction_type, result.positive) for value in values)
    return [Cell(forms[0], short_forms=tuple(forms[1:])) for forms in forms_by_row]
