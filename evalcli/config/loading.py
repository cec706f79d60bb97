"""A spec file or mapping, and its overrides, to a TaskConfig."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evalcli._utils.errors import InputError
from evalcli._utils.text import normalize_keyword
from evalcli.config.comparison import GateConfig, parse_gates
from evalcli.config.data import DataConfig
from evalcli.config.models import parse_model
from evalcli.config.nodes import Node, Override, convert_to_node
from evalcli.config.task import ALL_KEYS, STAGE_CLASSES, TaskConfig
from evalcli.evaluation.gate_rules import Gate, GateRule
from evalcli.io.paths import STDIN_PATH

# An override of a key removes these keys from the spec, since they would conflict with it.
_CONFLICTING_KEYS = {
    "data": ("train", "test"),
    "train": ("data", "folds", "test_size"),
    "test": ("data", "folds", "test_size"),
    "folds": ("test_size",),
    "test_size": ("folds",),
}


def load_config(
    source: str | Mapping[str, Any] | None, overrides: Iterable[Override] = (), must_beat_baseline: bool = False
) -> TaskConfig:
    """Parse a spec.

    Parameters
    ----------
    source
        The path of a YAML file, a mapping with the same keys, or None if the overrides are the whole spec.
    overrides
        Values that replace those of `source`.
    must_beat_baseline
        Whether to add a `beats: baseline` gate for each model on each named loss.
    """
    spec_path = source if isinstance(source, str) else None
    root = read_spec_root(source)
    nodes = apply_overrides(root.parse_fields(ALL_KEYS), list(overrides))
    locations = {"": spec_path or root.location} | {key: node.location for key, node in nodes.items()}
    stages: dict[str, Any] = {name: stage.from_nodes(nodes, locations) for name, stage in STAGE_CLASSES.items()}
    model_nodes = nodes["models"].parse_mapping() if "models" in nodes else {}
    model_nodes = {name: node for name, node in model_nodes.items() if not node.is_null}
    gate_nodes = nodes["gates"].parse_list() if "gates" in nodes else []
    config = TaskConfig(
        name=nodes["name"].parse_name() if "name" in nodes else _derive_name(spec_path, stages["data"]),
        models=tuple(parse_model(name, node) for name, node in model_nodes.items()),
        gates=tuple(gate for node in gate_nodes for gate in parse_gates(node, list(model_nodes))),
        **stages,
    )
    return _add_baseline_gates(config) if must_beat_baseline else config


def apply_overrides(nodes: dict[str, Node], overrides: Sequence[Override]) -> dict[str, Node]:
    """Return the top-level `nodes` with `overrides` stored at their key paths. A null removes its key."""
    removed_keys = list_conflicting_keys(path[0] for path, node in overrides if not node.is_null)
    nodes = {key: node for key, node in nodes.items() if key not in removed_keys}
    for path, node in overrides:
        [key] = Node({path[0]: node._replace(is_null=False)}, node.location).parse_fields(ALL_KEYS)
        nodes[key] = _insert_node(nodes.get(key), path[1:], node)
        if nodes[key].is_null:
            del nodes[key]
    return nodes


def list_conflicting_keys(overridden_keys: Iterable[str]) -> list[str]:
    """Return the keys that overrides of `overridden_keys` remove from a spec."""
    return [other for key in overridden_keys for other in _CONFLICTING_KEYS.get(normalize_keyword(key), ())]


def get_file_stem(path: str) -> str:
    """Return the file name of `path` without its last suffix."""
    return os.path.splitext(os.path.basename(path))[0]


def read_spec_root(source: str | Mapping[str, Any] | None) -> Node:
    """Return the top-level mapping of a spec file or dict."""
    if not isinstance(source, str):
        return convert_to_node(source or {}, "the flags" if source is None else "the spec")
    from evalcli.config.yaml_tree import read_yaml

    root = read_yaml(source)
    if not isinstance(root.value, dict):
        raise InputError(source, "a spec is a YAML mapping of key: value", "Data files go after --train and --test.")
    return root


def _insert_node(tree: Node | None, path: Sequence[str], node: Node) -> Node:
    if not path:
        return node
    if tree is None or tree.is_null:
        tree = node._replace(value={}, is_null=False)
    children = tree.parse_mapping()
    return tree._replace(value=children | {path[0]: _insert_node(children.get(path[0]), path[1:], node)})


def _derive_name(spec_path: str | None, data: DataConfig) -> str:
    patterns = next((files.patterns for files in data.file_sets.values()), ())
    return get_file_stem(next((path for path in (spec_path, *patterns) if path and path != STDIN_PATH), "task"))


def _add_baseline_gates(config: TaskConfig) -> TaskConfig:
    flag = "--must-beat-baseline"
    if not config.models or not config.metrics.loss:
        raise InputError(flag, "needs a model and a named loss", "Add --model NAME=COLUMN and --loss, or their keys.")
    gates = [
        GateConfig(Gate(GateRule.BEATS, model.name), loss, flag)
        for model in config.models
        for loss in config.metrics.loss
    ]
    return replace(config, gates=(*config.gates, *gates))
