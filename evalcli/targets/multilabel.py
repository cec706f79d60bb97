"""Multilabel targets: a set of labels per row, in one list column or in one indicator column per label."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, argsort_codes, sum_by_group
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value, suggest_choice
from evalcli._utils.limits import MAX_SET_LABELS
from evalcli._utils.missing_values import MISSING_NUMBER_TEXTS
from evalcli._utils.text import normalize_label
from evalcli.config.constants import ConstantConfig, ListConstant, ScalarConstant
from evalcli.config.models import ModelConfig
from evalcli.config.target import TargetConfig
from evalcli.core.dataset import Dataset
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import (
    LabelProbabilityPrediction,
    LabelScorePrediction,
    ListPrediction,
    Prediction,
    RaggedPrediction,
    SetPrediction,
)
from evalcli.core.ragged import RaggedArray
from evalcli.core.ranked_lists import RankedListPrediction
from evalcli.io.table import Column, Table
from evalcli.solvers.label_totals import sum_by_group_and_label
from evalcli.targets.decoder import DecodedTarget, TargetDecoder
from evalcli.targets.items import (
    SplitColumn,
    decode_list_constant,
    decode_predicted_lists,
    detect_separator,
    get_list_cells,
    split_items,
)
from evalcli.targets.labels import KNOWN_PAIRS, MISSING, DistinctTexts, LabelEncoder
from evalcli.targets.list_checks import check_detected_separator

_INDICATOR_VALUES = {text: value for pair in KNOWN_PAIRS if pair[0] != "-1" for value, text in enumerate(pair)}


def create_column_label_encoder(config: TargetConfig, columns: Sequence[Column]) -> LabelEncoder:
    """Return the encoder of a target whose labels are the names of its `columns`."""
    names = tuple(normalize_label(column.name) for column in columns)
    if config.labels and set(config.labels) != set(names):
        message = "labels differs from the target's columns, which are its labels"
        raise config.make_error("labels", message, "Remove labels.")
    return LabelEncoder(replace(config, labels=config.labels or names, relabel=(), na_values=None), [])


class MultilabelDecoder(TargetDecoder):
    """Decodes each row to its distinct label codes, in ascending order."""

    model_kinds = ("prediction", "ranked", "probabilities", "scores")

    def make_target_column(self, name: str, is_only_column: bool) -> Column:
        return Column(name, "text", is_target=True) if is_only_column else Column(name, "label")

    def decode(self, tables: Sequence[Table], train_weights: FloatArray | None) -> list[DecodedTarget]:
        if len(self.columns) > 1:
            self.label_encoder = create_column_label_encoder(self.config, self.columns)
            targets = [self._decode_indicator_columns(table) for table in tables]
        else:
            split_columns = self._split_list_columns(tables)
            self.label_encoder = LabelEncoder(self.config, [items.distinct for items in split_columns])
            targets = [self._decode_items(items) for items in split_columns]
        self.space = self.space._replace(labels=self.label_encoder.labels)
        return targets

    def _split_list_columns(self, tables: Sequence[Table]) -> list[SplitColumn]:
        columns = [get_list_cells(table, self.columns[0]) for table in tables]
        separator = self.config.separator or detect_separator(columns, self.config.labels)
        split_columns = [
            split_items(cells, separator, table, self.parallel) for cells, table in zip(columns, tables, strict=True)
        ]
        if max(len(items.distinct.texts) for items in split_columns) > MAX_SET_LABELS:
            message = f"the sets have more than {MAX_SET_LABELS:,} labels"
            raise InputError(tables[0].name, message, "Check the separator.")
        if not self.config.separator:
            for items in split_columns:
                check_detected_separator(separator, items.distinct)
            if separator == " ":
                self.diagnostics.append(Diagnostic("sets_split_at_spaces"))
        return split_columns

    def _decode_items(self, items: SplitColumn) -> DecodedTarget:
        """A cell with only missing values is missing. Next to labels, a missing value is ignored."""
        codes = self.label_encoder.encode_labels(items.distinct.texts)
        has_missing_items = any(items.distinct.texts[index] for index in np.flatnonzero(codes == MISSING))

        def clean_rows(rows: RaggedArray) -> RaggedArray:
            return (rows.filter_items(rows.codes != MISSING) if has_missing_items else rows).deduplicate_rows()

        y_true = items.build_rows(codes, clean_rows)
        is_empty = y_true.sizes == 0
        if "" in (self.config.na_values or ()):
            return DecodedTarget(y_true, is_empty)
        if has_missing_items:
            return DecodedTarget(y_true, is_empty & (items.build_rows().sizes > 0))
        return DecodedTarget(y_true, np.zeros_like(is_empty))

    def _decode_indicator_columns(self, table: Table) -> DecodedTarget:
        """A row is missing if a cell has a missing value, or if all its cells are empty."""
        relabel = dict(self.config.relabel)
        na_texts = set(map(normalize_label, self.config.na_values or ()))
        rows_by_label = []
        blank_counts = np.zeros(table.row_count, dtype=np.int32)
        is_missing = np.zeros(table.row_count, dtype=bool)
        columns = sorted(self.columns, key=lambda column: self.label_encoder.encode_label(normalize_label(column.name)))
        for column in columns:
            cells = table.get_labels(column).drop_unused()
            texts = [relabel.get(text, text) for text in DistinctTexts.from_column(cells, table.locate_row).texts]
            for index, text in enumerate(texts):
                if text in na_texts or text.casefold() in MISSING_NUMBER_TEXTS:
                    is_missing |= (cells.codes == index) & (text != "" or text in na_texts)
                    blank_counts += cells.codes == index
                elif text.casefold() not in _INDICATOR_VALUES:
                    message = f"column {quote_value(column.name)} has {quote_value(text)}, not 0 or 1"
                    hint = "Correct it, or map it to 0 or 1 with relabel."
                    raise table.make_error(cells.find_first_row(index), message, hint)
            is_member = np.array([_INDICATOR_VALUES.get(text.casefold(), 0) for text in texts], dtype=bool)
            rows_by_label.append(np.flatnonzero(is_member.take(cells.codes)))
        is_missing |= blank_counts == len(columns)
        is_ambiguous = (blank_counts > 0) & ~is_missing
        if is_ambiguous.any():
            hint = 'If empty means 0, set relabel: {"": 0}. To drop such rows, set na_values: [""].'
            raise table.make_error(table.find_first_row(is_ambiguous), "one of the target's 0/1 columns is empty", hint)
        row_indices = np.concatenate(rows_by_label)
        codes = np.repeat(np.arange(len(columns), dtype=np.int32), [len(rows) for rows in rows_by_label])
        sizes = np.bincount(row_indices, minlength=table.row_count)
        return DecodedTarget(RaggedArray.from_sizes(sizes, codes[argsort_codes(row_indices)]), is_missing)

    def sum_label_weights(self, y_true: RaggedArray, weights: FloatArray | IntArray | None) -> FloatArray:
        label_count = len(self.space.labels)
        totals = sum_by_group_and_label(Dataset(y_true, parallel=self.parallel), weights, label_count)
        return sum_by_group(totals.codes, totals.values, label_count)

    def select_unknown_label_columns(self, model: ModelConfig, names: list[str]) -> list[str]:
        """Read all of them, so that predicting such a label counts as a false positive."""
        self.diagnostics.append(Diagnostic("unknown_label_columns", columns=names))
        return names

    def decode_predictions(self, model: ModelConfig, table: Table) -> Prediction:
        if model.kind in ("prediction", "ranked"):
            lists = self._decode_lists(table, self.get_model_columns(model)[0], is_ordered=model.kind == "ranked")
            return SetPrediction(lists) if model.kind == "prediction" else RankedListPrediction(lists)
        entries = RaggedArray.from_scores(self.get_model_numbers(model, table))
        return LabelScorePrediction(entries) if model.kind == "scores" else LabelProbabilityPrediction(entries)

    def _decode_lists(self, table: Table, column: Column, is_ordered: bool = True) -> RaggedArray:
        separator = self.config.separator
        return decode_predicted_lists(table, column, self.label_encoder, separator, self.parallel, is_ordered)

    def decode_constant(self, constant: ConstantConfig) -> Prediction:
        if isinstance(constant, ListConstant):
            return ListPrediction(decode_list_constant(constant, self.label_encoder))
        if isinstance(constant, ScalarConstant):
            return ListPrediction(self._decode_lists(*Table.from_text(constant.key, constant.text, constant.location)))
        if constant.quantiles:
            raise constant.make_error("has quantiles, which require a continuous target")
        probabilities = np.zeros((1, len(self.space.labels)))
        for label, value in constant.entries.items():
            code = self.label_encoder.encode_label(normalize_label(label))
            if code < 0:
                raise value.make_error("is not a label", suggest_choice(label, self.space.labels, "labels"))
            probabilities[0, code] = value.parse_probability()
        entries = RaggedArray.from_scores(probabilities)
        return LabelProbabilityPrediction(entries.filter_items(entries.values > 0))

    def serialize_prediction(self, prediction: Prediction, entry: int) -> Any:
        assert isinstance(prediction, RaggedPrediction)
        labels, row = self.space.labels, prediction.entries[entry : entry + 1]
        if not isinstance(prediction, LabelProbabilityPrediction):
            return [labels[code] for code in row.codes.tolist()]
        probabilities = np.full(len(labels), row.fill_values[0])
        probabilities[row.codes] = row.values
        return dict(zip(labels, probabilities.tolist(), strict=True))
