"""Inference of the target type when the spec has no `target_space`: first from its other keys, then from the data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from enum import Enum, auto
from typing import TypeAlias

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list
from evalcli._utils.missing_values import EMPTY_MARKERS, POSSIBLY_MISSING_TEXTS
from evalcli._utils.text import normalize_label
from evalcli.config.metrics import MetricConfig, MetricName
from evalcli.config.target import TargetConfig
from evalcli.core.target_type import CLASSIFICATION_TYPES, TargetType
from evalcli.io.cells import ITEM_TERMINATOR, SPREADSHEET_ERRORS, list_distinct_texts
from evalcli.io.numbers import filter_numeric_texts
from evalcli.io.source import CellParseError, Source
from evalcli.metrics.registry import get_candidate_definitions
from evalcli.targets.chains import PAIR_SET_PATTERN
from evalcli.targets.labels import find_known_pair, map_decimal_comma_integers
from evalcli.targets.literals import LITERAL_PATTERN

_MAX_INTEGER_CLASSES = 20
_SAMPLE_ROW_COUNT = 2000
_NUMBER_WITH_UNIT = re.compile(r"(?:[A-Z]{3} )?(-?\d+[.,][\d.,]+)(?:\s[^\d\s]{1,5})?")
_RANKING_STEP = re.compile(r"[^\s<>=-]\s*>\s*[^\s<>=]")
_LIST_TYPES = frozenset({TargetType.SET, TargetType.RANKING})


class PendingType(Enum):
    """A target type that is determined once all labels are known."""

    BINARY_OR_NOMINAL = auto()


InferredType: TypeAlias = TargetType | PendingType


class AmbiguousTargetTypeError(InputError):
    """The target has a few distinct integers, which could be classes or quantities."""


class TypeInference:
    """Chooses among `candidates`, the target types that are consistent with the keys of the spec."""

    def __init__(self, config: TargetConfig, metrics: MetricConfig) -> None:
        self._config = config
        self._metrics = metrics
        self.candidates = _find_candidate_types(config, metrics)
        self._class_types = self.candidates.intersection(CLASSIFICATION_TYPES)

    def infer_type(self, texts: Sequence[str], is_whole_column: bool) -> InferredType:
        """Return the type of a target with the distinct cells `texts`.

        A `PendingType` for part of the column must be confirmed with the whole column.
        """
        texts = self._clean_texts(texts)
        if len(self._config.target) > 1:
            is_set = find_known_pair(texts) or TargetType.RANKING not in self.candidates
            return TargetType.SET if TargetType.SET in self.candidates and is_set else TargetType.RANKING
        numbers = _find_quantities(texts) if TargetType.CONTINUOUS in self.candidates else []
        target_type = (
            self._infer_numeric_type(texts, numbers, is_whole_column) if numbers else self._infer_list_type(texts)
        )
        if target_type:
            return target_type
        may_be_set = self._class_types == {TargetType.BINARY} and TargetType.SET in self.candidates
        if len(self._class_types) > 1 or may_be_set:
            return PendingType.BINARY_OR_NOMINAL
        return min(self._class_types or self.candidates, key=list(TargetType).index)

    def _clean_texts(self, texts: Sequence[str]) -> list[str]:
        """Apply `relabel`, and remove duplicates and missing values."""
        relabel = map_decimal_comma_integers(texts) | dict(self._config.relabel)
        missing = {*POSSIBLY_MISSING_TEXTS, *SPREADSHEET_ERRORS, *(self._config.na_values or ())}
        return [text for text in dict.fromkeys(relabel.get(text, text) for text in texts) if text not in missing]

    def _infer_list_type(self, texts: Sequence[str]) -> TargetType | None:
        allows_ranking = TargetType.RANKING in self.candidates
        if allows_ranking and (_has_ranking_syntax(texts) or len(self.candidates) == 1):
            return TargetType.RANKING
        if TargetType.SET in self.candidates and (
            _has_set_syntax(texts, self._config) or self.candidates <= _LIST_TYPES
        ):
            return TargetType.SET
        return TargetType.RANKING if allows_ranking and ITEM_TERMINATOR in texts else None

    def _infer_numeric_type(
        self, texts: Sequence[str], numbers: Sequence[str], is_whole_column: bool
    ) -> InferredType | None:
        """Return None if `numbers`, the numeric ones of `texts`, are class labels."""
        are_integers = all(re.fullmatch(r"[+-]?\d+", number) for number in numbers)
        if not self._class_types or not are_integers or len(numbers) > _MAX_INTEGER_CLASSES:
            return TargetType.CONTINUOUS
        if is_whole_column and len(texts) == 1 and not find_known_pair(texts):
            return TargetType.CONTINUOUS
        if is_whole_column and len(numbers) == len(texts) > 2:
            return self._infer_type_from_metrics(numbers)
        return None

    def _infer_type_from_metrics(self, numbers: Sequence[str]) -> InferredType:
        target_types = _find_common_metric_types(self._metrics, self._metrics.metrics) - {
            TargetType.ORDINAL,
            *_LIST_TYPES,
        }
        if target_types == {TargetType.CONTINUOUS}:
            return TargetType.CONTINUOUS
        if target_types and TargetType.CONTINUOUS not in target_types:
            return PendingType.BINARY_OR_NOMINAL
        message = f"the target's values ({format_list(sorted(numbers, key=int), 6)}) could be classes or quantities"
        hint = "Set target_space (--target-space) to nominal, ordinal or continuous."
        raise AmbiguousTargetTypeError(*self._config.make_error("target", message, hint).args)


def apply_category_order(config: TargetConfig, metrics: MetricConfig, categories: Sequence[str]) -> TargetConfig:
    """Return `config` for an ordinal target with the labels `categories`, if the spec is consistent with that.

    `categories` are those of an ordered categorical column, lowest first.
    """
    relabel = dict(config.relabel)
    missing = {*EMPTY_MARKERS, *map(normalize_label, config.na_values or ())}
    texts = (relabel.get(text, text) for text in map(normalize_label, categories))
    labels = tuple(dict.fromkeys(text for text in texts if text not in missing))
    if config.labels or not labels:
        return config
    if config.target_space is None:
        candidates = _find_candidate_types(config, metrics)
        is_numeric = len(filter_numeric_texts(labels)) == len(labels) and TargetType.CONTINUOUS in candidates
        if is_numeric or len(labels) < 3 or TargetType.ORDINAL not in _find_common_metric_types(metrics, metrics.loss):
            return config
    elif config.target_space != TargetType.ORDINAL:
        return config
    return replace(config, labels=labels, target_space=TargetType.ORDINAL)


def sample_target_values(sources: Sequence[Source], names: Sequence[str]) -> list[str]:
    """Return the distinct normalized cells in the first rows of the target columns `names`."""
    for source in sources:
        for read_block in source.iter_first_blocks([source.find_column(name) for name in names]):
            try:
                cells = [cell for column in read_block() for cell in list_distinct_texts(column[:_SAMPLE_ROW_COUNT])]
            except CellParseError:  # the full read reports it with its location
                return []
            if cells:
                return normalize_sample(cells)
    return []


def normalize_sample(cells: Collection[str]) -> list[str]:
    """Return the distinct normalized `cells`. A typed list column is represented by a single ITEM_TERMINATOR."""
    if any(cell.endswith(ITEM_TERMINATOR) for cell in cells):
        return [ITEM_TERMINATOR]
    return list(dict.fromkeys(map(normalize_label, cells)))


def _find_common_metric_types(metrics: MetricConfig, names: Sequence[MetricName]) -> set[TargetType]:
    """Return the target types for which all of the metrics `names` are defined."""
    target_types = set(TargetType)
    for name in names:
        if name.definition is None and metrics.is_custom(name):
            target_types &= {TargetType.CONTINUOUS}
            continue
        with name.locate_errors():
            definitions = [name.definition] if name.definition else get_candidate_definitions(name.text)
        target_types &= {target_type for definition in definitions for target_type in definition.target_types}
    return target_types


def _find_candidate_types(config: TargetConfig, metrics: MetricConfig) -> set[TargetType]:
    if config.target_space:
        return {config.target_space}
    candidates = _find_common_metric_types(metrics, metrics.loss)
    if not candidates:
        hint = "Set target_space, and keep only its losses."
        raise config.make_error("loss", "these losses belong to different target spaces", hint)
    implications: list[tuple[object, Collection[TargetType]]] = [
        (len(config.target) > 1, _LIST_TYPES),
        (config.labels, set(TargetType) - {TargetType.CONTINUOUS}),
        (config.positive, {TargetType.BINARY}),
        (config.bounds or candidates == {TargetType.CONTINUOUS, TargetType.ORDINAL}, {TargetType.CONTINUOUS}),
        (config.separator, _LIST_TYPES),
    ]
    for condition, implied_types in implications:
        if condition:
            candidates = candidates.intersection(implied_types) or candidates
    return candidates


def _find_quantities(texts: Sequence[str]) -> list[str]:
    """Return the numeric `texts` if they are the majority and none is zero-padded like a code; otherwise []."""
    # Many distinct amounts with a unit are not classes. Read as quantities, they get an error that names the unit.
    numbers = filter_numeric_texts([*map(_strip_unit, texts)] if len(texts) > _MAX_INTEGER_CLASSES else texts)
    has_zero_padding = any(re.match(r"0\d+$", number) for number in numbers)
    return numbers if 2 * len(numbers) > len(texts) and not has_zero_padding else []


def _strip_unit(text: str) -> str:
    """Return the number in 12%, 1.5 kg or CHF 1.50. An integer with letters is more likely a label, and is kept."""
    match = _NUMBER_WITH_UNIT.fullmatch(text)
    return match[1] if match else text.removesuffix("%").strip()


def _has_ranking_syntax(texts: Sequence[str]) -> bool:
    """Return whether most `texts` contain A>B or are sets of pairs. Labels such as >50K or a->b do not count."""
    texts = [text for text in texts if text != "{}"]
    ranking_count = sum(
        1 for text in texts if (_RANKING_STEP.search(text) and "<" not in text) or re.match(PAIR_SET_PATTERN, text)
    )
    return 2 * ranking_count > len(texts)


def _has_set_syntax(texts: Sequence[str], config: TargetConfig) -> bool:
    """Return whether `texts` are lists.

    Commas, semicolons and spaces also occur within labels, so they require recurring items in cells of varying size.
    """
    texts = [text for text in texts if text not in config.labels]
    if ITEM_TERMINATOR in texts or any("|" in text for text in texts) or config.separator:
        return True
    if texts and all(re.match(LITERAL_PATTERN, text) and text[0] != "(" for text in texts):
        return True
    cells = [[item.strip() for item in re.split(r"[;,]|(?<=\d) +(?=\d)", text)] for text in texts]
    item_counts = Counter(item for items in cells for item in items)
    recurring_count = sum(count for count in item_counts.values() if count > 1)
    return len(set(map(len, cells))) > 1 and 2 * recurring_count > item_counts.total()
