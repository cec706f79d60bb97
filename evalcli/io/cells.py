"""Conversion of typed cells to the text that a CSV file would contain, and dictionary encoding of that text."""

import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from itertools import accumulate, pairwise
from numbers import Number
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalcli._utils.arrays import Array, FloatArray, IntArray, compute_offsets, renumber_codes
from evalcli._utils.text import PRINTF_EXPONENT_PATTERN, normalize_label
from evalcli.io import arrow
from evalcli.io.arrow import TEXT_TYPE, ArrowArray, ArrowType
from evalcli.io.packed_text import encode_packed_dictionary, is_packed, unpack_texts
from evalcli.io.source import CellParseError

# Follows each item of a typed list, so that items need no quoting.
ITEM_TERMINATOR = "\x1f"
# Follows a typed fraction, whose point is a decimal point in any locale. Trimming removes it.
TYPED_NUMBER_SUFFIX = "\x1e"
SPREADSHEET_ERRORS = frozenset(
    ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!")
).union(f"Err:{code}" for code in range(501, 541))
_CARDINALITY_SAMPLE_SIZE = 1500
_MISSING_OBJECT_TEXTS = ("nan", "NaN", "sNaN", "NaT", "<NA>")
_FLOAT16_NAN = 0x7E00
_STRING_TYPES = (pa.string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view(), pa.null())


def format_object(value: object) -> str:
    """Return the cell text of a Python `value`. None, NaN and the missing values of pandas are empty."""
    if isinstance(value, str):
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return format_object(value[()])
    if isinstance(value, list | tuple | set | frozenset | np.ndarray):
        # The inner lists of a nested list are written as literals, which the decoders reject.
        items = (str(item) if isinstance(item, list | tuple) else format_object(item) for item in value)
        return ITEM_TERMINATOR.join(item.removesuffix(TYPED_NUMBER_SUFFIX) for item in items) + ITEM_TERMINATOR
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    text = format(value, "f") if isinstance(value, Decimal) and abs(value.adjusted()) < 100 else str(value)
    if value is None or text in _MISSING_OBJECT_TEXTS:
        return ""
    if "." in text and isinstance(value, Number):
        return text[:-2] if text.endswith(".0") else text + TYPED_NUMBER_SUFFIX
    return text


def convert_objects(values: Sequence[object] | Array) -> ArrowArray:
    """Return Python `values` as a typed array if they have one type, and otherwise as text. Imports pandas."""
    types = set(map(type, values)) - {type(None)}
    if types <= {str, float} or types <= {int, float} or types == {bool} or types <= {list, np.ndarray, float}:
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            cells = pa.array(values, from_pandas=True)
            return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    return from_objects(values)


def convert_to_float(cells: ArrowArray) -> ArrowArray:
    """Return numeric `cells` as float64. A decimal or a narrower float becomes the number that it prints as."""
    if cells.type == pa.float16():
        bit_patterns = cells.view(pa.uint16())
        codes, distinct_patterns = arrow.encode_dictionary(bit_patterns)
        values = arrow.to_numpy(distinct_patterns, null=_FLOAT16_NAN).view(np.float16).astype(str).astype(np.float64)
        return arrow.from_numpy(values.take(codes))
    if cells.type == pa.float32() or pa.types.is_decimal(cells.type):
        cells = _widen_decimals(cells).cast(TEXT_TYPE)
    return cells.cast(pa.float64(), safe=False)


def _widen_decimals(cells: ArrowArray) -> ArrowArray:
    """Few kernels support decimal32 and decimal64."""
    is_narrow = pa.types.is_decimal(cells.type) and cells.type.bit_width < 128
    return cells.cast(pa.decimal128(cells.type.precision, cells.type.scale)) if is_narrow else cells


def from_objects(values: Iterable[object]) -> ArrowArray:
    """Return the text array of Python `values` of any types."""
    return arrow.from_strings(map(format_object, values))


def is_list_type(arrow_type: ArrowType) -> bool:
    """Return whether `arrow_type` is one of Arrow's list types."""
    return isinstance(
        arrow_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
    )


