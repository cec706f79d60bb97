"""Splitting of the first lines of a file into fields, and masking of backslash escapes.

The standard `csv` module is not used, since it limits the field size through a setting of the whole process.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow.compute as pc

from evalcli._utils.limits import MAX_HEADER_LINES
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.options import CsvDialect
from evalcli.io.streams import NOT_UTF8_ERROR, MalformedFileError

# An escape sequence is replaced by this control character and a letter. Byte offsets stay the same.
_MASK = "\x1d"


class Record(NamedTuple):
    """The `fields` of the bytes from `start` to `end`, split at `delimiter`, or not split if that is None."""

    delimiter: str | None
    fields: list[str]
    start: int
    end: int


def iter_records(head: bytes, start: int, delimiter: str | None, dialect: CsvDialect) -> Iterator[Record]:
    """Yield the records that are not blank among the first `MAX_HEADER_LINES` of `head[start:]`, which ends in LF."""
    separator = (delimiter or "\n").encode()
    padding = b"" if delimiter == " " else b" *"
    field_pattern = re.compile(rb'(?:%s"((?:[^"]++|"")*+)")?([^%s\n]*)[\s\S]' % (padding, re.escape(separator)))
    if dialect.escape == "backslash":
        head = mask_escapes(head, separator[0])
    for _ in range(MAX_HEADER_LINES):
        end = head.find(b"\n", start) + 1
        if not end:
            return
        try:
            if dialect.quote == "none" or head.find(b'"', start, end) < 0:
                fields = head[start : end - 1].decode().split(delimiter or "\n")
            else:
                fields = []
                for match in field_pattern.finditer(head, start):
                    end = match.end()
                    fields.append(((match[1] or b"").replace(b'""', b'"') + match[2]).decode())
                    if head[end - 1 : end] == b"\n":
                        break
        except UnicodeDecodeError:
            raise MalformedFileError(end - 1, *NOT_UTF8_ERROR) from None
        fields[-1] = fields[-1].rstrip("\r")
        if dialect.escape == "backslash":
            fields = unmask_escapes(arrow.from_strings(fields), separator[0]).to_pylist()
        if "".join(fields).strip():
            yield Record(delimiter, fields, start, end)
        start = end


def _get_escaped_characters(delimiter: int) -> dict[str, str]:
    return {"b": "\\", "q": '"', "n": "\n", "d": chr(delimiter)}  # the backslash is first, as it ends no sequence


def mask_escapes(content: bytes, delimiter: int) -> bytes:
    """Hide each backslash, quote, line feed and `delimiter` that follows a backslash from the tokenizer."""
    if b"\\" in content:
        for letter, character in _get_escaped_characters(delimiter).items():
            content = content.replace(f"\\{character}".encode(), f"{_MASK}{letter}".encode())
    return content


def unmask_escapes(cells: ArrowArray, delimiter: int) -> ArrowArray:
    """Replace the masks of `mask_escapes` with the characters that were escaped."""
    if arrow.contains_any(cells, _MASK):
        for letter, character in _get_escaped_characters(delimiter).items():
            cells = pc.replace_substring(cells, f"{_MASK}{letter}", character)
    return cells
