"""The base class of the per-stage configs. Each spec key is declared once, as a field with its parser."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self

from evalcli._utils.errors import InputError
from evalcli.config.nodes import Node


def declare_key(parse: Callable[[Node], Any], default: Any = None) -> Any:
    """Return a dataclass field for the top-level spec key of the same name."""
    return field(default=default, metadata={"parse": parse})


@dataclass(frozen=True, kw_only=True)
class StageConfig:
    """The keys of one stage. `locations` maps each key that was written to its location, and "" to the spec."""

    locations: Mapping[str, str] = field(default_factory=lambda: {"": ""}, repr=False)

    @classmethod
    def get_parsers(cls) -> dict[str, Callable[[Node], Any]]:
        """Return the parser of each spec key of this stage."""
        return {key.name: key.metadata["parse"] for key in fields(cls) if "parse" in key.metadata}

    @classmethod
    def from_nodes(cls, nodes: Mapping[str, Node], locations: Mapping[str, str]) -> Self:
        """Parse the top-level `nodes` that belong to this stage."""
        values = {key: parse(nodes[key]) for key, parse in cls.get_parsers().items() if key in nodes}
        return cls(locations=locations, **values)

    def is_set(self, key: str) -> bool:
        """Return whether the spec or an override has `key`."""
        return key in self.locations

    def make_error(self, key: str, message: str, hint: str = "") -> InputError:
        """Return an error at the location of `key`, or of the spec if `key` was not written."""
        return InputError(self.locations.get(key, self.locations[""]), message, hint)
