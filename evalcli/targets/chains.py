"""Rankings written as chains, such as A>B=C; D>C, to the pairs that they state or imply."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from evalcli._utils.arrays import BoolArray, FloatArray, IntArray, compute_offsets, mark_run_starts
from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.limits import MAX_RANKING_PAIRS
from evalcli.core.ragged import RaggedArray
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import ITEM_TERMINATOR, DictionaryColumn
from evalcli.io.table import Column, Table
from evalcli.solvers.relations import CycleError, build_pairs, compute_transitive_closure, find_run_ends
from evalcli.targets.items import get_list_cells
from evalcli.targets.labels import DistinctTexts
from evalcli.targets.list_checks import check_brackets

SYNTAX_HINT = "Write rankings like A>B>C, with = for a tie and ; between chains, or name the sign for > as separator."
_PAIR = r"\(\s*([^(),]*[^(),\s])\s*,\s*([^(),]*[^(),\s])\s*\)"
PAIR_SET_PATTERN = rf"^\s*\{{\s*(?:{_PAIR}\s*,?\s*)+\}}\s*$"  # {(A,B),(C,D)} means A>B; C>D


class Chains(NamedTuple):
    """The items of each row, with masks (item_count,) of those that start a chain, and a level of tied items."""

    rows: RaggedArray
    starts_chain: BoolArray
    starts_level: BoolArray

    @staticmethod
    def from_ranks(ranks: FloatArray) -> "Chains":
        """Build one chain per row from `ranks` (n, item_count), in which NaN is unranked."""
        order = np.argsort(ranks, axis=1)
        sorted_ranks = np.take_along_axis(ranks, order, axis=1)
        is_ranked = ~np.isnan(sorted_ranks)
        rows = RaggedArray(compute_offsets(is_ranked.sum(axis=1)), order[is_ranked].astype(np.int32))
        starts_row = rows.get_positions() == 0
        return Chains(rows, starts_row, starts_row | mark_run_starts(sorted_ranks[is_ranked]))

    def map_item_codes(self, codes: IntArray) -> "Chains":
        """Replace each item i with `codes[i]`, and drop the items whose new code is negative."""
        rows = RaggedArray(self.rows.offsets, codes.take(self.rows.codes))
        keep_mask = rows.codes >= 0
        if keep_mask.all():
            return self._replace(rows=rows)
        starts_chain = mark_run_starts(np.cumsum(self.starts_chain)[keep_mask])
        starts_level = mark_run_starts(np.cumsum(self.starts_level)[keep_mask])
        return Chains(rows.filter_items(keep_mask), starts_chain, starts_level)

    def build_tied_pairs(self, item_count: int) -> RaggedArray:
        """Return the pair codes of each row's ties, in one direction."""
        return build_pairs(self.rows, np.arange(self.rows.item_count) + 1, find_run_ends(self.starts_level), item_count)

    def build_ordered_pairs(self, item_count: int, table: Table, get_item_name: Callable[[int], str]) -> RaggedArray:
        """Return the pair codes of each row's transitive closure. Raise InputError at a row of `table` with a cycle."""
        level_ends, chain_ends = find_run_ends(self.starts_level), find_run_ends(self.starts_chain)
        if (chain_ends - level_ends).sum() > MAX_RANKING_PAIRS:
            message = f"the rankings hold more than {MAX_RANKING_PAIRS:,} pairs"
            raise InputError(table.name, message, "Weight equal rows, or sample.")
        pairs = build_pairs(self.rows, level_ends, chain_ends, item_count)
        # Pairs imply other pairs only through an item that occurs twice in its row.
        linked_rows = np.flatnonzero(self.rows.deduplicate_rows().sizes < self.rows.sizes)
        if not len(linked_rows):
            return pairs
        try:
            closures = compute_transitive_closure(pairs[linked_rows], item_count)
        except CycleError as error:
            message = f"this ranking has the cycle {' > '.join(map(get_item_name, error.cycle))}"
            raise table.make_error(linked_rows[error.row], message, "Remove one of its steps.") from None
        order = np.arange(len(pairs))
        order[linked_rows] = len(pairs) + np.arange(len(linked_rows))
        return RaggedArray.concatenate([pairs, closures])[order]


