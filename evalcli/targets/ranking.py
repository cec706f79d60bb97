"""Ranking targets: a partial order of items per row, in one column of chains or in one rank column per item."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evalcli._utils.arrays import FloatArray, IntArray, argsort_codes, sum_by_group
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.limits import MAX_RANKING_ITEMS
from evalcli._utils.text import format_number, normalize_label
from evalcli.config.constants import ConstantConfig, ListConstant, MappingConstant
from evalcli.config.models import ModelConfig
from evalcli.core.dataset import Dataset
from evalcli.core.predictions import OrderPrediction, PartialOrderPrediction, Prediction, RaggedPrediction
from evalcli.core.ragged import RaggedArray
from evalcli.io import arrow
from evalcli.io.table import Column, Table
from evalcli.solvers.label_totals import sum_by_group_and_label
from evalcli.solvers.relations import decompose_into_chains
from evalcli.targets.chains import SYNTAX_HINT, Chains, parse_chains
from evalcli.targets.decoder import DecodedTarget, TargetDecoder, make_missing_prediction_error
from evalcli.targets.items import decode_list_constant, decode_predicted_lists, encode_predicted_items
from evalcli.targets.labels import LabelEncoder
from evalcli.targets.list_checks import check_na_cells, make_missing_value_error
from evalcli.targets.multilabel import create_column_label_encoder


class RankingDecoder(TargetDecoder):
    """Decodes each row to the transitive closure of its pairs, coded as `above × item_count + below`."""

    model_kinds = ("prediction", "ranked", "scores")

    def make_target_column(self, name: str, is_only_column: bool) -> Column:
        if is_only_column:
            return Column(name, "text", is_target=True)
        return Column(name, "number", self.config.na_values or ())

    def decode(self, tables: Sequence[Table], train_weights: FloatArray | None) -> list[DecodedTarget]:
        if len(self.columns) > 1:
            self.label_encoder = create_column_label_encoder(self.config, self.columns)
            table_chains = [self._decode_rank_columns(table) for table in tables]
        else:
            parsed = [parse_chains(table, self.columns[0], self.config.separator) for table in tables]
            self.label_encoder = encoder = LabelEncoder(self.config, [items for _, items in parsed])
            table_chains = [chains.map_item_codes(encoder.encode_labels(items.texts)) for chains, items in parsed]
        labels = self.label_encoder.labels
        _check_item_count(len(labels), tables[0].name)
        self.space = self.space._replace(labels=labels)
        return [self._decode_chains(chains, table) for chains, table in zip(table_chains, tables, strict=True)]

    def _decode_chains(self, chains: Chains, table: Table) -> DecodedTarget:
        labels = self.space.labels
        pairs = chains.build_ordered_pairs(len(labels), table, labels.__getitem__)
        if chains.rows.item_count and not pairs.item_count:
            hint = SYNTAX_HINT if len(self.columns) == 1 else "Give at least two items different ranks in a row."
            raise InputError(table.name, "no ranking puts one item above another", hint)
        return DecodedTarget(pairs, chains.rows.sizes == 0)

    def _decode_rank_columns(self, table: Table) -> Chains:
        for column in self.columns:
            ranks = table.get_numbers(column)
            if (ranks < 1).any():
                row = table.find_first_row(ranks < 1)
                message = f"{quote_value(column.name)} has the position {format_number(ranks[row])}"
                raise table.make_error(row, message, "The best is 1. If this means unranked, list it under na_values.")
        chains = Chains.from_ranks(np.column_stack([table.get_numbers(column) for column in self.columns]))
        names = (normalize_label(column.name) for column in self.columns)
        return chains.map_item_codes(self.label_encoder.encode_labels(names))

    def sum_pair_weights(
        self, y_true: RaggedArray, weights: FloatArray | IntArray | None
    ) -> tuple[FloatArray, FloatArray]:
        """Return the weight of the pairs in which each item is above, and below; each of shape (item_count,)."""
        item_count = len(self.space.labels)
        totals = sum_by_group_and_label(Dataset(y_true, parallel=self.parallel), weights, item_count**2)
        above, below = np.divmod(totals.codes, max(item_count, 1))
        return sum_by_group(above, totals.values, item_count), sum_by_group(below, totals.values, item_count)

    def sum_label_weights(self, y_true: RaggedArray, weights: FloatArray | IntArray | None) -> FloatArray:
        above_weights, below_weights = self.sum_pair_weights(y_true, weights)
        return above_weights + below_weights

    def decode_predictions(self, model: ModelConfig, table: Table) -> Prediction:
        if model.kind == "scores":
            return OrderPrediction(RaggedArray.from_scores(self.get_model_numbers(model, table)))
        column = self.get_model_columns(model)[0]
        cells = table.get_text(column)
        is_empty = arrow.get_byte_lengths(arrow.trim_text(cells)) == 0
        if is_empty.any():
            raise make_missing_prediction_error(model, table, column, is_empty)
        if model.kind == "prediction":
            check_na_cells(cells, self.label_encoder, table, column)
            return self._decode_partial_orders(table, column)
        candidates = filter(None, (self.config.separator, ">", "≻"))
        separator = next((text for text in candidates if arrow.contains_any(cells, text)), self.config.separator)
        return OrderPrediction(decode_predicted_lists(table, column, self.label_encoder, separator, self.parallel))

    def _decode_partial_orders(self, table: Table, column: Column) -> PartialOrderPrediction:
        """Unknown items take part in the transitive closure. Their pairs then share a code that no true pair has."""
        chains, items = parse_chains(table, column, self.config.separator)
        codes = encode_predicted_items(items, self.label_encoder)
        label_count = len(self.space.labels)
        item_count = max(label_count, int(codes.max()) + 1)
        _check_item_count(item_count - label_count, table.name)
        chains = chains.map_item_codes(codes)
        if not chains.rows.sizes.all():
            raise make_missing_value_error(table, table.find_first_row(chains.rows.sizes == 0), column)
        names = dict(zip(codes.tolist(), items.texts, strict=True))
        pairs = chains.build_ordered_pairs(item_count, table, names.__getitem__)
        ties = _drop_ordered_ties(chains.build_tied_pairs(item_count), pairs, item_count)
        parts = [ties, _swap_pair_items(ties, item_count), pairs]
        above, below = np.divmod(np.concatenate([part.codes for part in parts]), item_count)
        is_known = (above < label_count) & (below < label_count)
        pair_codes = np.where(is_known, above * label_count + below, label_count**2)
        values = np.repeat([0.5, 1.0], [2 * ties.item_count, pairs.item_count])
        order = argsort_codes(np.concatenate([part.get_row_indices() for part in parts]))
        sizes = 2 * ties.sizes + pairs.sizes
        return PartialOrderPrediction(RaggedArray.from_sizes(sizes, pair_codes[order], values[order]))

    def decode_constant(self, constant: ConstantConfig) -> Prediction:
        if isinstance(constant, MappingConstant):
            raise constant.make_error("must be a list or a ranking, not a mapping", "Write [A, B, C] or A>B>C.")
        if isinstance(constant, ListConstant):
            return OrderPrediction(decode_list_constant(constant, self.label_encoder))
        return self._decode_partial_orders(*Table.from_text(constant.key, constant.text, constant.location))

    def serialize_prediction(self, prediction: Prediction, entry: int) -> Any:
        assert isinstance(prediction, RaggedPrediction)
        labels, codes = self.space.labels, prediction.entries.get_row(entry)
        if isinstance(prediction, OrderPrediction):
            return [labels[code] for code in codes.tolist()]
        chains = decompose_into_chains(codes, len(labels)) if len(codes) else []
        return "; ".join(">".join("=".join(labels[item] for item in level) for level in chain) for chain in chains)


def _check_item_count(item_count: int, location: str) -> None:
    if item_count > MAX_RANKING_ITEMS:
        hint = "Keep the items that matter or, if only the chosen ones count, use target_space: set."
        raise InputError(location, f"the rankings have {item_count:,} items; the limit is {MAX_RANKING_ITEMS:,}", hint)


def _swap_pair_items(pairs: RaggedArray, item_count: int) -> RaggedArray:
    above, below = np.divmod(pairs.codes.astype(np.int64), item_count)
    return RaggedArray(pairs.offsets, below * item_count + above)


def _drop_ordered_ties(ties: RaggedArray, pairs: RaggedArray, item_count: int) -> RaggedArray:
    """Remove from `ties` the pairs that the same row of `pairs` orders, in either direction."""
    if not ties.item_count:
        return ties
    ordered, is_pair = PartialOrderPrediction(pairs), np.ones(pairs.item_count, dtype=bool)
    is_forward = ordered.look_up_items(ties, is_pair, False)
    is_backward = ordered.look_up_items(_swap_pair_items(ties, item_count), is_pair, False)
    return ties.filter_items(~(is_forward | is_backward))
