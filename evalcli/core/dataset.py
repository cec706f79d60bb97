"""The true values of a set of rows, with everything else that is known per row."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Generic, TypeVar, cast

import numpy as np

from evalcli._utils.arrays import (
    Array,
    BoolArray,
    FloatArray,
    IntArray,
    RowSelector,
    sum_by_group,
)
from evalcli._utils.parallel import ParallelOptions, map_in_threads
from evalcli.core.partitioned_array import PartitionedArray, get_partitioning
from evalcli.core.ragged import RaggedArray
from evalcli.core.segments import Segments
from evalcli.core.sorted_groups import SortedGroups

TargetArray = TypeVar("TargetArray", bound=Array | RaggedArray, covariant=True)
Result = TypeVar("Result")

_MIN_THREADED_CHUNKS = 4


@dataclass(frozen=True, eq=False)
class Dataset(Generic[TargetArray]):
    """n rows to fit or to score. Every array has n rows.

    Attributes
    ----------
    y_true
        Floats, label codes, or ragged rows with the labels of a set or the pairs of a ranking.
    sample_weight
        Positive weights. None means 1.
    group_indices, group_count
        The groups that each get a constant of their own. A metric's `fit_constant` requires that none is empty.
    fold_indices, fold_count
        The cross-validation fold in which each row is scored. Non-decomposable metrics are averaged over folds.
    cluster_indices
        Sampling clusters: rows that are not independent of each other.
    segment_offsets
        Where each of several slices starts, and the last ends. They are scored separately, and have no folds.
    multiplicities
        The number of identical input rows that each row represents. `sample_weight` already includes it.
    row_arrays
        Other per-row data by name, which metrics and baselines request.
    """

    y_true: TargetArray
    sample_weight: FloatArray | None = None
    group_indices: IntArray | None = None
    group_count: int = 1
    _: KW_ONLY
    fold_indices: IntArray | None = None
    fold_count: int = 1
    cluster_indices: IntArray | None = None
    segment_offsets: IntArray | None = None
    multiplicities: IntArray | None = None
    row_arrays: Mapping[str, Array | RaggedArray] = field(default_factory=dict)
    parallel: ParallelOptions = field(default_factory=ParallelOptions)
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        """Omit the cached statistics, which are those of all rows even if a worker receives only its partition."""
        return {item.name: getattr(self, item.name) for item in fields(self)} | {"_cache": {}}

    def __len__(self) -> int:
        return len(self.y_true)

    def __getitem__(self, rows: RowSelector) -> "Dataset[Any]":
        """Return a subset of the rows, as one segment. Group, fold and cluster indices keep their numbering."""

        def select_rows(array: Any) -> Any:
            return None if array is None else array[rows]

        return Dataset(
            self.y_true[rows],
            select_rows(self.sample_weight),
            select_rows(self.group_indices),
            self.group_count,
            fold_indices=select_rows(self.fold_indices),
            fold_count=self.fold_count,
            cluster_indices=select_rows(self.cluster_indices),
            multiplicities=select_rows(self.multiplicities),
            row_arrays={name: array[rows] for name, array in self.row_arrays.items()},
            parallel=self.parallel,
        )

    def with_target(self, y_true: Any, sample_weight: FloatArray | None) -> "Dataset[Any]":
        """Return the same rows with a transformed target and weights."""
        return replace(self, y_true=y_true, sample_weight=sample_weight)

    def with_groups(self, group_indices: IntArray | None, group_count: int) -> "Dataset[TargetArray]":
        """Return the same rows in other groups."""
        return replace(self, group_indices=group_indices, group_count=group_count)

    @property
    def ungrouped(self) -> "Dataset[TargetArray]":
        """The same rows as one group. Always the same object, so that fits share its cached statistics."""
        if self.group_indices is None:
            return self
        return self.get_cached("ungrouped", lambda: self.with_groups(None, 1))

    @cached_property
    def segments(self) -> Segments:
        """The segments of `segment_offsets`, or else one of all rows."""
        return Segments.from_row_count(len(self)) if self.segment_offsets is None else Segments(self.segment_offsets)

    def select_segment(self, segment: int) -> "Dataset[Any]":
        """Return the rows of one segment. Always the same object."""
        if self.segment_offsets is None:
            return self
        return self.get_cached(("segment", segment), lambda: self[self.segments.get_rows(segment)])

    def count_labels(self: "Dataset[IntArray]", label_count: int) -> FloatArray:
        """Return the number of rows with each label in each segment, shape (G, label_count). The result is cached."""
        key = "label_counts", label_count
        return self.get_cached(key, lambda: self.segments.sum_by_code(self.y_true, None, label_count))

    def compute_segment_means(self, values: FloatArray) -> FloatArray:
        """Return the weighted mean of `values` (n,) in each segment, shape (G,)."""
        if self.sample_weight is None:
            return self.segments.mean(values)
        return self.segments.sum_products(values, self.sample_weight) / self.segments.sum(self.sample_weight)

    def get_cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """Return `compute()`, evaluated once per `key` during the lifetime of this dataset."""
        if key not in self._cache:
            self._cache[key] = compute()
        result: Result = self._cache[key]
        return result

    def count_rows(self, mask: BoolArray | None = None) -> int:
        """Return the number of input rows, with multiplicities, where `mask` (n,) is true; by default all."""
        if self.multiplicities is None:
            return len(self) if mask is None else int(np.count_nonzero(mask))
        return int((self.multiplicities if mask is None else self.multiplicities[mask]).sum())

    def get_row_weights(self) -> FloatArray:
        """Return `sample_weight`, or ones; shape (n,)."""
        return self.repeat_value(1.0) if self.sample_weight is None else self.sample_weight

    def repeat_value(self, value: float | np.generic) -> Array:
        """Return `value` for each row, shape (n,)."""
        if partitioning := get_partitioning(self.y_true):
            return cast(Array, PartitionedArray(partitioning, partial(self.repeat_value, value)))
        return np.full(len(self), value) if value else np.zeros(len(self), type(value))  # zeros are allocated lazily

    def get_group_indices(self) -> IntArray:
        """Return `group_indices`, or zeros; shape (n,)."""
        return self.repeat_value(np.int32(0)) if self.group_indices is None else self.group_indices

    def map_chunks(self, function: Callable[[slice], Result], min_chunk_size: int = 0) -> Iterator[Result]:
        """Apply `function` to consecutive row slices of about `parallel.chunk_size` values, in threads.

        If the rows are partitioned, `function` runs on the workers, and the slices are relative to each partition.
        """
        if partitioning := get_partitioning(self.y_true):
            return chain.from_iterable(partitioning.map(lambda: list(self.map_chunks(function, min_chunk_size))))
        chunk_size = max(self.parallel.chunk_size, min_chunk_size)
        if isinstance(self.y_true, RaggedArray):
            chunk_size = 1 + 2 * chunk_size * len(self) // (1 + len(self) + self.y_true.item_count)
        chunks = [slice(start, start + chunk_size) for start in range(0, len(self) or 1, chunk_size)]
        thread_count = self.parallel.thread_count if len(chunks) >= _MIN_THREADED_CHUNKS else 1
        return map_in_threads(function, chunks, thread_count)

    @cached_property
    def group_weights(self) -> FloatArray:
        """The total weight of each group, shape (group_count,)."""
        if self.group_indices is not None:
            return sum_by_group(self.group_indices, self.sample_weight, self.group_count)
        return np.array([len(self) if self.sample_weight is None else self.sample_weight.sum()], dtype=np.float64)

    def compute_group_means(
        self: "Dataset[FloatArray]", transform: Callable[[FloatArray], FloatArray], centers: FloatArray | None = None
    ) -> FloatArray:
        """Return each group's weighted mean of `transform(y_true − centers[group])`, shape (group_count,)."""

        def sum_chunk(rows: slice) -> FloatArray:
            groups = None if self.group_indices is None else self.group_indices[rows].astype(np.intp)
            terms = self.y_true[rows]
            if centers is not None:
                terms = terms - (centers if groups is None else centers.take(groups))
            terms = transform(terms)
            if self.sample_weight is not None:
                terms = terms * self.sample_weight[rows]
            return terms.sum(keepdims=True) if groups is None else sum_by_group(groups, terms, self.group_count)

        return np.divide(sum(self.map_chunks(sum_chunk, 4 * self.group_count)), self.group_weights)

    @cached_property
    def group_means(self: "Dataset[FloatArray]") -> FloatArray:
        """Each group's weighted mean. A second pass corrects the rounding, so a constant target is exact."""
        estimates = self.compute_group_means(np.asarray)
        return estimates + self.compute_group_means(np.asarray, estimates)

    @cached_property
    def sorted_groups(self: "Dataset[FloatArray]") -> SortedGroups:
        """The target, sorted within each group."""
        return SortedGroups(self.y_true, self.sample_weight, self.group_indices, self.group_count, self.parallel)
