"""The keys that weight and identify rows."""

from dataclasses import dataclass

from evalcli.config.nodes import Node
from evalcli.config.stage import StageConfig, declare_key


@dataclass(frozen=True, kw_only=True)
class RowConfig(StageConfig):
    """docs/spec.md and docs/models.md describe each key."""

    weight: str | None = declare_key(Node.parse_name)
    exposure: str | None = declare_key(Node.parse_name)
    missing: str = declare_key(lambda node: node.parse_choice(["drop", "error"]), "drop")
    id: tuple[str, ...] = declare_key(Node.parse_column_names, ())
    cluster: str | None = declare_key(Node.parse_name)
    allow_overlap: bool = declare_key(Node.parse_boolean, False)
