"""Reading of many numeric columns of a text file at once, such as the class probabilities of a model.

Parsing column by column has a fixed cost per column and block, and a cache miss per cell. Here all cells of a block
are parsed in file order, in one call.
"""

from collections.abc import Callable, Sequence

import numpy as np

from evalcli._utils.arrays import FloatArray
from evalcli._utils.parallel import map_in_threads
from evalcli.io.arrow import ArrowArray
from evalcli.io.csv.source import CsvSource
from evalcli.io.numbers import cast_to_float
from evalcli.io.source import Source
from evalcli.io.table import Column

_MIN_COLUMN_COUNT = 32


def read_number_matrix(source: Source, columns: Sequence[Column]) -> dict[Column, FloatArray]:
    """Return the values of those `columns` that are plain numbers, or nothing if the general parser is needed."""
    plain_columns = [column for column in columns if column == Column(column.name, "number")]
    if len(plain_columns) < _MIN_COLUMN_COUNT or not isinstance(source, CsvSource) or source.dialect.decimal == ",":
        return {}
    indices, positions = np.unique([source.find_column(column.name) for column in plain_columns], return_inverse=True)

    def parse_block(block: Callable[[], ArrowArray]) -> FloatArray | None:
        values = cast_to_float(block())
        return None if values is None or np.isinf(values).any() else values.reshape(-1, len(indices)).T

    parts = [np.empty((len(indices), 0))]
    for part in map_in_threads(parse_block, source.iter_cell_blocks(indices), source.options.parallel.thread_count):
        if part is None:
            return {}
        parts.append(part)
    # Outside a comma-separated file, 1.234 could have a thousands separator, but 0.234 cannot.
    if source.delimiter != "," and not any(((part > 0) & (part < 1)).any() for part in parts):
        return {}
    matrix = np.concatenate(parts, axis=1, out=np.empty((len(indices), sum(part.shape[1] for part in parts))))
    return {column: matrix[position] for column, position in zip(plain_columns, positions, strict=True)}
