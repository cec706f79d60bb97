"""The keys that make the rows a set of time series."""

from dataclasses import dataclass
from typing import Literal

from evalcli._utils.formatting import quote_value
from evalcli._utils.text import normalize_keyword, parse_number
from evalcli.config.nodes import Node
from evalcli.config.stage import StageConfig, declare_key

_MAX_STEP_COUNT = 10**9


def _parse_horizon(node: Node) -> int | Literal["all"]:
    text = node.parse_name()
    if normalize_keyword(text) == "all":
        return "all"
    if parse_number(text) is None:
        hint = "Steps count the distinct timestamps: with daily rows, a week ahead is 7."
        raise node.make_error(f"must be a number of steps or all, not {quote_value(text)}", hint)
    return node.parse_integer(1, _MAX_STEP_COUNT)


def _parse_time_format(node: Node) -> str:
    text = node.parse_name()
    if "%" not in text:
        raise node.make_error(f"cannot be {quote_value(text)}", 'Use the codes of strptime, in quotes: "%d/%m/%Y".')
    return text


@dataclass(frozen=True, kw_only=True)
class TimeConfig(StageConfig):
    """docs/forecasting.md describes each key."""

    time: str | None = declare_key(Node.parse_name)
    time_format: str | None = declare_key(_parse_time_format)
    series: tuple[str, ...] = declare_key(Node.parse_column_names, ())
    season: int | None = declare_key(lambda node: node.parse_integer(1, _MAX_STEP_COUNT))
    horizon: int | Literal["all"] | None = declare_key(_parse_horizon)
    cutoff: str | None = declare_key(Node.parse_name)

    def __post_init__(self) -> None:
        if self.time is None:
            for key in self.get_parsers():
                if getattr(self, key):
                    raise self.make_error(key, f"{key} needs time", "Name the column of timestamps with time.")
        elif self.horizon and self.cutoff:
            raise self.make_error("cutoff", "horizon and cutoff both give the forecast origin", "Keep one of them.")
        elif self.is_set("models") and not (self.horizon or self.cutoff):
            hint = (
                "Set horizon: 1 if each row was predicted one step ahead, horizon: all if all rows were predicted"
                " at the end of train, or cutoff to the column with each row's last known time."
            )
            raise self.make_error("time", "with time, models need horizon or cutoff", hint)
