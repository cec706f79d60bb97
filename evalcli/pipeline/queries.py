"""Long-format files, with one row per query and item, to decoded rows with one set of relevant items per query."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from evalcli._utils.arrays import Array, FloatArray, IntArray, find_first_indices
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.limits import MAX_SET_LABELS
from evalcli.baselines.popularity import SEEN_ITEMS
from evalcli.config.queries import QueryConfig
from evalcli.config.task import TaskConfig
from evalcli.core.dataset import Dataset
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.ragged import RaggedArray
from evalcli.core.target_type import TargetType
from evalcli.io import arrow
from evalcli.io.cells import convert_to_text
from evalcli.io.reading import ReadRequest, TableReader
from evalcli.io.source import ReadHints, Source
from evalcli.io.source_factory import SourceFactory
from evalcli.io.table import Column, Table
from evalcli.pipeline.bins import get_group_column
from evalcli.pipeline.decoded_rows import DecodedRows
from evalcli.pipeline.groups import MISSING_GROUP, encode_label_column
from evalcli.pipeline.loading import LoadedData, check_weights, drop_zero_weights, get_weights
from evalcli.targets.labels import MISSING, DistinctTexts, LabelEncoder
from evalcli.targets.multilabel import MultilabelDecoder

QRELS_COLUMNS = ("query", "iteration", "item", "relevance")


class _Interactions(NamedTuple):
    """The m rows of one long-format table. Queries are numbered alike in all tables."""

    table: Table
    queries: IntArray
    items: IntArray
    grades: FloatArray | None
    dropped_count: int = 0


def load_queries(config: TaskConfig, factory: SourceFactory, keep_rows: bool = False) -> LoadedData:
    """Return a row per query, in order of first occurrence. With `keep_rows`, the tables list each row's items."""
    if not config.data.file_sets:
        raise config.data.make_error("", "there is no data to read", "Name the test file, and train if there is one.")
    decoder = _create_decoder(config, factory)
    item_name, reader = decoder.columns[0].name, TableReader(config.data.csv.decimal, factory.options)
    hints = ReadHints((config.queries.query_column, item_name))
    if config.queries.layout:
        hints = ReadHints(whitespace_columns=QRELS_COLUMNS)
    sources = {key: factory.open(files, hints) for key, files in config.data.file_sets.items()}
    query_columns = [_list_query_columns(config, is_scored=key == list(sources)[-1]) for key in sources]
    tables = reader.read(_build_requests(config.queries, item_name, list(sources.values()), query_columns))
    diagnostics: list[Diagnostic] = []
    weight = config.rows.weight
    tables = [drop_zero_weights(weight, key, table, diagnostics) for key, table in zip(sources, tables, strict=True)]
    parts, query_count = _decode_interactions(config, decoder, tables)
    seen_items = _find_seen_items(config.queries, parts, query_count, diagnostics)
    rows = {}
    for key, part, columns in zip(sources, parts, query_columns, strict=True):
        first_rows = find_first_indices(part.queries, query_count)
        _check_constant_columns(config, part, columns, first_rows)
        query_rows = np.sort(first_rows[first_rows < len(part.queries)])
        queries, table = part.queries[query_rows], part.table.take(query_rows)
        y_true = _collect_relevant_items(config.queries, part, query_count)[queries]
        row_arrays = {SEEN_ITEMS: seen_items[queries]} if seen_items is not None and key == "test" else {}
        dataset = Dataset(y_true, get_weights(weight, table), row_arrays=row_arrays, parallel=factory.options.parallel)
        rows[key] = DecodedRows(
            dataset, _add_item_lists(decoder, table, y_true) if keep_rows else table, part.dropped_count
        )
        check_weights(weight, rows[key])
    return LoadedData(decoder, rows, sources, reader, diagnostics)


def encode_queries(name: str, tables: Sequence[Table], ignore_case: bool | None) -> tuple[list[IntArray], int]:
    """Return the query code of each row of each of `tables`, and the number of codes."""
    codes, dictionary = encode_label_column(name, tables, bool(ignore_case))  # ids are case-sensitive by default
    parts = np.split(codes, np.cumsum([table.row_count for table in tables[:-1]], dtype=np.int64))
    for missing_code in np.flatnonzero(arrow.is_in(dictionary, [MISSING_GROUP])):
        table, part = next((table, part) for table, part in zip(tables, parts, strict=True) if missing_code in part)
        message = f"column {quote_value(name)} is empty"
        raise table.make_error(table.find_first_row(part == missing_code), message, "Every row needs its query.")
    return parts, len(dictionary)


def _create_decoder(config: TaskConfig, factory: SourceFactory) -> MultilabelDecoder:
    target = config.target
    if len(target.target) > 1:
        raise target.make_error("target", "with query, target is the one item column", "Name only that column.")
    if target.target_space not in (None, TargetType.SET):
        hint = "Remove target_space: each query has a set of relevant items."
        raise target.make_error("target_space", f"queries cannot have a {target.target_space} target", hint)
    target = replace(target, ignore_case=bool(target.ignore_case))  # items are ids
    return MultilabelDecoder(target, TargetType.SET, target.target or ["item"], factory.options.parallel)


def _list_query_columns(config: TaskConfig, is_scored: bool) -> dict[Column, str]:
    """Return the columns that must have one value per query, each with the spec key that names it."""
    columns = {get_group_column(config.groups, name): "by" for name in config.groups.by}
    if config.rows.weight:
        columns[Column(config.rows.weight, "weight")] = "weight"
    if is_scored:
        columns |= {get_group_column(config.groups, name): "slices" for name in config.slice_columns}
        names_by_key = {"cluster": config.rows.cluster, "folds": config.split.folds}
        columns |= {Column(name, "label"): key for key, name in names_by_key.items() if isinstance(name, str)}
    return columns


