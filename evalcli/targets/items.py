"""Cells that contain several labels to ragged arrays of their items."""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow.compute as pc

from evalcli._utils.arrays import IntArray
from evalcli._utils.formatting import quote_value
from evalcli._utils.parallel import ParallelOptions, map_in_threads
from evalcli._utils.text import normalize_label
from evalcli.config.constants import ListConstant
from evalcli.core.ragged import RaggedArray
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import ITEM_TERMINATOR, DictionaryColumn, list_normalized_labels
from evalcli.io.packed_text import encode_packed_dictionary, extract_packed_ranges, unpack_texts
from evalcli.io.source import CellParseError
from evalcli.io.table import Column, Table
from evalcli.targets.labels import MISSING, UNKNOWN, DistinctTexts, LabelEncoder
from evalcli.targets.list_checks import (
    check_detected_separator,
    check_indicator_vectors,
    check_na_cells,
    has_only_indicators,
    make_missing_value_error,
)
from evalcli.targets.literals import convert_literals

SEPARATORS = "|;,\n "  # in order of precedence
_BYTES_PER_VALUE = 8  # converts `ParallelOptions.chunk_size` to bytes of text


class SplitColumn:
    """The items of a list column before the labels are known, in chunks of rows that each have a dictionary.

    Parameters
    ----------
    chunks
        For each chunk, the item count of each row, and the items.
    table
        Locates the rows.
    """

    def __init__(
        self, chunks: Sequence[tuple[IntArray, DictionaryColumn]], table: Table, parallel: ParallelOptions
    ) -> None:
        self._sizes = [sizes for sizes, _ in chunks]
        self._local_codes = [items.codes for _, items in chunks]
        self._text_indices, dictionary = DictionaryColumn.merge_dictionaries([items for _, items in chunks])
        self._table = table
        self._parallel = parallel
        self.distinct = DistinctTexts(list_normalized_labels(unpack_texts(dictionary)), self._locate_text)

    def build_rows(
        self, codes: IntArray | None = None, transform: Callable[[RaggedArray], RaggedArray] | None = None
    ) -> RaggedArray:
        """Return the non-empty items of each row.

        `codes` has the code of each of `distinct.texts`, by default its index. `transform` is applied to each chunk,
        and must not add items.
        """
        is_nonempty = np.array([text != "" for text in self.distinct.texts], dtype=bool)

        def build_chunk(chunk_index: int) -> RaggedArray:
            text_indices, local_codes = self._text_indices[chunk_index], self._local_codes[chunk_index]
            chunk_codes = text_indices if codes is None else codes.take(text_indices)
            rows = RaggedArray.from_sizes(self._sizes[chunk_index], chunk_codes.take(local_codes))
            keep_mask = is_nonempty.take(text_indices)
            if not keep_mask.all():
                rows = rows.filter_items(keep_mask.take(local_codes))
            return transform(rows) if transform else rows

        # Copying each chunk as it arrives lets the next one reuse its memory.
        all_codes = np.empty(sum(map(len, self._local_codes)), np.int32)
        sizes, item_count = [], 0
        for rows in map_in_threads(build_chunk, range(len(self._sizes)), self._parallel.thread_count):
            all_codes[item_count : item_count + rows.item_count] = rows.codes
            item_count += rows.item_count
            sizes.append(rows.sizes)
        return RaggedArray.from_sizes(np.concatenate(sizes), all_codes[:item_count])

    def _locate_text(self, text_index: int) -> str:
        chunks = zip(self._text_indices, self._local_codes, strict=True)
        items = np.concatenate([text_indices.take(local_codes) for text_indices, local_codes in chunks])
        rows = RaggedArray.from_sizes(np.concatenate(self._sizes), items)
        return self._table.locate_row(rows.find_row(int(np.argmax(items == text_index))))


def get_list_cells(table: Table, column: Column) -> ArrowArray:
    """Return the trimmed cells of `column`, with list literals unwrapped."""
    try:
        return convert_literals(arrow.trim_text(table.get_text(column), " \t\r\n"))
    except CellParseError as error:
        raise table.make_error(error.row, f"column {quote_value(column.name)} {error.message}", error.hint) from None


def detect_separator(columns: Sequence[ArrowArray], labels: Sequence[str]) -> str:
    """Return the first of SEPARATORS that occurs in an untyped cell and in none of `labels`, or ITEM_TERMINATOR."""
    untyped_columns = [_drop_typed_lists(cells) for cells in columns]

    def contains_text(text: str) -> bool:
        return any(arrow.contains_any(cells, text) for cells in untyped_columns)

    candidates = (separator for separator in SEPARATORS if not any(separator in label for label in labels))
    present_separators = filter(contains_text, candidates)
    separator = next(present_separators, ITEM_TERMINATOR)
    if separator == "\n" and contains_text("\n "):  # numpy wraps a long array over several lines
        return next(present_separators, separator)
    return separator