def parse_chains(table: Table, column: Column, separator: str | None) -> tuple[Chains, DistinctTexts]:
    """Return the chains of `column`, and the texts that their codes index. `separator` is another spelling of >."""
    cells = _normalize_cells(table, column, separator)
    chain_offsets, chain_texts = _split_cells(cells, ";")
    level_offsets, level_texts = _split_cells(chain_texts, ">")
    item_offsets, item_texts = _split_cells(level_texts, "=")
    item_column = DictionaryColumn(*arrow.encode_dictionary(item_texts))
    starts_chain, starts_level = np.zeros((2, len(item_texts) + 1), dtype=bool)
    starts_chain[item_offsets[level_offsets]] = True
    starts_level[item_offsets] = True
    rows = RaggedArray(item_offsets[level_offsets[chain_offsets]], item_column.codes)
    items = DistinctTexts.from_column(item_column, lambda index: table.locate_row(rows.find_row(index)))
    check_brackets(items, SYNTAX_HINT)
    _check_item_texts(items, has_steps=len(level_texts) > len(chain_texts))
    if "" in items.texts:
        is_whole_chain = starts_chain[:-1] & starts_chain[1:]
        is_omitted = np.array([not text for text in items.texts]).take(rows.codes) & ~is_whole_chain
        if is_omitted.any():
            row = rows.find_row(int(is_omitted.argmax()))
            raise table.make_error(row, "this ranking lacks an item beside a > or =", SYNTAX_HINT)
    return Chains(rows, starts_chain[:-1], starts_level[:-1]), items


def _normalize_cells(table: Table, column: Column, separator: str | None) -> ArrowArray:
    """Return the cells of `column` with > between the levels of a chain."""
    table = table._replace(columns={column: _convert_pair_sets(table.get_text(column))})
    cells = get_list_cells(table, column)
    if arrow.contains_any(cells, ITEM_TERMINATOR):
        cells = arrow.trim_text(cells, f"{ITEM_TERMINATOR} ")
        cells = pc.replace_substring_regex(cells, rf"(?:\s*{ITEM_TERMINATOR})+", ">")
    elif not separator and arrow.starts_with(table.get_text(column), "[").any():
        separator = "," if arrow.contains_any(cells, ",") else " "
    for spelling in filter(None, (separator, "≻")):
        if arrow.contains_any(cells, spelling):
            cells = pc.replace_substring(cells, spelling, ">")
    # If some > follows no hyphen, "A-" is an item.
    if not separator and arrow.contains_any(cells, "->") and not arrow.match_regex(cells, "(?:^|[^-])>").any():
        row = table.find_first_row(arrow.match_regex(cells, "->"))
        raise table.make_error(row, "this ranking is written with ->", SYNTAX_HINT)
    return cells


def _convert_pair_sets(cells: ArrowArray) -> ArrowArray:
    """Rewrite the cells that match PAIR_SET_PATTERN as chains."""
    if not arrow.contains_any(cells, "{"):
        return cells
    chains = pc.replace_substring_regex(cells, rf"{_PAIR}\s*,?", r"\1>\2;")
    chains = pc.replace_substring_regex(chains, r"^\s*\{|;\s*\}\s*$", "")
    chains = pc.replace_substring_regex(chains, r"""(^|[>;])\s*(?:'([^']*)'|"([^"]*)")""", r"\1\2\3")
    return arrow.select_where(arrow.match_regex(cells, PAIR_SET_PATTERN), chains, cells)


def _split_cells(cells: ArrowArray, separator: str) -> tuple[IntArray, ArrowArray]:
    """Return the offsets (n + 1,) of each cell's parts, and the parts."""
    return (
        arrow.split_text(cells, separator)
        if arrow.contains_any(cells, separator)
        else (np.arange(len(cells) + 1), cells)
    )


def _check_item_texts(items: DistinctTexts, has_steps: bool) -> None:
    """Raise InputError for an item that is a ranking in another notation. `has_steps` is whether any cell has a >."""
    all_texts = set(items.texts)
    for index, text in enumerate(items.texts):
        parts = {part.strip(" ()[]{}") for part in re.split("[,|~→]", text)}
        if "<" in text or (len(parts) > 1 and (not has_steps or parts <= all_texts)):
            raise InputError(items.locate_text(index), f"{quote_value(text)} is not a ranking", SYNTAX_HINT)
