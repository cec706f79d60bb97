"""The properties of a sheet that calamine does not report."""

import io
from dataclasses import dataclass, field

Cell = tuple[int, int]  # zero-based row and column


@dataclass
class SheetDetails:
    """Positions refer to the sheet as calamine reads it from `patched_file`.

    Attributes
    ----------
    patched_file
        A copy of the workbook for calamine, or None if it can read the original.
    original_rows
        The row in the original of each row, if empty rows were removed.
    merged_ranges
        The first and the last cell of each range, or None if calamine reports them.
    """

    patched_file: io.BytesIO | None = None
    original_rows: list[int] | None = None
    merged_ranges: list[tuple[Cell, Cell]] | None = None
    other_sheet_names: list[str] = field(default_factory=list)
    hidden_rows: list[int] = field(default_factory=list)
    uncalculated_cells: list[Cell] = field(default_factory=list)
    subtotal_cells: list[Cell] = field(default_factory=list)
