"""The `models` key: where each model's predictions are."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evalcli._utils.errors import InputError
from evalcli._utils.formatting import quote_value
from evalcli._utils.text import format_number, normalize_keyword, parse_number
from evalcli.config.constants import ConstantConfig, parse_constant, parse_quantile_level
from evalcli.config.data import CSV_KEYS, parse_dialect, parse_file_set
from evalcli.config.nodes import Node
from evalcli.evaluation.gate_rules import BASELINE
from evalcli.io.options import CsvDialect, FileSet

MODEL_KINDS = (
    *("constant", "prediction", "probability", "probabilities", "score", "scores"),
    *("mean", "quantiles", "samples", "ranked"),
)
MODEL_KEYS = (*MODEL_KINDS, "std", "item", "rank", "file", "csv", "align", "threshold", "clip")
RUN_KIND = "run"  # one row per query and item
MISSING_KIND_MESSAGE = f"needs exactly one of {', '.join(MODEL_KINDS)}"
MISSING_KIND_HINT = "For example: {prediction: COLUMN}."
_PLACEHOLDERS = {"probabilities": "{label}", "scores": "{label}", "quantiles": "{level}", "samples": "{index}"}


class ModelConfig(NamedTuple):
    """One entry of `models`.

    Attributes
    ----------
    kind
        The key of `MODEL_KINDS` that has the prediction, or `RUN_KIND`.
    columns
        The prediction columns. With a `pattern`, they are resolved once the file is open. A run has its item column
        and its rank or score column, or none under `layout: trec`.
    pattern
        A template of the column names that contains `{label}`, `{level}` or `{index}`.
    levels
        For `quantiles`: the level of each of `columns`, ascending.
    is_ordered_by_rank
        For a run: whether its second column is a rank, in which lower is better, rather than a score.
    csv
        The fields of `CsvDialect` that the model sets for its `file`, with their values.
    align
        "position" if the rows of `file` are matched with the test rows by their order, without any check.
    tunes_threshold
        Whether the spec has `threshold: best`. `threshold` is then None.
    clip
        Probabilities are limited to [clip, 1 − clip].
    """

    name: str
    location: str
    kind: str
    columns: tuple[str, ...] = ()
    pattern: str = ""
    constant: ConstantConfig | None = None
    file: FileSet | None = None
    threshold: float | None = None
    levels: tuple[float, ...] = ()
    is_ordered_by_rank: bool = False
    csv: tuple[tuple[str, Any], ...] = ()
    align: str | None = None
    tunes_threshold: bool = False
    clip: float | None = None

    @property
    def has_vector_column(self) -> bool:
        """Whether one column has a probability or score for every label in each cell."""
        return self.kind in ("probabilities", "scores") and not self.pattern

    def derive_dialect(self, data_dialect: CsvDialect, column_names: Sequence[str] = ()) -> CsvDialect:
        """Return the dialect of the model's file, from which `column_names` are read."""
        return data_dialect.derive_for_auxiliary_file(column_names)._replace(**dict(self.csv))

    def make_error(self, message: str, hint: str = "") -> InputError:
        """Return an error at this model. `message` continues a sentence whose subject is the model."""
        return InputError(self.location, f'model "{self.name}" {message}', hint)


def parse_model(name: str, node: Node) -> ModelConfig:
    """Parse the entry `name` of `models`."""
    if normalize_keyword(name) == BASELINE:
        raise node.make_error("is a reserved name: gates use it for the best constant", "Rename the model.")
    fields = node.parse_fields(MODEL_KEYS)
    model = ModelConfig(name, node.location, _find_kind(node, fields))
    if (model.kind == "mean") != ("std" in fields):
        raise node.make_error("needs both mean and std, or neither", "For a point prediction, use prediction.")
    if model.kind == "constant" and "file" in fields:
        raise node.make_error("is a constant, so it has no file")
    model = _parse_columns(_parse_file_keys(model, fields), fields)
    if "threshold" in fields:
        model = _parse_threshold(model, fields["threshold"])
    return model._replace(clip=_parse_clip(fields["clip"])) if "clip" in fields else model