def _build_requests(
    config: QueryConfig, item_name: str, sources: Sequence[list[Source]], query_columns: Sequence[dict[Column, str]]
) -> list[ReadRequest]:
    columns = [Column(config.query_column, "label"), Column(item_name, "label")]
    if config.relevance_column:
        columns.append(Column(config.relevance_column, "number"))
    return [ReadRequest(part, [*columns, *others]) for part, others in zip(sources, query_columns, strict=True)]


def _decode_interactions(
    config: TaskConfig, decoder: MultilabelDecoder, tables: Sequence[Table]
) -> tuple[list[_Interactions], int]:
    """Set the labels of `decoder`. Return the rows of `tables` that have an item and a grade, and the query count."""
    columns = [table.get_labels(Column(decoder.columns[0].name, "label")).drop_unused() for table in tables]
    if max(len(column.dictionary) for column in columns) > MAX_SET_LABELS:
        raise InputError(
            tables[0].name, f"there are more than {MAX_SET_LABELS:,} items", "Evaluate a sample of queries."
        )
    texts = [DistinctTexts.from_column(column, table.locate_row) for column, table in zip(columns, tables, strict=True)]
    decoder.label_encoder = LabelEncoder(decoder.config, texts)
    decoder.space = decoder.space._replace(labels=decoder.label_encoder.labels)
    queries, query_count = encode_queries(config.queries.query_column, tables, config.target.ignore_case)
    relevance, parts = config.queries.relevance_column, []
    for index, table in enumerate(tables):
        items = decoder.label_encoder.encode_labels(texts[index].texts).take(columns[index].codes)
        grades = table.get_numbers(Column(relevance, "number")) if relevance else None
        parts.append(_drop_incomplete_rows(config.rows.missing, _Interactions(table, queries[index], items, grades)))
    return parts, query_count


def _drop_incomplete_rows(missing: str, part: _Interactions) -> _Interactions:
    table, queries, items, grades, _ = part
    is_missing = items == MISSING if grades is None else (items == MISSING) | np.isnan(grades)
    if not is_missing.any():
        return part
    if missing == "error" or is_missing.all():
        row = table.find_first_row(is_missing)
        hint = "No row is complete." if is_missing.all() else "Fill it in, or set missing: drop."
        raise table.make_error(row, f"the {'item' if items[row] == MISSING else 'relevance'} is missing", hint)
    rows = np.flatnonzero(~is_missing)
    grades = None if grades is None else grades[rows]
    return _Interactions(table.take(rows), queries[rows], items[rows], grades, table.count_rows(is_missing))


def _check_constant_columns(
    config: TaskConfig, part: _Interactions, columns: dict[Column, str], first_rows: IntArray
) -> None:
    """Raise InputError if one of `columns` differs between a row and the first row of its query."""
    for column, key in columns.items():
        values: Array
        if column.kind != "label":
            values = np.nan_to_num(part.table.get_numbers(column), nan=np.inf)
        else:
            values = encode_label_column(column.name, [part.table], bool(config.target.ignore_case)).codes
        differs = values != values[first_rows[part.queries]]
        if differs.any():
            row = part.table.find_first_row(differs)
            first_location = part.table.locate_row(int(first_rows[part.queries[row]]))
            message = f"column {quote_value(column.name)} differs from that of the same query in {first_location}"
            raise part.table.make_error(row, message, f"{key} needs one value per query.")


def _collect_relevant_items(config: QueryConfig, part: _Interactions, query_count: int) -> RaggedArray:
    """Return each query's relevant items by descending grade. A repeated item has its greatest grade."""
    rows = RaggedArray.from_row_indices(part.queries, query_count, part.items, part.grades)
    if part.grades is None:
        return rows.deduplicate_rows()
    is_relevant = rows.values > 0 if config.min_relevance is None else rows.values >= config.min_relevance
    return rows.filter_items(is_relevant).sort_rows().drop_repeated_items()


def _find_seen_items(
    config: QueryConfig, parts: Sequence[_Interactions], query_count: int, diagnostics: list[Diagnostic]
) -> RaggedArray | None:
    """Return each query's train items of any grade, or None if the popularity baseline must not skip them."""
    if len(parts) < 2 or config.exclude_seen is False:
        return None
    train, test = (
        RaggedArray.from_row_indices(part.queries, query_count, part.items).deduplicate_rows() for part in parts
    )
    if not train.sizes[test.sizes > 0].any():
        if config.exclude_seen:
            diagnostics.append(Diagnostic("no_seen_items"))
        return None
    is_seen = train.look_up_values(np.ones(train.item_count, dtype=bool), False, test.get_row_indices(), test.codes)
    pair_count = int(np.count_nonzero(is_seen))
    if pair_count and not config.exclude_seen:
        diagnostics.append(Diagnostic("seen_items_kept", pair_count=pair_count))
        return None
    diagnostics.append(Diagnostic("seen_items_excluded", pair_count=pair_count))
    return train


def _add_item_lists(decoder: MultilabelDecoder, table: Table, y_true: RaggedArray) -> Table:
    """Return `table` with each query's relevant items as the target column."""
    items = arrow.take(arrow.from_strings(decoder.space.labels), y_true.codes)
    cells = convert_to_text(pa.LargeListArray.from_arrays(arrow.from_numpy(y_true.offsets), items))
    return table._replace(columns=table.columns | {decoder.columns[0]: cells})
