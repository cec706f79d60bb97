"""Notes about how files were read."""

from collections.abc import Callable

from evalcli._utils.formatting import format_count, format_list, quote_value

MESSAGES: dict[str, str | Callable[..., str]] = {
    "decimal_comma": lambda column: f"Numbers in {quote_value(column)} were read with a decimal comma.",
    "formatted_numbers": lambda column, example: (
        f"Currency signs and thousands separators in {quote_value(column)}, as in {quote_value(example)}, were ignored."
    ),
    "percentages": lambda column: f"Percentages in {quote_value(column)} were read as fractions: 12% is 0.12.",
    "summary_rows": lambda file, row_count, locations: (
        f"Dropped {format_count(row_count, 'summary row')} of {file} ({format_list(locations)}"
        f"{', ...' if row_count > len(locations) else ''})."
    ),
    "hidden_rows": lambda file, row_count: f"The data includes {format_count(row_count, 'hidden row')} of {file}.",
    "null_lists": lambda file, column, row_count: (
        f"In {format_count(row_count, 'row')} of {file}, {quote_value(column)} is null and was read as an empty cell."
    ),
}
