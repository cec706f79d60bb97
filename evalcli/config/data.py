"""The keys that name the data files and describe their format."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from evalcli._utils.formatting import quote_value
from evalcli.config.nodes import Node
from evalcli.config.stage import StageConfig, declare_key
from evalcli.io.options import CsvDialect, FileSet


def parse_file_set(node: Node) -> FileSet:
    """Return the paths, globs or directories of `node`, or its DataFrame."""
    if hasattr(node.value, "columns") or hasattr(node.value, "__arrow_c_stream__"):
        return FileSet((), node.directory, node.location, node.key, node.value)
    patterns = tuple(item.parse_name() for item in node.parse_nonempty_list())
    return FileSet(patterns, node.directory, node.location, node.key)


def _parse_delimiter(node: Node) -> str:
    delimiter = node.parse_character()
    if len(delimiter.encode()) != 1 or delimiter in '"\r\n\0':
        raise node.make_error(f"cannot be {quote_value(delimiter)}", 'Give one ASCII character, such as ";", or tab.')
    return delimiter


def _parse_separator(choices: tuple[str, ...], node: Node) -> str:
    separator = node.parse_text() and node.parse_character()
    if separator not in choices:
        hint = f"Give one of {' '.join(map(quote_value, choices))}."
        raise node.make_error(f"cannot be {quote_value(separator)}", hint)
    return separator


def _parse_encoding(node: Node) -> str:
    encoding = node.parse_name()
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)
    except (LookupError, ValueError):
        hint = "Common ones are utf-8, utf-16, cp1252 and latin-1."
        raise node.make_error(f"cannot be {quote_value(encoding)}", hint) from None
    return encoding


CSV_KEYS: dict[str, Callable[[Node], Any]] = {
    "delimiter": _parse_delimiter,
    "decimal": partial(_parse_separator, (".", ",")),
    "thousands": partial(_parse_separator, (",", ".", " ", "'", "")),
    "quote": lambda node: node.parse_choice(("double", "none")),
    "escape": lambda node: node.parse_choice(("double", "backslash")),
    "encoding": _parse_encoding,
    "header": Node.parse_boolean,
    "skip": lambda node: node.parse_integer(0),
}


def parse_dialect(node: Node) -> CsvDialect:
    """Return the dialect of a `csv` mapping. A thousands separator implies the decimal separator."""
    dialect = CsvDialect(**{key: CSV_KEYS[key](value) for key, value in node.parse_fields(CSV_KEYS).items()})
    if dialect.decimal and dialect.decimal == dialect.thousands:
        raise node.make_error("has the same character for decimal and thousands")
    implied_decimal = {",": ".", ".": ","}.get(dialect.thousands or "")
    return dialect._replace(decimal=dialect.decimal or implied_decimal)


@dataclass(frozen=True, kw_only=True)
class DataConfig(StageConfig):
    """docs/spec.md and docs/data.md describe each key."""

    train: FileSet | None = declare_key(parse_file_set)
    test: FileSet | None = declare_key(parse_file_set)
    data: FileSet | None = declare_key(parse_file_set)
    csv: CsvDialect = declare_key(parse_dialect, CsvDialect())
    sheet: str | None = declare_key(Node.parse_name)
    summary_rows: str = declare_key(lambda node: node.parse_choice(("error", "drop", "keep")), "error")

    def __post_init__(self) -> None:
        if self.data and (self.train or self.test):
            hint = "Give one file as data, or two as train and test."
            raise self.make_error("data", "data replaces train and test", hint)

    @property
    def dialect(self) -> CsvDialect:
        """The format of the data files."""
        return self.csv._replace(sheet=self.sheet, summary_rows=self.summary_rows)

    @property
    def file_sets(self) -> dict[str, FileSet]:
        """The files by key. The last has the scored rows."""
        file_sets = {"data": self.data, "train": self.train, "test": self.test}
        return {key: files for key, files in file_sets.items() if files}
