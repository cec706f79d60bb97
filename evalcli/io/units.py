"""The currency or percent sign of a number, and the check that a column has only one."""

from collections.abc import Sequence

import pyarrow.compute as pc

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli.io import arrow
from evalcli.io.arrow import ArrowArray
from evalcli.io.cells import convert_to_text
from evalcli.io.source import Source

# ISO 4217 codes, except those that are more often words or abbreviations before a number, such as TOP and ALL.
_CURRENCY_CODES = (
    "AED ARS AUD BDT BGN BHD BRL CAD CHF CLP CNY COP CRC CZK DKK DOP DZD EGP ETB EUR GBP GHS GTQ HKD HRK HUF IDR ILS "
    "INR IQD IRR ISK JOD JPY KES KRW KWD KZT LBP LKR MAD MXN MYR NGN NOK NPR NZD OMR PEN PHP PKR PLN QAR RMB RON RSD "
    "RUB SAR SEK SGD THB TND TRY TWD TZS UAH UGX USD UYU UZS VND XAF XOF ZAR"
)
CURRENCY_PATTERN = rf"(?:[A-DF-Z]{{1,2}}\$|\p{{Sc}}|{_CURRENCY_CODES.replace(' ', '|')}|kr|zł|Kč)"
_CODE_BY_SIGN = {"$": "USD", "US$": "USD", "€": "EUR", "£": "GBP", "₹": "INR", "R$": "BRL", "zł": "PLN", "Kč": "CZK"}
_FRACTION_PATTERN = r"^[-+]?(?:0?[.,]\d+|0|1(?:[.,]0*)?|.*[eE]-\d+)$|^\D*$"


def extract_units(cells: ArrowArray) -> ArrowArray:
    """Return the currency or percent sign of each formatted number of `cells`, or an empty text."""
    return convert_to_text(pc.extract_regex(cells, rf"(?P<unit>{CURRENCY_PATTERN}|%)").flatten()[0])


def check_single_unit(sources: Sequence[Source], name: str, units: set[str], ignored_texts: Sequence[str]) -> None:
    """Raise InputError if column `name` mixes currencies, or percentages with numbers that are not fractions.

    `units` are those that parsing has found. The files are read again only if they allow such a conflict.
    """
    if "%" not in units and len({_CODE_BY_SIGN.get(unit, unit) for unit in units}) < 2:
        return
    examples: dict[str, str] = {}
    for source in sources:
        row_offset = 0
        for block in source.iter_blocks([source.find_column(name)]):
            cells = arrow.trim_text(convert_to_text(block()[0]))
            codes, block_units = arrow.encode_dictionary(extract_units(cells))
            is_relevant = ~arrow.is_in(cells, ignored_texts) & ~arrow.match_regex(cells, _FRACTION_PATTERN)
            first_rows = {}
            for code, unit in enumerate(block_units.to_pylist()):
                has_unit = (codes == code) & is_relevant
                if has_unit.any() and (unit or "%" in units):
                    first_rows[int(has_unit.argmax())] = _CODE_BY_SIGN.get(unit, unit)
            for row, unit in sorted(first_rows.items()):
                examples.setdefault(unit, cells[row].as_py())
                if len(examples) > 1:
                    earlier, later = map(quote_value, examples.values())
                    kind = "units" if "%" in units else "currencies"
                    message = f"column {quote_value(name)} mixes {kind}: it has {later} here, but {earlier} before"
                    raise InputError(source.locate_row(row_offset + row), message, "Convert them to one.")
            row_offset += len(cells)
