"""YAML text to nodes. The tree is built from parser events, so scalars stay strings and no object is constructed."""

import os
from collections.abc import Iterator
from typing import Any

import yaml

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.limits import MAX_SPEC_BYTES, MAX_SPEC_DEPTH, MAX_SPEC_VALUES
from evalcli.config.nodes import Node
from evalcli.io.paths import STDIN_PATH

_QUOTING_HINT = 'If a value contains one of * > , : % {, put it in quotes: ">50K". Indent with spaces, not tabs.'
NULL_WORDS = ("null", "Null", "NULL", "~")
_ALLOWED_TAG_SUFFIXES = (":str", ":int", ":float", ":bool", ":seq", ":map")


def read_yaml(path: str) -> Node:
    """Parse the file at `path`, or standard input for "-"."""
    is_stdin = path == STDIN_PATH
    try:
        with open(0 if is_stdin else path, "rb", closefd=not is_stdin) as file:
            content = file.read(MAX_SPEC_BYTES + 1)
    except OSError as error:
        hint = "To run a directory of specs, use `evalcli batch`." if os.path.isdir(path) else "Check the path."
        raise InputError(path, f"cannot read this spec ({error.strerror})", hint) from None
    if len(content) > MAX_SPEC_BYTES:
        message = f"a spec may have at most {MAX_SPEC_BYTES:,} bytes"
        raise InputError(path, message, "Data files go after --train and --test.")
    return parse_yaml(content, path, os.path.dirname(path))


def parse_yaml(content: bytes, source_name: str, directory: str = "", key: str = "") -> Node:
    """Parse one YAML document. `source_name` starts each location, and `key` is the path of the root."""
    events = yaml.parse(content, Loader=getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    try:
        return _TreeBuilder(events, source_name, directory).build_document(key)
    except yaml.MarkedYAMLError as error:
        lines = [mark.line + 1 for mark in (error.problem_mark, error.context_mark) if mark]
        message = f"not valid YAML: {error.problem}"
        if lines[0] != lines[-1]:
            message += f" ({error.context} from line {lines[-1]})"
        hint = f"Check that each [ and {{ is closed. {_QUOTING_HINT}" if "flow" in str(error.context) else _QUOTING_HINT
        raise InputError(f"{source_name}, line {lines[0]}", message, hint) from None
    except yaml.YAMLError as error:
        message = f"not readable as text: {str(error).splitlines()[0]}"
        raise InputError(source_name, message, "Save the spec as UTF-8.") from None


class _TreeBuilder:
    def __init__(self, events: Iterator[Any], source_name: str, directory: str) -> None:
        self._events = events
        self._source_name = source_name
        self._directory = directory
        self._anchors: dict[str, tuple[Node, int]] = {}  # each node with its expanded value count
        self._value_count = 0

    def build_document(self, key: str) -> Node:
        roots = [
            self._build_node(next(self._events), key, 0)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        roots = [root for root in roots if root.value is not None]
        if len(roots) > 1:
            hint = "Put each task in a file of its own."
            raise InputError(roots[1].location, "a second YAML document starts here", hint)
        if not roots:
            hint = "`evalcli init FILE --target COLUMN` prints a starter spec."
            raise InputError(self._source_name, "the spec is empty", hint)
        return roots[0]

    def _locate_event(self, event: Any) -> str:
        return f"{self._source_name}, line {event.start_mark.line + 1}"

    def _build_node(self, event: Any, key: str, depth: int) -> Node:
        location = self._locate_event(event)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise InputError(location, f"*{event.anchor} refers to nothing above it", _QUOTING_HINT)
            node, value_count = self._anchors[event.anchor]
            self._count_values(value_count, depth, location)
            return node._replace(key=key)
        initial_count = self._value_count
        self._count_values(1, depth, location)
        if event.tag and not event.tag.endswith(_ALLOWED_TAG_SUFFIXES):
            message = f"YAML tags such as {quote_value(event.tag)} are not allowed"
            raise InputError(location, message, "If it is text, put it in quotes.")
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = event.value if event.value or event.style in ("'", '"') else None
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._build_node(item, key, depth + 1) for item in self._iter_children()]
        else:
            value = self._build_mapping(key, depth + 1)
        is_null = isinstance(event, yaml.ScalarEvent) and value in NULL_WORDS and not (event.style or event.tag)
        node = Node(value, location, key, self._directory, is_null)
        if event.anchor:
            self._anchors[event.anchor] = node, self._value_count - initial_count
        return node

    def _count_values(self, count: int, depth: int, location: str) -> None:
        self._value_count += count
        if self._value_count > MAX_SPEC_VALUES or depth > MAX_SPEC_DEPTH:
            limits = f"{MAX_SPEC_VALUES:,} values, aliases expanded, nested {MAX_SPEC_DEPTH} deep"
            hint = "Put a large cost matrix in a CSV file."
            raise InputError(location, f"the spec is too large: it may have {limits}", hint)

    def _iter_children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _build_mapping(self, parent_key: str, depth: int) -> dict[str, Node]:
        inherited: dict[str, Node] = {}
        mapping: dict[str, Node] = {}
        for event in self._iter_children():
            key = self._build_node(event, "a key", depth).parse_text()
            node = self._build_node(next(self._events), f"{parent_key}.{key}".lstrip("."), depth)
            node = node._replace(location=self._locate_event(event))
            if key in mapping:
                hint = "Keep one; a list is written [a, b]."
                raise InputError(node.location, f"the key {quote_value(key)} is given twice", hint)
            if key == "<<" and not event.style:
                for base in node.parse_list():
                    inherited = base.parse_mapping() | inherited
            else:
                mapping[key] = node
        return inherited | mapping
