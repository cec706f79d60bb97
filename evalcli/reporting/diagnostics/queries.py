"""Notes about long-format files and the popularity baseline."""

from collections.abc import Callable

from evalcli._utils.formatting import format_count


def _format_query_count(count: int) -> str:
    return "1 query" if count == 1 else f"{count:,} queries"


def _format_seen_items_excluded(pair_count: int) -> str:
    message = "The popularity baseline skips the items that each query has in train (exclude_seen)."
    if not pair_count:
        return message
    return f"{message} It therefore cannot retrieve {format_count(pair_count, 'query-item pair')} of test."


MESSAGES: dict[str, str | Callable[..., str]] = {
    "seen_items_excluded": _format_seen_items_excluded,
    "seen_items_kept": lambda pair_count: (
        f"Train and test share {format_count(pair_count, 'query-item pair')}, so the popularity baseline does not "
        "skip each query's train items. If the models skip them, set exclude_seen: true."
    ),
    "no_seen_items": "exclude_seen has no effect, since no test query occurs in train.",
    "queries_without_predictions": lambda model, count: (
        f'Model "{model}" has no predictions for {_format_query_count(count)}, scored as an empty list.'
    ),
    "unused_queries": lambda file, count: f"{file} has {_format_query_count(count)} that test lacks, not used.",
}
