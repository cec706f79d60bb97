"""Classes that a model has a probability column for, although no row has them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import format_list
from evalcli._utils.text import get_label_sort_key, parse_number
from evalcli.config.models import ModelConfig
from evalcli.config.target import TargetConfig
from evalcli.core.target_type import TargetType
from evalcli.io.table import Column, Table
from evalcli.targets.decoder import TargetDecoder
from evalcli.targets.patterns import match_label_columns
from evalcli.targets.probabilities import find_invalid_sums


class AbsentClassesError(InputError):
    """The task must be read again with `target`, whose `labels` include the absent classes."""

    target: TargetConfig


def check_absent_classes(
    decoder: TargetDecoder,
    model: ModelConfig,
    table: Table,
    column_names: Sequence[str],
    read_columns: Callable[[list[Column]], Table],
) -> None:
    """Raise AbsentClassesError if other numeric columns of the pattern of `model` complete its sums to 1.

    Parameters
    ----------
    table
        Has the columns of the labels that the rows have.
    column_names
        All columns of the model's file.
    read_columns
        Reads other columns of that file, for the rows of `table`.
    """
    config = decoder.config
    if not model.pattern or config.labels or config.positive or config.target_space == TargetType.BINARY:
        return
    is_ordinal = decoder.space.target_type == TargetType.ORDINAL
    columns, absent_labels = [decoder.get_model_numbers(model, table)], []
    for name, label in match_label_columns(model.pattern, decoder.label_encoder, column_names).unknown_labels.items():
        column = Column(name, "number")
        try:
            values = read_columns([column]).get_numbers(column)
        except InputError:  # a text column, such as p_label
            continue
        if not np.isnan(values).any() and (not is_ordinal or parse_number(label) is not None):
            columns.append(values[:, None])
            absent_labels.append(label)
    if not absent_labels or find_invalid_sums(np.hstack(columns)).any():
        return
    message = f"has probabilities for classes that no row has: {format_list(absent_labels)}"
    error = AbsentClassesError(*model.make_error(message, "List every class under labels.").args)
    labels = tuple(sorted([*decoder.space.labels, *absent_labels], key=get_label_sort_key))
    error.target = replace(config, labels=labels, target_space=TargetType.ORDINAL if is_ordinal else TargetType.NOMINAL)
    raise error
