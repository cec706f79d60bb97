"""Checks of the rows before anything is fitted, and diagnostics about them."""

from collections.abc import Iterable, Iterator

import numpy as np

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list
from evalcli._utils.text import format_number
from evalcli.config.target import TargetConfig
from evalcli.core.diagnostic import Diagnostic
from evalcli.core.target_type import CLASSIFICATION_TYPES, TargetType
from evalcli.metrics.definition import Metric
from evalcli.metrics.scorers import PointwiseScorer
from evalcli.pipeline.splits import DataSplit
from evalcli.targets.decoder import TargetDecoder

_LABELED_TYPES = (*CLASSIFICATION_TYPES, TargetType.SET, TargetType.RANKING)
_TARGET_TYPES_BY_KEY = {
    "cost_matrix": CLASSIFICATION_TYPES,
    "cost_default": CLASSIFICATION_TYPES,
    "bounds": (TargetType.CONTINUOUS,),
    "positive": (TargetType.BINARY,),
    "separator": _LABELED_TYPES,
    "labels": _LABELED_TYPES,
    "smoothing": (*CLASSIFICATION_TYPES, TargetType.SET),
}


def check_domains(split: DataSplit, metrics: Iterable[Metric]) -> None:
    """Raise InputError at the first true value on which one of `metrics` is not defined."""
    checked_domains = set()
    for metric in metrics:
        domain = metric.definition.domain
        if domain is None or domain in checked_domains:
            continue
        checked_domains.add(domain)
        for rows in split.train, split.test:
            is_valid = domain.contains(rows.dataset.y_true)
            if not is_valid.all():
                row = rows.table.find_first_row(~is_valid)
                value = float(rows.dataset.y_true[row])
                message = f"the target is {format_number(value)}, but {metric.key} {domain.describe_violation(value)}"
                hint = "Use another metric or, if it means missing, list it under na_values."
                raise rows.table.make_error(row, message, hint)


def iter_unused_keys(config: TargetConfig, target_type: TargetType) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each key of `config` that has no effect on `target_type`."""
    for key, target_types in _TARGET_TYPES_BY_KEY.items():
        if getattr(config, key) and target_type not in target_types:
            yield Diagnostic("key_unused", key=key, target_type=target_type)


def iter_empty_rows(split: DataSplit, metrics: Iterable[Metric]) -> Iterator[Diagnostic]:
    """Yield a diagnostic if some of `metrics` exclude rows that have no true label or pair."""
    skipping_metrics = [
        metric
        for metric in metrics
        if isinstance(metric.definition.scorer, PointwiseScorer) and metric.definition.scorer.skips_empty_rows
    ]
    if not skipping_metrics:
        return
    parts = zip(split.names, (split.train, split.test), strict=False)
    row_counts = {name: rows.dataset.count_rows(rows.dataset.y_true.sizes == 0) for name, rows in parts}
    if any(row_counts.values()):
        yield Diagnostic(
            "empty_rows_excluded",
            metrics=[metric.key for metric in skipping_metrics],
            row_counts=row_counts,
            target_type=skipping_metrics[0].space.target_type,
        )


def check_test_labels(decoder: TargetDecoder, split: DataSplit, allow_disjoint: bool) -> Iterator[Diagnostic]:
    """Yield a diagnostic about test labels that train lacks. Raise InputError if train has none of them."""
    if not split.has_separate_test or not decoder.space.labels:
        return
    train = split.train.dataset
    if decoder.sum_label_weights(train.y_true[: train.parallel.chunk_size], None).all():  # usually saves a full pass
        return
    labels = np.array(decoder.space.labels, dtype=object)
    train_counts = decoder.sum_label_weights(train.y_true, train.multiplicities)
    test_counts = decoder.sum_label_weights(split.test.dataset.y_true, split.test.dataset.multiplicities)
    if not allow_disjoint and train_counts.any() and test_counts.any() and not (train_counts * test_counts).any():
        test_labels, train_labels = format_list(labels[test_counts > 0], 4), format_list(labels[train_counts > 0], 4)
        hint = 'If they are spelled differently, map them with relabel: {"old": "new"}. If not, list all under labels.'
        message = f"its labels ({test_labels}) are none of those in train ({train_labels})"
        raise InputError(split.test.table.name, message, hint)
    unseen = np.flatnonzero((test_counts > 0) & (train_counts == 0))
    if len(unseen):
        unseen = unseen[np.argsort(-test_counts[unseen], kind="stable")]
        counts = {labels[code]: int(test_counts[code]) for code in unseen}
        yield Diagnostic("unseen_labels", counts=counts, target_type=decoder.space.target_type)
