"""The keys of long-format files, which have one row per query and item."""

from dataclasses import dataclass

from evalcli.config.nodes import Node
from evalcli.config.stage import StageConfig, declare_key


def _parse_min_relevance(node: Node) -> float:
    value = node.parse_number()
    if value <= 0:
        hint = "The grade of a relevant item is its gain in ndcg, so shift the grades to make those positive."
        raise node.make_error(f"must be above 0, not {node.parse_text()}", hint)
    return value


@dataclass(frozen=True, kw_only=True)
class QueryConfig(StageConfig):
    """docs/recommenders.md describes each key."""

    query: str | None = declare_key(Node.parse_name)
    relevance: str | None = declare_key(Node.parse_name)
    min_relevance: float | None = declare_key(_parse_min_relevance)
    layout: str | None = declare_key(lambda node: node.parse_choice(["trec"]))
    exclude_seen: bool | None = declare_key(Node.parse_boolean)

    def __post_init__(self) -> None:
        if not self.is_long_format:
            self._reject_keys(("relevance", "min_relevance", "exclude_seen"), "needs query", "Name the query column.")
            return
        self._reject_keys(("id",), "does not apply to queries", "Remove it: runs are joined by query.")
        self._reject_keys(("time",), "does not apply to queries", "Split the rows by time into train and test files.")
        self._reject_keys(("exposure",), "does not apply to queries", "To weight queries, use weight.")
        if self.layout:
            hint = "Remove it: TREC files have fixed columns."
            self._reject_keys(("query", "target", "relevance"), "does not apply to layout: trec", hint)
        elif not self.is_set("target"):
            raise self.make_error("query", "query needs target", "Name the item column as target.")
        elif not self.relevance:
            self._reject_keys(("min_relevance",), "needs relevance", "Name the column of grades as relevance.")
        if self.exclude_seen and not (self.is_set("train") and self.is_set("test")):
            hint = "With one file, no test query has train items. Split each query's rows into train and test files."
            raise self.make_error("exclude_seen", "exclude_seen needs both train and test", hint)

    @property
    def is_long_format(self) -> bool:
        """Whether the files have one row per query and item."""
        return bool(self.query or self.layout)

    @property
    def query_column(self) -> str:
        """The name of the query column. Requires `is_long_format`."""
        return self.query or "query"

    @property
    def relevance_column(self) -> str | None:
        """The name of the column of grades, if there is one."""
        return "relevance" if self.layout else self.relevance

    def _reject_keys(self, keys: tuple[str, ...], reason: str, hint: str) -> None:
        for key in filter(self.is_set, keys):
            raise self.make_error(key, f"{key} {reason}", hint)
