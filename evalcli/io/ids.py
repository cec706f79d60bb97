"""Dictionary encoding of id columns.

Most ids are distinct, so one hash table of all ids would not fit the CPU cache. They are partitioned first.
"""

from collections.abc import Sequence

import numpy as np

from evalcli._utils.arrays import IntArray, compute_offsets, split_indices_by_group
from evalcli._utils.parallel import map_in_threads
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.packed_text import compute_keys

_PARTITION_COUNT = 128
_MIN_PARTITIONED_SIZE = 100_000


def encode_ids(
    columns: Sequence[ArrowArray], thread_count: int = 1, min_partitioned_size: int = _MIN_PARTITIONED_SIZE
) -> tuple[IntArray, int]:
    """Return a code for each id of the concatenated `columns`, and the number of distinct ids. No id may be empty."""
    offsets = compute_offsets(np.array([len(ids) for ids in columns]))
    if offsets[-1] < min_partitioned_size:
        codes, distinct_ids = arrow.encode_dictionary(arrow.concatenate_arrays(columns))
        return codes, len(distinct_ids)
    partitions = list(zip(*map_in_threads(_partition_rows, columns, thread_count), strict=True))

    keys = [
        column_keys for column_keys in map_in_threads(compute_keys, columns, thread_count) if column_keys is not None
    ]
    if len(keys) == len(columns):
        columns = list(map(arrow.from_numpy, keys))

    def encode_partition(rows_by_column: Sequence[IntArray]) -> tuple[IntArray, IntArray, int]:
        parts = [arrow.take(ids, rows) for ids, rows in zip(columns, rows_by_column, strict=True)]
        local_codes, distinct_ids = arrow.encode_dictionary(arrow.concatenate_arrays(parts))
        indices = np.concatenate([rows + offset for rows, offset in zip(rows_by_column, offsets[:-1], strict=True)])
        return indices, local_codes, len(distinct_ids)

    codes = np.empty(offsets[-1], dtype=np.int32)
    code_count = 0
    for indices, local_codes, distinct_count in map_in_threads(encode_partition, partitions, thread_count):
        codes[indices] = local_codes + code_count
        code_count += distinct_count
    return codes, code_count


def _partition_rows(ids: ArrowArray) -> list[IntArray]:
    """Return the rows of each partition, by a hash of the last two bytes of the id."""
    offsets, data = arrow.get_buffers(ids)
    hashes = data.take(offsets[1:] - 1) + 11 * data.take(np.maximum(offsets[1:] - 2, offsets[:-1]))
    return split_indices_by_group(hashes & (_PARTITION_COUNT - 1), _PARTITION_COUNT)
