"""Writing of Arrow columns as CSV in which a spreadsheet finds no formula."""

import io
from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from evalcli._utils.parallel import ParallelOptions, map_in_threads
from evalcli.io import arrow
from evalcli.io.arrow import TEXT_TYPE, ArrowArray

_UNQUOTED = csv.WriteOptions(include_header=False, batch_size=10_000, quoting_style="none")
_NUMBER_PATTERN = r"^[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|inf)$"
_SHORT_ROW_BYTES = 100
_ALLOWED_BYTES = bytes(range(32, 256)) + b"\t\r\n"


def iter_csv_chunks(
    named_columns: Sequence[tuple[str, ArrowArray]], parallel: ParallelOptions | None = None
) -> Iterator[bytes]:
    """Yield the header line, then UTF-8 lines for `parallel.chunk_size` rows at a time, or fewer if they are long."""
    parallel = parallel or ParallelOptions()
    header, columns = zip(*named_columns, strict=True)
    yield _format_lines([arrow.from_strings([name]) for name in header])
    columns = tuple(map(_format_dictionary, columns))
    row_bytes = sum(map(_estimate_field_bytes, columns))
    size = max(parallel.chunk_size * _SHORT_ROW_BYTES // max(row_bytes, _SHORT_ROW_BYTES), 1)
    chunks = ([column.slice(start, size) for column in columns] for start in range(0, len(columns[0]), size))
    yield from map_in_threads(_format_lines, chunks, parallel.thread_count)


def render_rows(header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    """Return a small table of Python values as CSV. None is an empty field."""
    columns = [
        (name, arrow.from_strings("" if row[index] is None else str(row[index]) for row in rows))
        for index, name in enumerate(header)
    ]
    return b"".join(iter_csv_chunks(columns)).decode()


def _format_dictionary(cells: ArrowArray) -> ArrowArray:
    """Convert the entries of a dictionary array to CSV fields, once for all chunks."""
    if not pa.types.is_dictionary(cells.type):
        return cells
    return pa.DictionaryArray.from_arrays(cells.indices, _format_fields(cells.dictionary), safe=False)


def _estimate_field_bytes(cells: ArrowArray) -> int:
    """Return the longest entry of a dictionary array, which every row may repeat, or else the mean size of a cell."""
    if pa.types.is_dictionary(cells.type):
        return int(arrow.get_byte_lengths(cells.dictionary).max(initial=0))
    return int(cells.nbytes) // max(len(cells), 1)


def _format_lines(columns: Sequence[ArrowArray]) -> bytes:
    """Arrow's writer is twice as fast as a join, but quotes all text or none, so it only gets unquoted fields."""
    fields = [_format_fields(column) for column in columns]
    if any(arrow.contains_any(column, '"') for column in fields):
        return arrow.copy_buffers(arrow.append_suffix(arrow.concatenate_texts(*fields, separator=","), "\n"))[1]
    sink = io.BytesIO()
    csv.write_csv(pa.Table.from_arrays(fields, [""] * len(fields)), sink, _UNQUOTED)
    return sink.getvalue()


def _format_fields(cells: ArrowArray) -> ArrowArray:
    """Return `cells` as CSV fields. Text that starts like a formula, and is not a number, gets a leading "'"."""
    if pa.types.is_dictionary(cells.type):
        return pc.take(cells.dictionary, cells.indices)  # see `_format_dictionary`
    if cells.type != TEXT_TYPE:
        return pc.cast(cells, TEXT_TYPE)
    content = arrow.copy_buffers(cells)[1]  # searching it is much faster than matching each cell
    if content.translate(None, _ALLOWED_BYTES):
        cells = pc.replace_substring_regex(cells, r"[\x00-\x08\x0b\x0c\x0e-\x1f]", "\ufffd")
    if any(byte in content for byte in b"=+-@\t\r"):
        is_formula = pc.match_substring_regex(cells, r"^[=+\-@\t\r]")
        if is_formula.true_count:
            is_formula = pc.and_not(is_formula, pc.match_substring_regex(cells, _NUMBER_PATTERN))
            cells = pc.if_else(is_formula, arrow.concatenate_texts("'", cells), cells)
    if any(byte in content for byte in b',"\r\n'):
        quoted_cells = arrow.concatenate_texts('"', pc.replace_substring(cells, '"', '""'), '"')
        cells = pc.if_else(pc.match_substring_regex(cells, r'[,"\r\n]'), quoted_cells, cells)
    return cells
