"""Detection of a header among the rows, as in files that were concatenated."""

from codecs import BOM_UTF8

import numpy as np
import pyarrow.compute as pc

from evalcli._utils.text import parse_number
from evalcli.io import arrow
from evalcli.io.csv.header import Layout
from evalcli.io.csv.tokenizer import TokenizedBlock
from evalcli.io.source import get_column_key
from evalcli.io.streams import QUOTE, SPACE, MalformedFileError


class RepeatedHeaderCheck:
    """Rejects a row that has all names of the header and nothing else, in any order and any case.

    If all names are numbers, such a row is data.
    In a one-column file the case must match, and a name that is among `labels` is data.
    """

    def __init__(self, layout: Layout, labels: tuple[str, ...]) -> None:
        self._column_count = len(layout.columns)
        self._ignores_case = self._column_count > 1
        names = [name.strip() for name in layout.header[: self._column_count] if name.strip()]
        if self._ignores_case:
            names = pc.utf8_lower(arrow.from_strings(names)).to_pylist()
        elif names and get_column_key(names[0]) in map(str.casefold, labels):
            names = []
        self._names = [] if all(parse_number(name) is not None for name in names) else list(dict.fromkeys(names))
        # A filter on the first two bytes of a row, which most rows fail.
        self._is_first_byte = np.arange(256) <= SPACE
        self._is_first_byte[[layout.delimiter_byte, QUOTE, *BOM_UTF8]] = True
        spellings = [spelling.encode() for name in self._names for spelling in (name, name.upper())]
        self._is_first_byte[[spelling[0] for spelling in spellings]] = True
        self._is_second_byte = self._is_first_byte.copy()
        self._is_second_byte[[spelling[:2][-1] for spelling in spellings]] = True

    def check_block(self, tokens: TokenizedBlock) -> None:
        """Raise MalformedFileError at the first row of `tokens` that repeats the header."""
        if not self._names:
            return
        rows = np.flatnonzero(self._is_first_byte.take(tokens.data.take(tokens.row_starts)))
        rows = rows[self._is_second_byte.take(tokens.data.take(tokens.row_starts[rows] + 1, mode="clip"))]
        name_indices = np.empty((len(rows), 0), np.int32)
        for column_index in range(self._column_count):
            if not len(rows):
                return
            cells = pc.utf8_ltrim(arrow.trim_text(tokens.extract_column(column_index, rows)), "\ufeff")
            indices = arrow.find_indices(pc.utf8_lower(cells) if self._ignores_case else cells, [*self._names, ""])
            rows, name_indices = rows[indices >= 0], np.column_stack([name_indices, indices])[indices >= 0]
        has_name = np.zeros((len(rows), len(self._names) + 1), dtype=bool)
        np.put_along_axis(has_name, name_indices, True, axis=1)
        rows = rows[has_name[:, :-1].all(axis=1)]
        if not len(rows) or self._is_yes_label(tokens):
            return
        hint = "Remove it; to read several files as one, give a list or a glob."
        if self._column_count == 1:
            hint += " If it is a label, list it under labels."
        raise MalformedFileError(tokens.get_stream_offset(rows[0]), "this row repeats the header", hint)

    def _is_yes_label(self, tokens: TokenizedBlock) -> bool:
        """Return whether the only column is named y and has labels such as n or x, so that y is a label too."""
        if self._column_count > 1 or self._names[0].casefold() != "y":
            return False
        return bool(arrow.match_regex(tokens.extract_column(0), r"(?i)\b[nxz]\b").any())
