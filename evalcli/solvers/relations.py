"""Strict partial orders as sets of pairs. The pair "a above b" has the code `a × item_count + b`."""

from collections import deque
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from evalcli._utils.arrays import (
    BoolArray,
    IntArray,
    compute_offsets,
    concatenate_ranges,
    mark_run_starts,
    renumber_codes,
    split_indices_by_group,
)
from evalcli._utils.parallel import DEFAULT_THREAD_COUNT, map_in_threads
from evalcli.core.ragged import RaggedArray
from evalcli.solvers.label_totals import split_keys_by_group

_CHUNK_SIZE = 1 << 18


class CycleError(Exception):
    """The pairs of `row` contain `cycle`, a list of items whose last repeats the first."""

    def __init__(self, row: int, cycle: list[int]) -> None:
        super().__init__(row, cycle)
        self.row = row
        self.cycle = cycle


def find_run_ends(is_start: BoolArray) -> IntArray:
    """Return the exclusive end of the run that contains each index, given the run starts `is_start` (n,)."""
    boundaries = np.append(np.flatnonzero(is_start), len(is_start))
    return np.repeat(boundaries[1:], np.diff(boundaries))


def build_pairs(
    rows: RaggedArray, starts: IntArray, stops: IntArray, item_count: int, thread_count: int = DEFAULT_THREAD_COUNT
) -> RaggedArray:
    """Return, per row, the pairs of each item i above the items `rows.codes[starts[i]:stops[i]]`."""
    dtype: type[np.integer[Any]] = np.uint16 if item_count < 256 else np.int32
    items, pair_counts = rows.codes.astype(dtype), stops - starts
    offsets = compute_offsets(pair_counts)
    pairs = np.empty(offsets[-1], dtype=dtype)

    def fill_chunk(chunk: slice) -> None:
        above = np.repeat(items[chunk] * dtype(item_count), pair_counts[chunk])
        below = items.take(concatenate_ranges(starts[chunk], pair_counts[chunk]))
        pairs[offsets[chunk.start] : offsets[chunk.stop]] = above + below

    chunk_starts = np.flatnonzero(mark_run_starts(offsets[:-1] // _CHUNK_SIZE)).tolist()
    chunks = [slice(start, stop) for start, stop in pairwise([*chunk_starts, len(items)])]
    list(map_in_threads(fill_chunk, chunks, thread_count))
    return RaggedArray(offsets[rows.offsets], pairs)


def index_pair_items(pairs: RaggedArray, item_count: int) -> tuple[RaggedArray, IntArray]:
    """Return the items in each row of `pairs`, and the index among them of each pair's ends, shape (2, pair_count)."""
    keys = pairs.get_row_indices() * item_count + np.stack(np.divmod(pairs.codes.astype(np.int64), item_count))
    indices, distinct_keys = renumber_codes(keys.ravel(), len(pairs) * item_count)
    return split_keys_by_group(distinct_keys, len(pairs), item_count), indices.reshape(2, -1)


def compute_transitive_closure(pairs: RaggedArray, item_count: int) -> RaggedArray:
    """Return each row of `pairs` with all pairs that it implies. Raises CycleError if a row is cyclic."""
    items, indices = index_pair_items(pairs, item_count)
    tails, heads = items.get_positions()[indices]
    batches, closures = [], []
    for rows in _iter_equal_size_batches(items.sizes):
        size = items.sizes[rows[0]]
        pair_counts, pair_indices = pairs.locate_rows(rows)
        adjacency = np.zeros((len(rows), size, size), dtype=bool)
        adjacency[np.repeat(np.arange(len(rows)), pair_counts), tails[pair_indices], heads[pair_indices]] = True
        item_codes = items[rows].codes.reshape(len(rows), size).astype(pairs.codes.dtype)
        is_reachable = _compute_reachability(adjacency)
        cyclic_nodes = np.argwhere(is_reachable.diagonal(axis1=1, axis2=2))
        if len(cyclic_nodes):
            row, node = cyclic_nodes[0]
            raise CycleError(int(rows[row]), item_codes[row, _find_shortest_cycle(adjacency[row], int(node))].tolist())
        pair_codes = item_codes[:, :, None] * item_count + item_codes[:, None, :]
        batches.append(rows)
        closures.append(RaggedArray.from_sizes(is_reachable.sum(axis=(1, 2)), pair_codes[is_reachable]))
    return RaggedArray.concatenate(closures)[np.argsort(np.concatenate(batches))]


def decompose_into_chains(pairs: IntArray, item_count: int) -> list[list[list[int]]]:
    """Return chains whose transitive closure is `pairs`, a strict partial order. A chain lists levels of tied items."""
    nodes, items = renumber_codes(np.concatenate(np.divmod(pairs.astype(np.int64), item_count)), item_count)
    adjacency = np.zeros((len(items), len(items)), dtype=bool)
    adjacency[nodes[: len(pairs)], nodes[len(pairs) :]] = True
    depths = adjacency.sum(axis=0)
    if (adjacency == (depths[:, None] < depths)).all():
        return [[items[depths == depth].tolist() for depth in sorted(set(depths.tolist()))]]
    chains: list[list[list[int]]] = []
    reduction = np.argwhere(adjacency & ~_find_two_arc_paths(adjacency))
    for above, below in items[reduction[np.argsort(depths[reduction[:, 0]], kind="stable")]].tolist():
        if chain := next((chain for chain in chains if chain[-1] == [above]), None):
            chain.append([below])
        else:
            chains.append([[above], [below]])
    return chains


def _iter_equal_size_batches(sizes: IntArray) -> Iterator[IntArray]:
    """Yield the indices of rows with equal `sizes`, in batches whose adjacency matrices fit in a chunk."""
    codes, distinct_sizes = renumber_codes(sizes, int(sizes.max()) + 1)
    for size, rows in zip(distinct_sizes, split_indices_by_group(codes, len(distinct_sizes)), strict=True):
        batch_size = _CHUNK_SIZE // (int(size) ** 2 + 1) + 1
        yield from (rows[start : start + batch_size] for start in range(0, len(rows), batch_size))


def _find_two_arc_paths(adjacency: BoolArray) -> BoolArray:
    """Return which nodes are connected by a path of two arcs, for `adjacency` (..., m, m)."""
    matrix = adjacency.astype(np.float32)
    return matrix @ matrix > 0


def _compute_reachability(adjacency: BoolArray) -> BoolArray:
    while (new_arcs := _find_two_arc_paths(adjacency) & ~adjacency).any():
        adjacency = adjacency | new_arcs
    return adjacency


def _find_shortest_cycle(adjacency: BoolArray, start: int) -> list[int]:
    """Return a shortest path from `start` to itself, by breadth-first search."""
    paths, visited = deque([[start]]), {start}
    while not adjacency[paths[0][-1], start]:
        path = paths.popleft()
        successors = [node for node in np.flatnonzero(adjacency[path[-1]]).tolist() if node not in visited]
        visited.update(successors)
        paths.extend([*path, node] for node in successors)
    return [*paths[0], start]
