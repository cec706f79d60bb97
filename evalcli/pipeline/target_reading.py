"""Opening the data files, inferring the target type, and reading the tables with the matching decoder."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list, quote_value
from evalcli.config.data import DataConfig
from evalcli.config.metrics import MetricConfig
from evalcli.config.target import TargetConfig
from evalcli.core.target_type import TargetType
from evalcli.io.cells import list_normalized_labels
from evalcli.io.reading import ReadRequest, TableReader
from evalcli.io.scanning import TooManyLabelsError
from evalcli.io.source import ReadHints, Source
from evalcli.io.source_factory import SourceFactory
from evalcli.io.table import Table
from evalcli.targets.classification import ClassificationDecoder
from evalcli.targets.decoder import TargetDecoder
from evalcli.targets.inference import (
    InferredType,
    PendingType,
    TypeInference,
    apply_category_order,
    normalize_sample,
    sample_target_values,
)
from evalcli.targets.multilabel import MultilabelDecoder
from evalcli.targets.ranking import RankingDecoder
from evalcli.targets.regression import RegressionDecoder

SourcesByKey = dict[str, list[Source]]  # by the spec key that names the files: train, test or data
RequestBuilder = Callable[[TargetDecoder, SourcesByKey], list[ReadRequest]]


class TargetTables(NamedTuple):
    """`tables` has one table per key of `sources`, with the target columns as `decoder` requires them."""

    decoder: TargetDecoder
    sources: SourcesByKey
    tables: list[Table]


def read_target_tables(
    data: DataConfig,
    target: TargetConfig,
    metrics: MetricConfig,
    factory: SourceFactory,
    reader: TableReader,
    build_requests: RequestBuilder,
) -> TargetTables:
    """Read the columns that `build_requests` lists.

    The target type is inferred from the first rows. The files are read again if the whole column contradicts it.
    """

    def open_sources(are_sets: bool) -> SourcesByKey:
        hints = ReadHints(target.target, target.labels, are_sets)
        return {key: factory.open(files, hints) for key, files in data.file_sets.items()}

    inference = TypeInference(target, metrics)
    candidates = inference.candidates
    initial_sources = open_sources(are_sets=candidates == {TargetType.SET})
    all_sources = [source for sources in initial_sources.values() for source in sources]
    names = _resolve_target_columns(target.target, all_sources[0])
    if len(names) == 1 and (categories := all_sources[0].get_ordered_categories(names[0])):
        target = apply_category_order(target, metrics, categories)
        inference = TypeInference(target, metrics)
        candidates = inference.candidates

    def read_tables(target_type: InferredType) -> TargetTables:
        is_inferred_set = target_type == TargetType.SET and len(candidates) > 1
        sources = open_sources(are_sets=True) if is_inferred_set else initial_sources
        decoder = _create_decoder(target, target_type, names, factory)
        return TargetTables(decoder, sources, reader.read(build_requests(decoder, sources)))

    target_type: InferredType
    if len(candidates) == 1:
        [target_type] = candidates
    else:
        target_type = inference.infer_type(sample_target_values(all_sources, names), is_whole_column=False)
    try:
        result = read_tables(target_type)
    except TooManyLabelsError as error:  # a sorted file may start with only zeros, or only sets of one label
        target_type = inference.infer_type(normalize_sample(error.examples), is_whole_column=False)
        if isinstance(target_type, PendingType) or target_type.is_classification:
            raise
        result = read_tables(target_type)
    if not isinstance(target_type, PendingType):
        return result
    label_columns = (table.get_labels(result.decoder.columns[0]).drop_unused() for table in result.tables)
    texts = [text for column in label_columns for text in list_normalized_labels(column.dictionary)]
    target_type = inference.infer_type(texts, is_whole_column=True)
    return result if isinstance(target_type, PendingType) else read_tables(target_type)


def _resolve_target_columns(names: Sequence[str], source: Source) -> list[str]:
    if names:
        return [source.get_column_name(name) for name in names]
    columns = list(source.named_columns)
    if len(columns) != 1:
        hint = f"Name one with target (--target). The columns are: {format_list(columns)}."
        raise InputError(source.name, "there are several columns, and no target is named", hint)
    if columns[0].replace(".", "").lstrip("-").isdecimal() and source.has_header:
        hint = "If the file has no header, set csv.header: false. If that is the column's name, give it as target."
        raise InputError(source.locate_row(-1), f"the header {quote_value(columns[0])} looks like a value", hint)
    return columns


def _create_decoder(
    config: TargetConfig, target_type: InferredType, names: Sequence[str], factory: SourceFactory
) -> TargetDecoder:
    if target_type == TargetType.SET:
        return MultilabelDecoder(config, TargetType.SET, names, factory.options.parallel)
    if target_type == TargetType.RANKING:
        return RankingDecoder(config, TargetType.RANKING, names, factory.options.parallel)
    if len(names) > 1:
        message = "only a set or ranking target has several columns"
        raise config.make_error("target", message, "Name one, or set target_space.")
    if target_type == TargetType.CONTINUOUS:
        return RegressionDecoder(config, TargetType.CONTINUOUS, names, factory.options.parallel)
    return ClassificationDecoder(config, target_type, names, factory)
