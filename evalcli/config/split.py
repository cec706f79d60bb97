"""The keys that split one file into train and test rows."""

from dataclasses import dataclass

from evalcli._utils.text import parse_number
from evalcli.config.nodes import Node
from evalcli.config.stage import StageConfig, declare_key


def _parse_test_size(node: Node) -> float:
    value = node.parse_number()
    if value <= 0 or (value > 1 and not value.is_integer()):
        raise node.make_error(f"cannot be {node.parse_text()}", "Give a fraction such as 0.25, or a number of rows.")
    return value


def _parse_folds(node: Node) -> int | str:
    """Return a fold count or a column name."""
    return node.parse_name() if parse_number(node.parse_name()) is None else node.parse_integer(2)


@dataclass(frozen=True, kw_only=True)
class SplitConfig(StageConfig):
    """docs/spec.md describes each key."""

    test_size: float = declare_key(_parse_test_size, 0.25)
    shuffle: bool = declare_key(Node.parse_boolean, True)
    seed: int = declare_key(lambda node: node.parse_integer(0), 0)
    folds: int | str | None = declare_key(_parse_folds)

    def __post_init__(self) -> None:
        for key in "folds", "test_size":
            if self.is_set(key) and not self.is_set("data"):
                raise self.make_error(key, f"{key} splits one file", "Name that file as data, not as train and test.")
        if self.is_set("folds") and self.is_set("test_size"):
            raise self.make_error("folds", "folds and test_size are two ways to split", "Keep one of them.")