def split_items(
    cells: ArrowArray, separator: str, table: Table, parallel: ParallelOptions, is_ordered: bool = False
) -> SplitColumn:
    """Split `cells`, which are orders if `is_ordered` and else sets. A typed list is split only at ITEM_TERMINATOR."""
    row_count = 1 + _BYTES_PER_VALUE * parallel.chunk_size * len(cells) // (1 + cells.nbytes)
    chunks = (cells[start : start + row_count] for start in range(0, len(cells) or 1, row_count))
    split_chunks = map_in_threads(lambda chunk: _split_chunk(chunk, separator), chunks, parallel.thread_count)
    column = SplitColumn(list(split_chunks), table, parallel)
    if has_only_indicators(column.distinct):
        check_indicator_vectors(column.build_rows(), column.distinct, table, is_ordered)
    return column


def encode_predicted_items(items: DistinctTexts, encoder: LabelEncoder) -> IntArray:
    """Return the code of each of `items.texts`. Each unknown text gets a code of its own, after those of the labels."""
    codes = encoder.encode_labels(items.texts)
    unknown_indices = np.flatnonzero(codes == UNKNOWN).tolist()
    encoder.check_case(items, unknown_indices)
    unknown_codes, _ = arrow.encode_dictionary(arrow.from_strings(items.texts[index] for index in unknown_indices))
    codes[unknown_indices] = len(encoder.labels) + unknown_codes
    return codes


def decode_predicted_lists(
    table: Table,
    column: Column,
    encoder: LabelEncoder,
    separator: str | None,
    parallel: ParallelOptions,
    is_ordered: bool = True,
) -> RaggedArray:
    """Return a model's lists in their written order. A repeated item keeps its first position."""
    cells = get_list_cells(table, column)
    check_na_cells(cells, encoder, table, column)
    effective_separator = separator or detect_separator([cells], encoder.labels)
    items = split_items(cells, effective_separator, table, parallel, is_ordered)
    if not separator:
        check_detected_separator(effective_separator, items.distinct)
    rows = items.build_rows(encode_predicted_items(items.distinct, encoder))
    is_missing = rows.codes == MISSING
    if is_missing.any():
        raise make_missing_value_error(table, rows.find_row(int(is_missing.argmax())), column)
    return rows.drop_repeated_items()


def decode_list_constant(constant: ListConstant, encoder: LabelEncoder) -> RaggedArray:
    """Return one row with the distinct items of `constant`, in their written order."""
    items = DistinctTexts([normalize_label(item) for item in constant.items], lambda _: constant.location)
    codes = encode_predicted_items(items, encoder).tolist()
    return RaggedArray.from_rows([[code for code in dict.fromkeys(codes) if code != MISSING]])


def _split_chunk(cells: ArrowArray, separator: str) -> tuple[IntArray, DictionaryColumn]:
    """Return the item count of each cell, and the items. Arrow's `split_pattern` takes about twice as long."""
    if arrow.contains_any(cells, ITEM_TERMINATOR) or len(separator.encode()) > 1:
        is_typed = arrow.ends_with(cells, ITEM_TERMINATOR)
        cells = arrow.select_where(is_typed, cells, pc.replace_substring(cells, separator, ITEM_TERMINATOR))
        separator = ITEM_TERMINATOR
    offsets, data = arrow.get_buffers(arrow.append_suffix(cells, separator))
    item_ends = np.flatnonzero(data == ord(separator))
    item_starts = np.append(0, item_ends + 1)
    starts_row = np.zeros(len(data) + 1, dtype=bool)
    starts_row[offsets] = True
    sizes = np.diff(np.flatnonzero(starts_row.take(item_starts)))
    codes, dictionary = encode_packed_dictionary(extract_packed_ranges(data, item_starts[:-1], item_ends))
    return sizes, DictionaryColumn(codes.astype(np.min_scalar_type(len(dictionary))), dictionary)


def _drop_typed_lists(cells: ArrowArray) -> ArrowArray:
    if not arrow.contains_any(cells, ITEM_TERMINATOR):
        return cells
    return arrow.take(cells, np.flatnonzero(~arrow.ends_with(cells, ITEM_TERMINATOR)))
