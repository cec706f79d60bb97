"""The catalogue of metrics, generated from their definitions."""

from collections.abc import Iterator, Sequence

from evalcli.core.target_type import CLASSIFICATION_TYPES, TargetType
from evalcli.metrics.definition import MetricDefinition
from evalcli.reporting.blocks import Block, Cell, Line, Style, Table

_FAMILIES: dict[str, tuple[TargetType, ...]] = {
    "Regression: continuous targets": (TargetType.CONTINUOUS,),
    "Classification: binary, nominal and ordinal targets": CLASSIFICATION_TYPES,
    "Multilabel and retrieval: set targets": (TargetType.SET,),
    "Ranking targets": (TargetType.RANKING,),
}
_FOOTNOTE = "* Default: used when a spec names no loss. Every mean is weighted; y is true and ŷ predicted."


def build_catalogue_blocks(definitions: Sequence[MetricDefinition]) -> Iterator[Block]:
    """Yield a table of `definitions` for each family of target types."""
    for heading, family in _FAMILIES.items():
        rows = [_build_row(definition, family) for definition in definitions if definition.target_types[0] in family]
        if rows:
            yield Line(heading, Style.HEADING)
            header = ["Metric", "Meaning", "Best constant"]
            yield Table(header, rows, text_column_count=3, section_starts=tuple(range(len(rows))))
    yield Line(_FOOTNOTE, Style.NOTE)


def _build_row(definition: MetricDefinition, family: Sequence[TargetType]) -> list[Cell]:
    name = f"{definition.usage}*" if definition.is_default else definition.usage
    if definition.aliases:
        name += f" ({', '.join(definition.aliases)})"
    meaning = definition.formula
    if len(definition.target_types) < len(family):
        meaning = f"{' and '.join(definition.target_types)} only: {meaning}"
    if definition.greater_is_better:
        meaning += "; higher is better"
    optimum = definition.optimum_description
    if definition.fit_constant is None:
        optimum = f"metric only, as {optimum}; fit {definition.alternative_loss}"
    return [Cell(name), Cell(meaning), Cell(optimum)]
