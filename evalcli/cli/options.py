"""The options that commands share, and the conversion of flags to overrides of a spec's keys."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import click

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli.config.nodes import Node, Override, convert_to_node
from evalcli.pipeline.outputs import FORMATS

Command = TypeVar("Command", bound=Callable[..., object])
FlagValue = str | tuple[str, ...] | None

PATH = click.Path(readable=False)  # only for shell completion; the readers report their own errors
format_option = click.option(
    "--format",
    "format_name",
    type=click.Choice(["table", *FORMATS], case_sensitive=False),
    default="table",
    help="The format of standard output.  [default: table]",
)

# A quoted string, a list, or a mapping that is not a column pattern such as {label}_score.
_YAML_VALUE = re.compile(r"""(["']).*\1|\[.*|(?!\{(label|level|index)\})\{.*""", re.DOTALL)

set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Override any key of the spec: --set csv.decimal=, or --set 'labels=[no, yes]'.",
)


def add_report_options(command: Command) -> Command:
    """Decorate `command` with the options that `fit-eval` and `batch` share."""
    options = [
        set_option,
        click.option(
            "--must-beat-baseline",
            is_flag=True,
            help="Exit with status 1 unless each model is significantly better than the baseline on each named loss.",
        ),
        format_option,
        click.option(
            "-o",
            "--output",
            "output_paths",
            multiple=True,
            type=PATH,
            metavar="FILE",
            help="Also write a .json, .csv, .md, .xml (JUnit) or .html report.",
        ),
        click.option("--scheduler", metavar="ADDRESS", help="Run on a Dask cluster with shared storage."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def parse_key_flags(values: Mapping[str, FlagValue]) -> list[Override]:
    """Return an override for each given flag that is named after a spec key."""
    overrides: list[Override] = []
    for key, value in values.items():
        if value not in (None, ()):
            flag = "--metric" if key == "metrics" else f"--{key.replace('_', '-')}"
            is_single = isinstance(value, tuple) and len(value) == 1
            overrides.append(([key], convert_to_node(value[0] if value and is_single else value, flag, key)))
    return overrides


def parse_set_flags(settings: Iterable[str]) -> list[Override]:
    """Return an override for each KEY=VALUE. A value is literal, unless it is quoted, null, a list or a mapping."""
    from evalcli.config.yaml_tree import NULL_WORDS, parse_yaml

    overrides: list[Override] = []
    for setting in settings:
        key, value = _split_assignment("--set", setting, "KEY=VALUE")
        node = Node(value, f"--set {key}", key)
        if value.strip() in NULL_WORDS or _YAML_VALUE.fullmatch(value.strip()):
            node = parse_yaml(value.encode(errors="replace"), node.location, key=key)
        overrides.append((key.split("."), node))
    return overrides


def parse_model_flags(flag: str, kind: str, models: Iterable[str]) -> list[Override]:
    """Return an entry of `models` for each NAME=[FILE:]COLUMN. `kind` is the model key that receives the column."""
    overrides: list[Override] = []
    for model in models:
        name, source = _split_assignment(flag, model, "NAME=[FILE:]COLUMN")
        path, _, column = source.rpartition(":")
        has_file = path == "-" or "." in path or os.path.exists(path)
        fields = {"file": path, kind: column} if has_file else {kind: source}
        overrides.append((["models", name], convert_to_node(fields, flag, name)))
    return overrides


def _split_assignment(flag: str, text: str, syntax: str) -> tuple[str, str]:
    name, equals_sign, value = text.partition("=")
    if not equals_sign or not name.strip():
        raise InputError(flag, f"{quote_value(text)} is not of the form {syntax}")
    return name.strip(), value