def _find_kind(node: Node, fields: Mapping[str, Node]) -> str:
    kinds = [kind for kind in MODEL_KINDS if kind in fields]
    if "item" in fields or "rank" in fields:
        order_keys = [*kinds, "rank"] if "rank" in fields else kinds
        if "item" not in fields or "file" not in fields or order_keys not in (["rank"], ["score"]):
            hint = "For example: {file: run.csv, item: item_id, rank: rank}."
            raise node.make_error("is a run in long format, which needs file, item, and either rank or score", hint)
        return RUN_KIND
    if not kinds and "file" in fields:
        return RUN_KIND
    if len(kinds) != 1:
        raise node.make_error(MISSING_KIND_MESSAGE, MISSING_KIND_HINT)
    return kinds[0]


def _parse_file_keys(model: ModelConfig, fields: Mapping[str, Node]) -> ModelConfig:
    if "file" not in fields:
        for key in "csv", "align":
            if key in fields:
                raise fields[key].make_error("applies to the model's file, but it has none", "Add file, or remove it.")
        return model
    model = model._replace(file=parse_file_set(fields["file"]))
    if "csv" in fields:
        dialect = parse_dialect(fields["csv"])
        keys = set(fields["csv"].parse_fields(CSV_KEYS))
        if keys & {"decimal", "thousands"}:  # each constrains the other
            keys |= {"decimal", "thousands"}
        model = model._replace(csv=tuple((key, getattr(dialect, key)) for key in sorted(keys)))
    return model._replace(align=fields["align"].parse_choice(["position"])) if "align" in fields else model


def _parse_columns(model: ModelConfig, fields: Mapping[str, Node]) -> ModelConfig:
    if model.kind == RUN_KIND:
        columns = tuple(fields[key].parse_name() for key in ("item", "rank", "score") if key in fields)
        return model._replace(columns=columns, is_ordered_by_rank="rank" in fields)
    node = fields[model.kind]
    if model.kind == "constant":
        return model._replace(constant=parse_constant(node))
    if model.kind == "quantiles" and isinstance(node.value, dict):
        return _parse_quantile_columns(model, node)
    if model.kind == "samples" and isinstance(node.value, list):
        return model._replace(columns=node.parse_column_names())
    name = node.parse_name()
    placeholder = _PLACEHOLDERS.get(model.kind)
    if placeholder and placeholder in name:
        return model._replace(pattern=name)
    if model.kind == "quantiles":
        hint = 'Write the pattern of the column names, "q_{level}", or a mapping: {0.1: p10, 0.9: p90}.'
        raise node.make_error("must contain {level}", hint)
    if placeholder and "{" in name:
        hint = f'Write the pattern of the column names, in quotes: "p_{placeholder}".'
        raise node.make_error(f"must contain {placeholder}", hint)
    return model._replace(columns=(name, fields["std"].parse_name()) if "std" in fields else (name,))


def _parse_quantile_columns(model: ModelConfig, node: Node) -> ModelConfig:
    entries = node.parse_mapping().items()
    pairs = sorted((parse_quantile_level(text, column), column.parse_name()) for text, column in entries)
    if not pairs:
        raise node.make_error("has no level", "For example: {0.1: p10, 0.9: p90}.")
    levels, columns = zip(*pairs, strict=True)
    node.require_distinct(map(format_number, levels))
    return model._replace(levels=levels, columns=columns)


def _parse_threshold(model: ModelConfig, node: Node) -> ModelConfig:
    text = node.parse_name()
    if normalize_keyword(text) == "best":
        return model._replace(tunes_threshold=True)
    if parse_number(text.replace("_", "")) is None:
        raise node.make_error(f"must be a number or best, not {quote_value(text)}", "Write it like 0.25.")
    return model._replace(threshold=node.parse_number())


def _parse_clip(node: Node) -> float:
    value = node.parse_number()
    if not 0 < value < 0.5:
        raise node.make_error(f"must be above 0 and below 0.5, not {node.parse_text()}", "A common value is 1e-15.")
    return value