def convert_to_text(cells: ArrowArray) -> ArrowArray:
    """Return `cells` of any type as a text array in which nulls and NaNs are empty. Raises CellParseError."""
    cell_type = cells.type
    if cell_type == TEXT_TYPE:
        return pc.coalesce(cells, arrow.from_strings([""])[0]) if cells.null_count else cells
    if isinstance(cell_type, pa.BaseExtensionType):
        return from_objects(cells.to_pylist())
    if pa.types.is_run_end_encoded(cell_type):
        return convert_to_text(pc.run_end_decode(cells))
    if pa.types.is_dictionary(cell_type):
        return DictionaryColumn.from_cells(cells).to_array()
    if is_list_type(cell_type):
        return _join_list_items(cells)
    if pa.types.is_nested(cell_type):
        raise CellParseError(0, f"holds values of the type {cell_type}", "Give numbers, text or lists.")
    if pa.types.is_floating(cell_type):
        return _format_floats(arrow.to_numpy(convert_to_float(cells), null=np.nan))
    if cell_type in _STRING_TYPES or pa.types.is_integer(cell_type) or pa.types.is_fixed_size_binary(cell_type):
        try:
            return convert_to_text(cells.cast(TEXT_TYPE))
        except pa.ArrowInvalid:
            raise CellParseError(0, "holds bytes that are not UTF-8 text, here or below") from None
    codes, distinct_cells = arrow.encode_dictionary(_widen_decimals(cells))
    try:
        texts = from_objects(distinct_cells.to_pylist())
    except (ValueError, OverflowError):  # dates or times that Python cannot represent
        texts = convert_to_text(distinct_cells.cast(TEXT_TYPE))
    return arrow.take(pc.replace_substring_regex(texts, " 00:00:00$", ""), codes)


def _format_floats(values: FloatArray) -> ArrowArray:
    """Return `from_objects(values)`. Arrow is much faster, and writes the same texts where neither has an exponent."""
    texts = arrow.from_numpy(values).cast(TEXT_TYPE)
    texts = arrow.select_where(values == np.rint(values), texts, arrow.append_suffix(texts, TYPED_NUMBER_SUFFIX))
    magnitudes = np.abs(values)
    is_other = ~((magnitudes >= 1e-4) & (magnitudes < 1e10)) & (values != 0)
    if not is_other.any():
        return texts
    other_values, codes = np.unique(values[is_other], return_inverse=True)
    return pc.replace_with_mask(
        texts, arrow.from_numpy(is_other), arrow.take(from_objects(other_values.tolist()), codes)
    )


def _join_list_items(lists: ArrowArray) -> ArrowArray:
    item_offsets, item_data = arrow.get_buffers(convert_to_text(pc.list_flatten(lists)))
    list_offsets = compute_offsets(arrow.to_numpy(pc.list_value_length(lists)))
    data = np.insert(item_data, item_offsets[1:], ord(ITEM_TERMINATOR))
    return arrow.from_buffers(item_offsets[list_offsets] + list_offsets, data)


def convert_to_vectors(cells: ArrowArray) -> ArrowArray:
    """Return lists of numbers as a `large_list<float64>` in which a null list is empty, and other cells as text."""
    item_type = cells.type.value_type if is_list_type(cells.type) else pa.null()
    if not (pa.types.is_floating(item_type) or pa.types.is_integer(item_type)):
        return convert_to_text(cells)
    offsets = compute_offsets(arrow.to_numpy(pc.list_value_length(cells)))
    return pa.LargeListArray.from_arrays(arrow.from_numpy(offsets), convert_to_float(pc.list_flatten(cells)))


def list_distinct_texts(cells: ArrowArray) -> list[str]:
    """Return the distinct texts of `cells`, in order of appearance."""
    texts: list[str] = pc.unique(convert_to_text(cells)).to_pylist()
    return texts


def list_normalized_labels(cells: ArrowArray) -> list[str]:
    """Return `normalize_label` of each cell of a text array."""
    return [normalize_label(text) for text in cells.to_pylist()]


def normalize_labels(cells: ArrowArray) -> ArrowArray:
    """Return `list_normalized_labels` as an array, without a Python loop for the forms that long id columns have."""
    cells = arrow.trim_text(cells)
    data = arrow.get_buffers(cells)[1]
    # Arrow's NFC kernel is faulty in some supported releases.
    needs_nfc = data.max(initial=0) > 127 and not unicodedata.is_normalized("NFC", str(data.data, "utf-8"))
    if needs_nfc or (arrow.contains_any(cells, "+") and arrow.match_regex(cells, f"^{PRINTF_EXPONENT_PATTERN}$").any()):
        return arrow.from_strings(list_normalized_labels(cells))
    if arrow.contains_any(cells, ".0") and (arrow.ends_with(cells, ".0") | arrow.ends_with(cells, "00")).any():
        return pc.replace_substring_regex(cells, r"^([+-]?[0-9]+)\.0+$", r"\1")
    return cells


