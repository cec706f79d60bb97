"""Binary, nominal and ordinal targets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, sum_by_group
from evalcli._utils.formatting import format_list, quote_value, suggest_choice
from evalcli._utils.limits import MAX_CLASSES
from evalcli._utils.missing_values import NA_SPELLINGS
from evalcli._utils.text import get_label_sort_key, normalize_label, parse_number
from evalcli._utils.tolerance import is_greater
from evalcli.config.constants import ConstantConfig, ListConstant, LocatedValue, MappingConstant
from evalcli.config.models import ModelConfig
from evalcli.config.target import TargetConfig
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import (
    BinaryScorePrediction,
    ClassScorePrediction,
    LabelPrediction,
    OrderPrediction,
    Prediction,
    ProbabilityPrediction,
)
from evalcli.core.ragged import RaggedArray
from evalcli.core.sparse_probabilities import SparseProbabilityPrediction
from evalcli.core.target_type import TargetType
from evalcli.io.source_factory import SourceFactory
from evalcli.io.table import Column, Table
from evalcli.targets.binary import find_known_positive, resolve_binary_labels
from evalcli.targets.costs import build_cost_matrix, read_costs
from evalcli.targets.decoder import DecodedTarget, TargetDecoder, make_missing_prediction_error
from evalcli.targets.inference import InferredType, PendingType
from evalcli.targets.items import decode_list_constant, decode_predicted_lists
from evalcli.targets.labels import MISSING, UNKNOWN, DistinctTexts, LabelEncoder, find_known_pair
from evalcli.targets.probabilities import SUM_TOLERANCE, build_binary_probabilities, normalize_probabilities


class ClassificationDecoder(TargetDecoder):
    """Decodes one label per row to an integer code. `factory` opens the file of a cost matrix."""

    model_kinds = ("prediction", "probability", "probabilities", "score", "scores", "ranked")
    prediction_column_kind = "label"
    is_collapsible = True

    def __init__(
        self, config: TargetConfig, target_type: InferredType, names: Sequence[str], factory: SourceFactory
    ) -> None:
        initial_type = TargetType.NOMINAL if isinstance(target_type, PendingType) else target_type
        super().__init__(config, initial_type, names, factory.options.parallel)
        self._is_type_pending = isinstance(target_type, PendingType)
        self._is_positive_inferred = False
        self._factory = factory

    def make_target_column(self, name: str, is_only_column: bool) -> Column:
        return Column(name, "label", self.config.na_values or (), is_target=True, max_label_count=MAX_CLASSES)

    def decode(self, tables: Sequence[Table], train_weights: FloatArray | None) -> list[DecodedTarget]:
        """Without `tables`, as in `decide`, the labels are those of the spec or of its cost matrix."""
        config = self.config
        if not tables and not config.labels:
            cost_labels = read_costs(config, self._factory).true_labels
            config = replace(config, labels=tuple(sorted(cost_labels, key=get_label_sort_key)))
        columns = [table.get_labels(self.columns[0]).drop_unused() for table in tables]
        texts = [
            DistinctTexts.from_column(column, table.locate_row) for column, table in zip(columns, tables, strict=True)
        ]
        is_binary = None if self._is_type_pending else self.space.target_type == TargetType.BINARY
        self.label_encoder = encoder = LabelEncoder(config, texts, is_binary)
        costs = read_costs(config, self._factory, encoder.labels) if config.has_labeled_costs else None
        target_type = self._resolve_target_type(config)

        def encode_table(index: int) -> IntArray:
            return encoder.encode_labels(texts[index].texts).take(columns[index].codes)

        if target_type == TargetType.BINARY and encoder.labels:
            encoder.set_labels(resolve_binary_labels(self.config, encoder, costs.true_labels if costs else []))
            positive = self._find_declared_positive()
            if positive is None:
                positive = self._infer_positive(encode_table(0) if tables else None, train_weights)
            encoder.set_labels([encoder.labels[1 - positive], encoder.labels[positive]])
        self.space = self.space._replace(target_type=target_type, labels=encoder.labels)
        if config.cost_matrix and encoder.labels:
            costs = costs or read_costs(config, self._factory, encoder.labels)
            matrix, extra_actions = build_cost_matrix(costs, encoder, has_declared_labels=bool(config.labels))
            self.space = self.space._replace(costs=matrix, extra_actions=extra_actions)
        return [DecodedTarget(codes, codes == MISSING) for codes in map(encode_table, range(len(tables)))]

    def decode_known_target(self, table: Table) -> DecodedTarget:
        column = table.get_labels(self.columns[0]).drop_unused()
        texts = DistinctTexts.from_column(column, table.locate_row).texts
        codes = self.label_encoder.encode_labels(texts).take(column.codes)
        return DecodedTarget(codes, codes == MISSING)

    def __getstate__(self) -> dict[str, object]:
        """Omit the factory, which only `decode` uses, so that a worker can decode its partition."""
        return {name: value for name, value in vars(self).items() if name != "_factory"}

    def _resolve_target_type(self, config: TargetConfig) -> TargetType:
        labels, target_type = self.label_encoder.labels, self.space.target_type
        if self._is_type_pending:
            return TargetType.BINARY if len(labels) == 2 or find_known_pair(labels) else TargetType.NOMINAL
        if target_type == TargetType.ORDINAL and not config.labels and None in map(parse_number, labels):
            hint = f"Give it, lowest first, with labels: [{format_list(labels)}]."
            raise config.make_error("target_space", "an ordinal target needs the order of its labels", hint)
        return target_type

    def _find_declared_positive(self) -> int | None:
        labels, positive = self.label_encoder.labels, self.config.positive
        if positive is None:
            return find_known_positive(labels)
        code = self._encode_action(positive, labels)
        if code < 0:
            hint = suggest_choice(positive, labels, "labels")
            raise self.config.make_error("positive", f"positive is {quote_value(positive)}", hint)
        return code

    def _infer_positive(self, train_codes: IntArray | None, train_weights: FloatArray | None) -> int:
        """Return the code of the label with less train weight, or 1 for a tie."""
        self._is_positive_inferred = True
        if train_codes is None:
            return 1
        _, first_weight, second_weight = sum_by_group(train_codes - MISSING, train_weights, 3)
        positive = int(not is_greater(second_weight, first_weight))
        self.diagnostics.append(Diagnostic("positive_inferred", label=self.label_encoder.labels[positive]))
        return positive

    def _encode_action(self, text: str, actions: Sequence[str]) -> int:
        """Return the index of `text` in `actions`, which start with the labels, or MISSING or UNKNOWN."""
        code = self.label_encoder.encode_label(text)
        if code != UNKNOWN:
            return code
        if text in actions:
            return actions.index(text)
        matches = [index for index, action in enumerate(actions) if action.casefold() == text.casefold()]
        if len(matches) == 1 and self.config.ignore_case is not False:
            return matches[0]
        return MISSING if text in NA_SPELLINGS else UNKNOWN

    def sum_label_weights(self, y_true: IntArray, weights: FloatArray | IntArray | None) -> FloatArray:
        return sum_by_group(y_true, weights, len(self.space.labels))

    def select_unknown_label_columns(self, model: ModelConfig, names: list[str]) -> list[str]:
        """Reject scores: omitting a class would hide the rows that predict it. Probabilities are checked by sum."""
        if model.kind == "scores":
            hint = f"List every class under labels, with or without it. The rows have {format_list(self.space.labels)}."
            raise model.make_error(f"may have a score for a class that no row has, in {quote_value(names[0])}", hint)
        return []

    def decode_predictions(self, model: ModelConfig, table: Table) -> Prediction:
        column = self.get_model_columns(model)[0]
        if model.kind == "prediction":
            return LabelPrediction(self._decode_predicted_labels(model, table, column))
        if model.kind == "ranked":
            lists = decode_predicted_lists(table, column, self.label_encoder, self.config.separator, self.parallel)
            if not lists.sizes.all():
                raise make_missing_prediction_error(model, table, column, lists.sizes == 0)
            return OrderPrediction(lists)
        if model.kind in ("probability", "score"):
            self._check_positive_is_known(model, model.kind)
        values = self.get_model_numbers(model, table)
        if model.kind == "probability":
            return ProbabilityPrediction(build_binary_probabilities(values[:, 0], self.parallel))
        if model.kind == "probabilities":
            return ProbabilityPrediction(normalize_probabilities(values, model, table, self.space.labels))
        if self.space.target_type != TargetType.BINARY:
            return ClassScorePrediction(values)
        return BinaryScorePrediction(values[:, 0] if model.kind == "score" else values[:, 1] - values[:, 0])

    def _check_positive_is_known(self, subject: ModelConfig | LocatedValue, kind: str) -> None:
        if self.space.target_type != TargetType.BINARY:
            hint = 'Give a column for each label: probabilities: "p_{label}", or scores.'
            raise subject.make_error(f"has a single {kind}, but the target is {self.space.target_type}", hint)
        if self._is_positive_inferred:
            choices = " or ".join(f"positive: {label}" for label in self.space.labels)
            raise subject.make_error(f"has a {kind} of the positive label, which is not known", f"Set {choices}.")

    def _decode_predicted_labels(self, model: ModelConfig, table: Table, column: Column) -> IntArray:
        cells, actions = table.get_labels(column).drop_unused(), self.space.actions
        texts = DistinctTexts.from_column(cells, table.locate_row).texts
        codes = np.empty(len(texts), dtype=np.int32)
        for index, text in enumerate(texts):
            codes[index] = self._encode_action(text, actions)
            if codes[index] == MISSING:
                raise make_missing_prediction_error(model, table, column, cells.codes == index)
            if codes[index] == UNKNOWN:
                hint = "Map it to one with relabel or, if it is a class that never occurs, list it under labels."
                if (parse_number(text) or 0) % 1:
                    hint = "If these are probabilities or scores, give them as probability (--probability) or score."
                subject = f"model {quote_value(model.name)}"
                message = f"{subject} predicts {quote_value(text)}, which is neither a label nor an action"
                suggestion = suggest_choice(text, actions, "choices")
                raise table.make_error(cells.find_first_row(index), message, f"{suggestion} {hint}")
        return codes.take(cells.codes)

    def decode_constant(self, constant: ConstantConfig) -> Prediction:
        if isinstance(constant, ListConstant):
            return OrderPrediction(decode_list_constant(constant, self.label_encoder))
        if isinstance(constant, MappingConstant):
            probabilities = np.zeros((1, len(self.space.labels)))
            for label, value in constant.entries.items():
                probabilities[0, self._require_action(constant, label, self.space.labels)] = value.parse_probability()
            if abs(probabilities.sum() - 1) > SUM_TOLERANCE:
                raise constant.make_error(f"has probabilities that sum to {probabilities.sum():.6g}, not 1")
            return ProbabilityPrediction(probabilities / probabilities.sum())
        text = normalize_label(constant.parse_name())
        is_action = self._encode_action(text, self.space.actions) >= 0
        if self.space.target_type == TargetType.BINARY and not is_action and parse_number(text) is not None:
            self._check_positive_is_known(constant, "score")
            return BinaryScorePrediction(np.array([constant.parse_number()]))
        return LabelPrediction(np.array([self._require_action(constant, text, self.space.actions)]))

    def _require_action(self, constant: ConstantConfig, text: str, actions: Sequence[str]) -> int:
        code = self._encode_action(normalize_label(text), actions)
        if code < 0:
            hint = suggest_choice(text, actions, "choices")
            raise constant.make_error(f"names the unknown label {quote_value(text)}", hint)
        return code

    def serialize_prediction(self, prediction: Prediction, entry: int) -> Any:
        if isinstance(prediction, SparseProbabilityPrediction):
            probabilities = prediction.list_nonzero_probabilities(entry)
            return {self.space.labels[code]: probability for code, probability in probabilities.items()}
        if isinstance(prediction.entries, RaggedArray):
            return [self.space.labels[code] for code in prediction.entries.get_row(entry)]
        value = prediction.entries[entry].tolist()
        if isinstance(prediction, ProbabilityPrediction):
            return dict(zip(self.space.labels, value, strict=True))
        return self.space.actions[value] if isinstance(prediction, LabelPrediction) else value
