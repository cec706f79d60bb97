"""The size, style and SVG output that all charts share."""

import io
import warnings
from collections.abc import Callable, Sequence
from itertools import count
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from evalcli._utils.text import escape_control_characters
from evalcli.evaluation.chart_data import Plot
from evalcli.reporting.predictions import truncate_text

# The Okabe-Ito palette, which is legible with every common color vision deficiency.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GRAY = "#77808a"

_RC_PARAMETERS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 9,
}
_WIDTH_INCHES = 4.6
_HEIGHT_INCHES = 3.1


def format_label(text: str, max_length: int = 20) -> str:
    """Return `text` as a short label without control characters."""
    return truncate_text(escape_control_characters(text), max_length)


class Canvas:
    """Draws the charts of one task. Their element ids depend on `task_key` and their number, so they are distinct."""

    def __init__(self, task_key: str) -> None:
        self._task_key = task_key
        self._chart_indices = count()

    def render_plot(
        self, caption: str, draw: Callable[[Axes], None], row_labels: Sequence[str] = (), row_inches: float = 0.22
    ) -> Plot:
        """Call `draw` on new axes. With `row_labels`, the y axis lists them from the top, at y = 0, 1, ..."""
        parameters: Any = _RC_PARAMETERS | {"svg.hashsalt": ascii((self._task_key, next(self._chart_indices)))}
        with matplotlib.rc_context(parameters), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser chooses the fonts
            labels = [format_label(label) for label in row_labels]
            height = max(row_inches * len(labels) + 0.8, 1.3) if labels else _HEIGHT_INCHES
            left = (0.3 + 0.086 * max(map(len, labels)) if labels else 0.9) / _WIDTH_INCHES
            chart = Figure((_WIDTH_INCHES, height))
            axes = chart.add_axes((left, 0.55 / height, 0.94 - left, 1 - 0.65 / height))
            for axis in axes.xaxis, axes.yaxis:
                axis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
                axis.set_major_formatter(FuncFormatter(lambda value, _: f"{round(value, 12) + 0.0:,.10g}"))
            if labels:
                axes.set_yticks(range(len(labels)), labels)
                axes.set_ylim(len(labels) - 0.4, -0.6)
            draw(axes)
            stream = io.StringIO()
            chart.savefig(stream, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        document = stream.getvalue()
        return Plot(caption, document[document.index("<svg") :])
