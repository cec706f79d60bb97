"""The distribution of the target as a text histogram, with the constants marked."""

from bisect import bisect_right
from itertools import pairwise

from evalcli._utils.formatting import format_constant, format_percent
from evalcli.core.predictions import PredictionType
from evalcli.evaluation.chart_data import TargetDistribution
from evalcli.evaluation.results import BaselineResult, TaskResult
from evalcli.reporting.blocks import Block, Cell, Line, Style, Table
from evalcli.reporting.predictions import truncate_text

_PARTIAL_BLOCKS = " ▏▎▍▌▋▊▉"  # by eighths of a cell
_MIN_BAR_WIDTH = 10
_MAX_BAR_WIDTH = 50
_RESERVED_WIDTH = 20  # for the fractions and the gaps


def build_histogram_blocks(result: TaskResult, width: int) -> list[Block]:
    """Return the histogram of the fitted rows for a terminal of `width` cells. Requires `result.charts`."""
    assert result.charts
    distribution = result.charts.distribution
    split_name, fractions = next(iter(distribution.fractions.items()))
    bin_names = [f"{format_constant(low)} to {format_constant(high)}" for low, high in pairwise(distribution.edges)]
    bin_names = bin_names or [truncate_text(label, 24) for label in distribution.labels]
    marks = {index: f"◀ {', '.join(losses)}" for index, losses in locate_constants(result, distribution).items()}
    header = [truncate_text(", ".join(result.target), 24), "Fraction", "", "Best for"]
    text_width = max(map(len, [header[0], *bin_names])) + max(map(len, [header[-1], *marks.values()]))
    free_width = width - text_width - _RESERVED_WIDTH
    scale = min(max(free_width, _MIN_BAR_WIDTH), _MAX_BAR_WIDTH) / (max(fractions, default=0) or 1)
    rows = [
        [
            Cell(name),
            Cell(f"{format_percent(fraction):>8}"),
            Cell(_format_bar(scale * fraction), Style.BAR),
            Cell(marks.get(index, "")),
        ]
        for index, (name, fraction) in enumerate(zip(bin_names, fractions, strict=True))
    ]
    heading = Line(f"The target in {split_name}: {describe_distribution(distribution)}", Style.HEADING)
    return [heading, Table(header, rows, text_column_count=len(header))]


def describe_distribution(distribution: TargetDistribution) -> str:
    """Return the unit of `distribution`, with the number of labels that it omits."""
    if distribution.omitted_label_count:
        return f"{distribution.unit}, without {distribution.omitted_label_count:,} more labels"
    return distribution.unit


def locate_constants(result: TaskResult, distribution: TargetDistribution) -> dict[int, list[str]]:
    """Return, by bin index, the titles of the losses whose constant is in that bin."""
    losses_by_bin: dict[int, list[str]] = {}
    for loss, baseline in result.overall.baselines.items():
        for index in _find_bins(baseline, distribution):
            losses_by_bin.setdefault(index, []).append(result.losses[loss])
    return losses_by_bin


def _find_bins(baseline: BaselineResult, distribution: TargetDistribution) -> list[int]:
    """An order is in the bin of its first label. A distribution is in none."""
    match baseline.prediction_type:
        case PredictionType.NUMBER if distribution.edges:
            return [bisect_right(distribution.edges[1:-1], baseline.prediction)]
        case PredictionType.LABEL:
            labels = [baseline.prediction]
        case PredictionType.SET:
            labels = baseline.prediction
        case PredictionType.ORDER:
            labels = baseline.prediction[:1]
        case _:
            return []
    return [index for index, label in enumerate(distribution.labels) if label in labels]


def _format_bar(width: float) -> str:
    """Return a bar of `width` cells, rounded to eighths. A positive width is never rounded to 0."""
    full_count, eighths = divmod(max(round(8 * width), width > 0), 8)
    return ("█" * full_count + _PARTIAL_BLOCKS[eighths]).rstrip()
