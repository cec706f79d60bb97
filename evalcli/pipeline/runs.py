"""The models of a task with queries to a ranked list for each scored query."""

import numpy as np
import pyarrow.compute as pc

from evalcli._utils.arrays import IntArray, argsort_codes, find_first_indices
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli.config.models import RUN_KIND, ModelConfig
from evalcli.config.task import TaskConfig
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.predictions import Prediction
from evalcli.core.ragged import RaggedArray
from evalcli.core.ranked_lists import RankedListPrediction
from evalcli.io import arrow
from evalcli.io.reading import ReadRequest
from evalcli.io.source import ReadHints
from evalcli.io.source_factory import SourceFactory
from evalcli.io.table import Column, Table
from evalcli.pipeline.loading import LoadedData
from evalcli.pipeline.models import decode_model
from evalcli.pipeline.queries import encode_queries
from evalcli.targets.decoder import TargetDecoder, make_missing_prediction_error
from evalcli.targets.items import encode_predicted_items
from evalcli.targets.labels import MISSING, DistinctTexts

TREC_RUN_COLUMNS = ("query", "iteration", "item", "rank", "score", "tag")
_RUN_HINT = "Write a run as {file: run.csv, item: COLUMN, rank: COLUMN}, or with score in place of rank."


def read_runs(config: TaskConfig, data: LoadedData, test: Table, factory: SourceFactory) -> dict[str, Prediction]:
    """Return each model's prediction for the queries of `test`. A query without predictions gets an empty list."""
    for model in config.models:
        _check_model(config, model)
    return {
        model.name: decode_model(data.decoder, model, test)
        if model.constant
        else _read_run(config, model, data, test, factory)
        for model in config.models
    }


def _check_model(config: TaskConfig, model: ModelConfig) -> None:
    if model.constant:
        return
    if model.kind not in (RUN_KIND, "ranked"):
        raise model.make_error(f"has {model.kind}, which does not apply to queries", _RUN_HINT)
    if not model.file:
        raise model.make_error("needs a file, with one row per query", _RUN_HINT)
    if not model.columns and not config.queries.layout:
        raise model.make_error("names no columns of its file", _RUN_HINT)
    if model.align or model.clip or model.threshold is not None or model.tunes_threshold:
        raise model.make_error("is a run, so align, clip and threshold do not apply", "Remove them.")
    if not (config.data.test or config.split.folds):
        raise model.make_error("needs test rows", "Name the held-out rows as test.")


def _read_run(
    config: TaskConfig, model: ModelConfig, data: LoadedData, test: Table, factory: SourceFactory
) -> RankedListPrediction:
    assert model.file is not None
    query_name, names = config.queries.query_column, model.columns or ("item", "score")
    columns = (
        [Column(names[0], "label"), Column(names[1], "number")]
        if model.kind == RUN_KIND
        else [Column(names[0], "text")]
    )
    hints = ReadHints((query_name, *names)) if model.columns else ReadHints(whitespace_columns=TREC_RUN_COLUMNS)
    sources = factory.open(model.file, hints, model.derive_dialect(factory.dialect, hints.column_names))
    [table] = data.reader.read([ReadRequest(sources, [Column(query_name, "label"), *columns])])
    # With the run first, its codes usually ascend, which saves a sort.
    (queries, test_queries), query_count = encode_queries(query_name, [table, test], config.target.ignore_case)
    is_in_run = np.bincount(queries, minlength=query_count) > 0
    match_count = int(np.count_nonzero(is_in_run[test_queries]))
    if not match_count:
        raise _make_unmatched_error(query_name, table, test)
    if match_count < test.row_count:
        data.diagnostics.append(
            Diagnostic("queries_without_predictions", model=model.name, count=test.row_count - match_count)
        )
    if unused_count := int(np.count_nonzero(is_in_run)) - match_count:
        data.diagnostics.append(Diagnostic("unused_queries", file=table.name, count=unused_count))
    if model.kind == RUN_KIND:
        lists = _decode_long_run(model, data.decoder, table, columns, queries, query_count)
    else:
        lists = _decode_list_run(model, data.decoder, table, queries, query_count)
    return RankedListPrediction(lists[test_queries])


def _decode_long_run(
    model: ModelConfig, decoder: TargetDecoder, table: Table, columns: list[Column], queries: IntArray, query_count: int
) -> RaggedArray:
    """Return each query's items, best first. A repeated item keeps its best position."""
    item_column, order_column = columns
    column = table.get_labels(item_column).drop_unused()
    codes = encode_predicted_items(DistinctTexts.from_column(column, table.locate_row), decoder.label_encoder)
    items, values = codes.take(column.codes), table.get_numbers(order_column)
    for checked_column, is_missing in (item_column, items == MISSING), (order_column, np.isnan(values)):
        if is_missing.any():
            raise make_missing_prediction_error(model, table, checked_column, is_missing)
    if codes.min() >= len(decoder.space.labels):
        decoder.diagnostics.append(
            Diagnostic("no_known_label_predicted", model=model.name, labels=decoder.space.labels)
        )
    scores = -values if model.is_ordered_by_rank else values
    lists = RaggedArray.from_row_indices(queries, query_count, items, scores).sort_rows().drop_repeated_items()
    if not lists.has_ties():
        return lists.drop_values()
    if model.columns:
        return lists
    # trec_eval breaks ties in a TREC run by descending document id.
    id_ranks = np.argsort(arrow.to_numpy(pc.array_sort_indices(column.dictionary, order="descending")))
    order = argsort_codes(id_ranks.take(column.codes))
    lists = RaggedArray.from_row_indices(queries[order], query_count, items[order], scores[order])
    return lists.sort_rows().drop_repeated_items().drop_values()


def _decode_list_run(
    model: ModelConfig, decoder: TargetDecoder, table: Table, queries: IntArray, query_count: int
) -> RaggedArray:
    """Return each query's items, from a table with one list cell per query."""
    first_rows = find_first_indices(queries, query_count)
    is_repeated = first_rows[queries] != np.arange(table.row_count)
    if is_repeated.any():
        message = "this query already has a row, but ranked takes one list per query"
        raise table.make_error(table.find_first_row(is_repeated), message, _RUN_HINT)
    lists = decode_model(decoder, model, table).entries
    assert isinstance(lists, RaggedArray)
    return RaggedArray.concatenate([lists, RaggedArray.from_rows([[]])])[first_rows]


def _make_unmatched_error(query_name: str, run: Table, test: Table) -> InputError:
    if not run.row_count:
        return InputError(run.name, "there are no rows below the header")
    columns = (table.get_labels(Column(query_name, "label")) for table in (run, test))
    run_example, test_example = (quote_value(column.dictionary[column.codes[0]].as_py()) for column in columns)
    hint = f"Its first query is {run_example}, and that of {test.name} is {test_example}. Write the ids alike."
    return InputError(run.name, "none of its queries is a test query", hint)