class DictionaryColumn(NamedTuple):
    """A text column as `codes` (n,) into `dictionary`, whose entries may repeat until `concatenate` merges them.

    While a file is being read, `dictionary` may be packed.
    """

    codes: IntArray
    dictionary: ArrowArray

    @staticmethod
    def from_cells(cells: ArrowArray) -> "DictionaryColumn":
        """Encode `cells` of any type."""
        cell_type = cells.type
        if pa.types.is_dictionary(cell_type):
            codes = arrow.to_numpy(cells.indices.cast(pa.int32()), null=len(cells.dictionary))
            entries = [convert_to_text(cells.dictionary), arrow.from_strings([""])]
            return DictionaryColumn(codes, arrow.concatenate_arrays(entries))
        if pa.types.is_integer(cell_type) or cell_type in (pa.bool_(), pa.float32(), pa.float64()):
            codes, distinct_cells = arrow.encode_dictionary(cells)
            return DictionaryColumn(codes, convert_to_text(distinct_cells))
        cells = cells if is_packed(cells) else convert_to_text(cells)
        # If nearly all cells differ, hashing them here and again in `concatenate` would gain nothing.
        sample_size = _CARDINALITY_SAMPLE_SIZE
        if len(cells) > sample_size and len(encode_packed_dictionary(cells[:sample_size])[1]) > 0.9 * sample_size:
            return DictionaryColumn(np.arange(len(cells), dtype=np.int32), cells)
        return DictionaryColumn(*encode_packed_dictionary(cells))

    @staticmethod
    def merge_dictionaries(parts: Sequence["DictionaryColumn"]) -> tuple[list[IntArray], ArrowArray]:
        """Return, for each of `parts`, the indices of its entries in the merged dictionary; and that dictionary."""
        dictionaries = [part.dictionary for part in parts]
        if not all(map(is_packed, dictionaries)):
            dictionaries = list(map(unpack_texts, dictionaries))
        indices, dictionary = encode_packed_dictionary(arrow.concatenate_arrays(dictionaries))
        bounds = pairwise([0, *accumulate(len(part.dictionary) for part in parts)])
        return [indices[start:stop] for start, stop in bounds], dictionary

    @staticmethod
    def concatenate(parts: Sequence["DictionaryColumn"]) -> "DictionaryColumn":
        """Return the rows of all `parts`, with a dictionary of distinct entries."""
        if len(parts) == 1:
            return parts[0].replace_dictionary(parts[0].dictionary)
        mappings, dictionary = DictionaryColumn.merge_dictionaries(parts)
        offsets = [0, *accumulate(len(part.codes) for part in parts)]
        codes = np.empty(offsets[-1], np.int32)
        for mapping, part, (start, stop) in zip(mappings, parts, pairwise(offsets), strict=True):
            mapping.take(part.codes, out=codes[start:stop], mode="clip")  # the default mode would buffer `out`
        return DictionaryColumn(codes, dictionary)

    def replace_dictionary(self, entries: ArrowArray) -> "DictionaryColumn":
        """Replace each dictionary entry with that of `entries`, and merge those that become equal."""
        mapping, dictionary = encode_packed_dictionary(entries)
        return DictionaryColumn(self.codes if len(dictionary) == len(entries) else mapping.take(self.codes), dictionary)

    def drop_unused(self) -> "DictionaryColumn":
        """Remove the dictionary entries that no row has."""
        codes, used_codes = renumber_codes(self.codes, len(self.dictionary))
        if len(used_codes) == len(self.dictionary):
            return self
        return DictionaryColumn(codes, arrow.take(self.dictionary, used_codes))

    def to_array(self) -> ArrowArray:
        """Return the text of each row."""
        return arrow.take(self.dictionary, self.codes)

    def find_first_row(self, code: int) -> int:
        """Return the first row that has `code`."""
        return int(np.argmax(self.codes == code))
