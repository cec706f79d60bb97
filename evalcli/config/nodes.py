"""A spec as a tree of strings, lists and mappings, in which every node has its source location."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value, suggest_choice
from evalcli._utils.text import normalize_keyword, parse_number

_MAX_MAGNITUDE = 1e100  # squares and sums of it stay finite
_TRUE_WORDS = ("true", "yes", "on")


class Node(NamedTuple):
    """One value of a spec. Each `parse_*` method raises InputError if the value has another type.

    Attributes
    ----------
    value
        A string, a list or dict of nodes, a DataFrame, or None for an empty key.
    location
        The file and line, or the flag.
    key
        The dotted path of the value.
    directory
        The directory that a path in the value is relative to.
    is_null
        Whether the value is an unquoted YAML null. That unsets a key of the spec, and is text anywhere else.
    """

    value: Any
    location: str
    key: str = ""
    directory: str = ""
    is_null: bool = False

    def make_error(self, message: str, hint: str = "") -> InputError:
        """Return an error at this node. `message` continues a sentence whose subject is the key."""
        return InputError(self.location, f"{self.key} {message}".strip(), hint)

    def to_plain(self) -> object:
        """Return the value as strings, lists and dicts, without locations."""
        if isinstance(self.value, dict):
            return {key: node.to_plain() for key, node in self.value.items()}
        if isinstance(self.value, list):
            return [node.to_plain() for node in self.value]
        return None if self.is_null else self.value

    def with_directory(self, directory: str) -> "Node":
        """Return the tree with all its paths relative to `directory`."""
        value = self.value
        if isinstance(value, dict):
            value = {key: node.with_directory(directory) for key, node in value.items()}
        elif isinstance(value, list):
            value = [node.with_directory(directory) for node in value]
        return self._replace(value=value, directory=directory)

    def _require_type(self, expected_type: type, description: str) -> Any:
        if self.value is None:
            hint = 'Give it a value or remove it. If the value is a character such as | or #, put it in quotes: "|".'
            raise self.make_error("is empty", hint)
        if isinstance(self.value, expected_type):
            return self.value
        if isinstance(self.value, str):
            actual = quote_value(self.value)
        else:
            actual = "a mapping" if isinstance(self.value, dict) else f"a {type(self.value).__name__}"
        hint = "If it is text with brackets or braces, put it in quotes." if expected_type is str else ""
        raise self.make_error(f"must be {description}, not {actual}", hint)

    def parse_text(self) -> str:
        """Return the string as written."""
        text: str = self._require_type(str, "a single value")
        return text

    def parse_name(self) -> str:
        """Return the trimmed string, which must not be blank."""
        return self.parse_text().strip() or self._replace(value=None).parse_text()

    def parse_character(self) -> str:
        """Return a separator, with the words tab and space replaced by their characters."""
        text = self.parse_text() or self.parse_name()
        return {"\\t": "\t", "tab": "\t", "space": " "}.get(text.casefold(), text)

    def parse_list(self) -> list["Node"]:
        """Return the items of a list. A single value counts as a list of one."""
        return self.value if isinstance(self.value, list) else [self]

    def parse_nonempty_list(self) -> list["Node"]:
        """Like `parse_list`, but an empty list gives an empty node, which fails when it is parsed."""
        return self.parse_list() or [self._replace(value=None)]

    def parse_column_names(self) -> tuple[str, ...]:
        """Return one or more distinct names."""
        return self.require_distinct(item.parse_name() for item in self.parse_nonempty_list())

    def require_distinct(self, names: Iterable[str]) -> tuple[str, ...]:
        """Return `names`, or raise an error at this node if one is repeated."""
        distinct_names: dict[str, None] = {}
        for name in names:
            if name in distinct_names:
                raise self.make_error(f"lists {quote_value(name)} twice", "Keep one of them.")
            distinct_names[name] = None
        return tuple(distinct_names)

    def parse_mapping(self) -> dict[str, "Node"]:
        """Return a mapping whose keys are the user's text."""
        mapping: dict[str, Node] = self._require_type(dict, "a mapping of key: value")
        return mapping

    def parse_fields(self, allowed_keys: Iterable[str]) -> dict[str, "Node"]:
        """Return a mapping whose keys are among `allowed_keys`, in their canonical spelling, without nulls."""
        canonical_keys = {normalize_keyword(key): key for key in allowed_keys}
        fields: dict[str, Node] = {}
        for written_key, node in self.parse_mapping().items():
            key = canonical_keys.get(normalize_keyword(written_key))
            if key is None:
                hint = suggest_choice(written_key, canonical_keys.values(), "keys", max_items=80)
                raise InputError(node.location, f"unknown key {quote_value(written_key)}", hint)
            if key in fields:
                raise InputError(node.location, f"the key {quote_value(key)} is given twice", "Keep one of them.")
            fields[key] = node
        return {key: node for key, node in fields.items() if not node.is_null}

    def parse_number(self, minimum: float = -math.inf, allow_infinite: bool = False) -> float:
        """Return a number of at least `minimum`. Underscores may separate digits."""
        text = self.parse_text().strip()
        value = parse_number(re.sub(r"(?<=\d)_(?=\d)", "", text))
        if allow_infinite and re.fullmatch(r"[+-]?(\.?inf|infinity|∞)", text, re.IGNORECASE):
            value = -math.inf if text[0] == "-" else math.inf
        if value is None:
            raise self.make_error(f"must be a number, not {quote_value(text)}", "Write it like 5000 or 0.25.")
        if _MAX_MAGNITUDE < abs(value) < math.inf:
            raise self.make_error(f"must be at most {_MAX_MAGNITUDE:g} in magnitude, not {text}")
        if value < minimum:
            raise self.make_error(f"must be at least {minimum:g}, not {text}")
        return value

    def parse_integer(self, minimum: int, maximum: int = 2**32 - 1) -> int:
        """Return an integer from `minimum` to `maximum`."""
        value = self.parse_number(minimum)
        if not value.is_integer() or value > maximum:
            raise self.make_error(f"must be an integer from {minimum} to {maximum:,}, not {self.parse_text()}")
        return int(value)

    def parse_choice(self, choices: Sequence[str]) -> str:
        """Return the element of `choices` that the value spells."""
        keyword = normalize_keyword(self.parse_name())
        if keyword not in choices:
            hint = suggest_choice(keyword, choices, "choices")
            raise self.make_error(f"cannot be {quote_value(self.parse_text())}", hint)
        return keyword

    def parse_boolean(self) -> bool:
        """Return the value of true, false, yes, no, on or off."""
        return self.parse_choice(["true", "false", "yes", "no", "on", "off"]) in _TRUE_WORDS


Override = tuple[Sequence[str], Node]  # a path of keys, and the node to store there


def convert_to_node(value: object, location: str, key: str = "") -> Node:
    """Return the tree that `value` would give if it were written in YAML. Mapping items that are None are omitted."""
    if hasattr(value, "tolist"):  # numpy arrays and scalars
        value = value.tolist()
    if isinstance(value, Mapping):
        value = {
            str(name): convert_to_node(item, location, f"{key}.{name}".lstrip("."))
            for name, item in value.items()
            if item is not None
        }
    elif isinstance(value, list | tuple | range | set | frozenset):
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        value = [convert_to_node(item, location, key) for item in items]
    elif isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif isinstance(value, int | float):
        value = str(value)
    return Node(value, location, key)
